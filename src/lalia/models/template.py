"""The one layout of a dialogue as token ids, for training, scoring and serving alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from lalia.dialogue import Dialogue, Role

Ids = list[int]


@dataclass(frozen=True)
class Marks:
    """The tokens before and after a message's text."""

    open: Ids
    close: Ids

    def around(self, body: Ids) -> Ids:
        return self.open + body + self.close


@dataclass(frozen=True)
class Window:
    """A run of tokens that fits the model. `labelled` marks, by position, the tokens to predict."""

    ids: Ids
    labelled: list[bool]

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def targets(self) -> Ids:
        return list(compress(self.ids, self.labelled))

    def after(self, ids: Ids) -> Window:
        """With `ids` read first."""
        return Window(ids + self.ids, [False] * len(ids) + self.labelled)


@dataclass(frozen=True)
class Pair(Window):
    """A decoder's window, with what the encoder reads."""

    source: Ids

    def __len__(self) -> int:
        return len(self.source) + len(self.ids)

    def after(self, ids: Ids) -> Window:
        return replace(self, source=ids + self.source)


@dataclass(frozen=True)
class Template:
    start: Ids
    """Opens a dialogue that has no system message."""
    system: Marks
    """Opens one that has, in place of `start`."""
    user: Marks
    assistant: Marks
    alternate: bool = False
    """Messages take the two roles in turn, whatever their own: the layout for two people talking."""
    max_tokens: int = 512
    reply_tokens: int = 128
    """The room that a prompt always leaves for the reply."""
    last: Marks | None = None
    """Around the message that is answered, where it is set apart from the history. All others then take `user`."""
    blank: int | None = None
    """The mask token of a model that writes by filling it in."""
    turnwise: bool = False
    """An encoder's turns do not see those after them."""
    sharpness: float = 1.0
    """Multiplies the logits."""

    @property
    def end(self) -> int:
        """The token that ends a reply."""
        return self.assistant.close[0]

    @property
    def ids(self) -> set[int]:
        marks = filter(None, (self.system, self.user, self.assistant, self.last))
        return {*self.start, *(i for own in marks for i in own.around([])), self.blank or self.end}

    def renumbered(self, new_ids: Mapping[int, int]) -> Template:
        def moved(ids: Ids) -> Ids:
            return [new_ids[i] for i in ids]

        marks = {name: Marks(moved(m.open), moved(m.close)) for name, m in vars(self).items() if isinstance(m, Marks)}
        blank = None if self.blank is None else new_ids[self.blank]
        return replace(self, start=moved(self.start), blank=blank, **marks)  # type: ignore[arg-type]

    def prompt(self, dialogue: Dialogue, bodies: Sequence[Ids]) -> Ids:
        """What the model reads before it answers the last message. `bodies` are the messages' own ids."""
        return next(self._prompts(dialogue, bodies, [len(bodies)]))

    def windows(self, dialogue: Dialogue, bodies: Sequence[Ids], indexes: Sequence[int]) -> list[Window]:
        """Label each token of the messages at `indexes` once, and its end mark, after exactly its prompt.

        Replies share a window for as long as each one's prompt continues the last.
        """
        windows: list[Window] = []
        for index, prompt in zip(indexes, self._prompts(dialogue, bodies, indexes), strict=True):
            labelled = []
            if windows and windows[-1].ids == prompt[: len(windows[-1].ids)]:
                labelled = windows.pop().labelled
            windows += self._spread(prompt, labelled, bodies[index])
        return windows

    def pairs(self, dialogue: Dialogue, bodies: Sequence[Ids], indexes: Sequence[int], start: int) -> Iterator[Pair]:
        """The same for an encoder-decoder: it reads each prompt, and writes the reply after its `start` token."""
        for index, prompt in zip(indexes, self._prompts(dialogue, bodies, indexes), strict=True):
            yield from (Pair(own.ids, own.labelled, prompt) for own in self._spread([start], [], bodies[index]))

    def _spread(self, prompt: Ids, labelled: list[bool], body: Ids) -> Iterator[Window]:
        """A reply that does not fit goes on in more windows."""
        target = [*body, self.end]
        while target:
            room = self.max_tokens - len(prompt)
            part, target = target[:room], target[room:]
            yield Window(prompt + part, labelled + [False] * (len(prompt) - len(labelled)) + [True] * len(part))
            prompt, labelled = (prompt + part)[-(self.max_tokens // 2) :], []

    def _prompts(self, dialogue: Dialogue, bodies: Sequence[Ids], indexes: Sequence[int]) -> Iterator[Ids]:
        """The prompt before each of the rising `indexes`.

        A history that outgrows the model loses its oldest turns, down to half the room, so that the next few
        prompts continue one another again. The system message stays.
        """
        head, first = self.start, 0
        room = self.max_tokens - self.reply_tokens - len(self.assistant.open)
        if dialogue.messages and dialogue.messages[0].role == "system":
            head, first = self.system.around(bodies[0][: room // 2]), 1
        room -= len(head) + (len(self.last.around([])) if self.last else 0)
        wanted = set(indexes)
        turns: list[Ids] = []
        length = 0
        for index in range(first, max(wanted, default=-1) + 1):
            if index in wanted:
                yield head + self._history(turns, index - first)
            if index < len(bodies):
                marks = self._marks(dialogue.messages[index].role, index - first)
                turns.append(marks.around(bodies[index][-max(room - len(marks.around([])), 1) :]))
                length += len(turns[-1])
                if length > room:
                    while len(turns) > 1 and length > room // 2:
                        length -= len(turns.pop(0))

    def _history(self, turns: list[Ids], turn: int) -> Ids:
        """The turns, and the opening of reply number `turn`."""
        if self.last is None:
            return [i for own in turns for i in own] + self._marks("assistant", turn).open
        said = turns[-1][len(self.user.open) : len(turns[-1]) - len(self.user.close)] if turns else []
        return [i for own in turns[:-1] for i in own] + self.last.around(said) + self.assistant.open

    def _marks(self, role: Role, turn: int) -> Marks:
        if self.last:
            return self.user
        return self.assistant if (turn % 2 == 1 if self.alternate else role == "assistant") else self.user

"""The one layout of a dialogue as token ids, for training, scoring and serving alike."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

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

    @property
    def end(self) -> int:
        """The token that ends a reply."""
        return self.assistant.close[0]

    @property
    def ids(self) -> set[int]:
        return {*self.start, *self.system.around([]), *self.user.around([]), *self.assistant.around([])}

    def renumbered(self, new_ids: Mapping[int, int]) -> Template:
        def moved(ids: Ids) -> Ids:
            return [new_ids[i] for i in ids]

        system, user, assistant = (
            Marks(moved(m.open), moved(m.close)) for m in (self.system, self.user, self.assistant)
        )
        return replace(self, start=moved(self.start), system=system, user=user, assistant=assistant)

    def prompt(self, dialogue: Dialogue, bodies: Sequence[Ids]) -> Ids:
        """What the model reads before it answers the last message. `bodies` are the messages' own ids."""
        return next(self._prompts(dialogue, bodies, [len(bodies)]))

    def windows(self, dialogue: Dialogue, bodies: Sequence[Ids], indexes: Sequence[int]) -> list[Window]:
        """Label each token of the messages at `indexes` once, and its end mark, after exactly its prompt.

        Replies share a window for as long as each one's prompt continues the last.
        """
        windows: list[Window] = []
        for index, prompt in zip(indexes, self._prompts(dialogue, bodies, indexes), strict=True):
            target = [*bodies[index], self.end]
            labelled = []
            if windows and windows[-1].ids == prompt[: len(windows[-1].ids)]:
                labelled = windows.pop().labelled
            while target:
                room = self.max_tokens - len(prompt)
                part, target = target[:room], target[room:]
                labelled = labelled + [False] * (len(prompt) - len(labelled)) + [True] * len(part)
                windows.append(Window(prompt + part, labelled))
                prompt, labelled = (prompt + part)[-(self.max_tokens // 2) :], []
        return windows

    def _prompts(self, dialogue: Dialogue, bodies: Sequence[Ids], indexes: Sequence[int]) -> Iterator[Ids]:
        """The prompt before each of the rising `indexes`.

        A history that outgrows the model loses its oldest turns, down to half the room, so that the next few
        prompts continue one another again. The system message stays.
        """
        head, first = self.start, 0
        room = self.max_tokens - self.reply_tokens - len(self.assistant.open)
        if dialogue.messages and dialogue.messages[0].role == "system":
            head, first = self.system.around(bodies[0][: room // 2]), 1
        room -= len(head)
        wanted = set(indexes)
        turns: list[Ids] = []
        length = 0
        for index in range(first, max(wanted, default=-1) + 1):
            if index in wanted:
                yield head + [i for turn in turns for i in turn] + self._marks("assistant", index - first).open
            if index < len(bodies):
                marks = self._marks(dialogue.messages[index].role, index - first)
                turns.append(marks.around(bodies[index][-max(room - len(marks.around([])), 1) :]))
                length += len(turns[-1])
                if length > room:
                    while len(turns) > 1 and length > room // 2:
                        length -= len(turns.pop(0))

    def _marks(self, role: Role, turn: int) -> Marks:
        return self.assistant if (turn % 2 == 1 if self.alternate else role == "assistant") else self.user

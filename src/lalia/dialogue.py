"""The records that every part of Lalia reads and writes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from lalia.text.normalise import clean

Role = Literal["system", "user", "assistant"]

_NO_EXTRA: Mapping[str, Any] = {}


@dataclass(frozen=True, slots=True)
class Message:
    """One turn. Its text is NFC, with no white space around it."""

    content: str
    role: Role = "user"
    name: str | None = None
    extra: Mapping[str, Any] = field(default_factory=lambda: _NO_EXTRA, hash=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "content", clean(self.content))

    def to_json(self) -> dict[str, Any]:
        name = {} if self.name is None else {"name": self.name}
        return {"role": self.role, **name, "content": self.content, **self.extra}


@dataclass(frozen=True, slots=True)
class Dialogue:
    """A conversation, with the optional keys of dialogue JSONL. Unknown keys are kept in `extra`."""

    messages: tuple[Message, ...]
    id: str | int = ""
    lang: str | None = None
    documents: tuple[str, ...] = ()
    candidates: tuple[str, ...] = ()
    answer: int | None = None
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)
    origin: str = field(default="", compare=False)
    """Where it was read, such as "chat.jsonl, line 3"."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "messages", tuple(self.messages))
        object.__setattr__(self, "candidates", tuple(map(clean, self.candidates)))

    @classmethod
    def of(cls, *turns: str) -> Dialogue:
        """Two people who take turns."""
        return cls(tuple(map(Message, turns)))

    @property
    def place(self) -> str:
        """What to call this dialogue in an error message."""
        return self.origin or f"Dialogue {self.id!r}"

    @property
    def style(self) -> str | None:
        """The name of the style to reply in."""
        return self._text("style")

    @property
    def question(self) -> str | None:
        """About what the last turn left unsaid."""
        return self._text("question")

    @property
    def unsaid(self) -> str | None:
        """The answer to `question`."""
        return self._text("answer")

    def with_extra(self, **values: Any) -> Dialogue:
        return replace(self, extra={**self.extra, **values})

    def _text(self, name: str) -> str | None:
        return (clean(value) or None) if isinstance(value := self.extra.get(name), str) else None

    @property
    def has_assistant(self) -> bool:
        return any(message.role == "assistant" for message in self.messages)

    @property
    def turns(self) -> list[str]:
        """What was said, without system messages."""
        return [message.content for message in self.messages if message.role != "system"]

    @property
    def reply_indexes(self) -> list[int]:
        """The messages to learn and to score: the assistant's or, where there is none, all after the first."""
        spoken = [i for i, message in enumerate(self.messages) if message.role != "system"]
        return [i for i in spoken if self.messages[i].role == "assistant"] or spoken[1:]

    @property
    def replies(self) -> list[str]:
        return [self.messages[i].content for i in self.reply_indexes]

    @property
    def has_exchange(self) -> bool:
        """Whether anything is answered, by a later message or by a candidate."""
        return bool(self.turns and self.candidates) or any(exchanges([self]))

    def answered(self) -> Dialogue:
        """With its true candidate, if it has one, as its last message."""
        if self.answer is None:
            return self
        reply = Message(self.candidates[self.answer], "assistant" if self.has_assistant else "user")
        return self.before(len(self.messages)).then(reply)

    def before(self, index: int) -> Dialogue:
        """The history that message `index` answers."""
        return replace(self, messages=self.messages[:index], candidates=(), answer=None)

    def last_turns(self, count: int) -> Dialogue:
        """With the system message, if there is one."""
        spoken = [message for message in self.messages if message.role != "system"]
        return replace(self, messages=(*(m for m in self.messages[:1] if m.role == "system"), *spoken[-count:]))

    def with_system(self, text: str) -> Dialogue:
        """With `text` at the start of its system message."""
        own = [message.content for message in self.messages[:1] if message.role == "system"]
        return replace(self, messages=(Message("\n".join([text, *own]), "system"), *self.messages[len(own) :]))

    def then(self, message: Message) -> Dialogue:
        return replace(self, messages=(*self.messages, message))

    def reworded(self, texts: Iterable[str]) -> Dialogue:
        """The same speakers, with a new text for each message."""
        pairs = zip(self.messages, texts, strict=True)
        return replace(self, messages=tuple(m if m.content == text else replace(m, content=text) for m, text in pairs))

    def with_user_turns(self, change: Callable[[str], str]) -> Dialogue:
        return self.reworded(change(m.content) if m.role == "user" else m.content for m in self.messages)

    def to_json(self) -> dict[str, Any]:
        known = {
            "id": self.id,
            "lang": self.lang,
            "messages": [message.to_json() for message in self.messages],
            "documents": list(self.documents) or None,
            "candidates": list(self.candidates) or None,
            "answer": self.answer,
        }
        return {key: value for key, value in known.items() if value is not None} | dict(self.extra)


@dataclass(frozen=True, slots=True)
class Exchange:
    """Reply number `index` of a dialogue, which is dialogue number `group` of its data set."""

    dialogue: Dialogue
    index: int
    group: int

    @property
    def history(self) -> Dialogue:
        return self.dialogue.before(self.index)

    @property
    def reply(self) -> str:
        return self.dialogue.messages[self.index].content


def exchanges(dialogues: Iterable[Dialogue]) -> Iterator[Exchange]:
    """Every reply that answers something. An assistant's opening line does not."""
    for group, dialogue in enumerate(dialogues):
        opening = next((i for i, message in enumerate(dialogue.messages) if message.role != "system"), 0)
        yield from (Exchange(dialogue, index, group) for index in dialogue.reply_indexes if index > opening)

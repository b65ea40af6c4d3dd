"""What a multilingual generator is asked to do, as the system message of a dialogue. Nothing here imports torch."""

from collections.abc import Sequence
from typing import NamedTuple

from lalia.dialogue import Dialogue, Message
from lalia.text.language import likeliest

ANSWER, TRANSLATE = TASKS = ("answer", "translate")


class Route(NamedTuple):
    task: str
    source: str
    target: str

    @classmethod
    def of(cls, dialogue: Dialogue, languages: Sequence[str]) -> Route:
        """With no such message, it is to answer in the language that it was asked in."""
        first = dialogue.messages[0] if dialogue.messages else Message("")
        parts = first.content.split() if first.role == "system" else []
        if len(parts) == len(cls._fields) and parts[0] in TASKS and set(parts[1:]) <= set(languages):
            return cls(*parts)
        own = (
            dialogue.lang
            if dialogue.lang and dialogue.lang in languages
            else likeliest(" ".join(dialogue.turns[-1:]), languages)
        )
        return cls(ANSWER, own, own)

    def dialogue(self, text: str, *written: str) -> Dialogue:
        usual = self.task == ANSWER and self.source == self.target
        opening = () if usual else (Message(" ".join(self), "system"),)
        return Dialogue((*opening, Message(text), *(Message(own, "assistant") for own in written)), lang=self.source)

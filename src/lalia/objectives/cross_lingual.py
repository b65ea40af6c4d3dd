"""The six losses of multilingual question answering. They need questions and answers in two languages or more."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from lalia.models.routes import ANSWER, TRANSLATE, Route
from lalia.models.template import Window
from lalia.models.writer import Writer
from lalia.objectives.writing import written

Case = tuple[Route, str, str]
"""What is asked for, the text to read and the text to write."""
Translate = Callable[[Writer, Sequence[str], str, str], list[str]]
_CHARACTERS_A_TOKEN = 4


@dataclass(frozen=True)
class Entry:
    language: str
    question: str
    answer: str
    parallel: tuple[Entry, ...] = ()
    """The same entry in other languages."""


def translated(model: Writer, texts: Sequence[str], source: str, target: str) -> list[str]:
    """By the model that is being trained."""
    prompts = [model.prompt(Route(TRANSLATE, source, target).dialogue(text)) for text in texts]
    limit = min(max(map(len, prompts)) * 5 // 4 + 2, model.template.reply_tokens)
    return [model.tokenizer.decode(ids).strip() or "…" for ids in written(model, prompts, limit)]


def windows_of(model: Writer, cases: Sequence[Case]) -> list[Window]:
    dialogues = [route.dialogue(read, write) for route, read, write in cases]
    return [window for dialogue in dialogues for window in model.windows(dialogue, dialogue.reply_indexes)]


@dataclass(frozen=True)
class CrossLingual:
    """A batch is of one language, and is paired with one other. Each text is translated once for all the losses."""

    languages: Sequence[str]
    monolingual: bool = True
    round_trip: bool = True
    cross_lingual: bool = True
    translation: bool = True
    translate: Translate = translated

    def length(self, example: Entry) -> int:
        return (len(example.question) + len(example.answer)) // _CHARACTERS_A_TOKEN + 1

    def cases(self, model: Writer, entries: Sequence[Entry], other: str) -> list[Case]:
        own, count = entries[0].language, len(entries)
        texts = [entry.question for entry in entries] + [entry.answer for entry in entries]
        found = [(Route(ANSWER, own, own), entry.question, entry.answer) for entry in entries] * self.monolingual
        if not (self.round_trip or self.cross_lingual or self.translation):
            return found
        foreign = self.translate(model, texts, own, other)
        for i, entry in enumerate(entries):
            if twin := next((twin for twin in entry.parallel if twin.language == other), None):
                foreign[i], foreign[count + i] = twin.question, twin.answer
        if self.translation:
            found += [(Route(TRANSLATE, other, own), *pair) for pair in zip(foreign, texts, strict=True)]
        if self.round_trip and self.monolingual:
            back = self.translate(model, foreign, other, own)
            found += [(Route(ANSWER, own, own), back[i], back[count + i]) for i in range(count)]
        if self.cross_lingual:
            found += [(Route(ANSWER, other, own), foreign[i], texts[count + i]) for i in range(count)]
            found += [(Route(ANSWER, own, other), texts[i], foreign[count + i]) for i in range(count)]
        return found

    def batch(self, model: Writer, examples: Sequence[Entry], rng: random.Random) -> tuple[list[Window], int]:
        other = rng.choice([code for code in self.languages if code != examples[0].language])
        windows = windows_of(model, self.cases(model, examples, other))
        return windows, sum(len(window.targets) for window in windows)

    def loss(self, model: Writer, batch: list[Window]) -> Tensor:
        return model.forward(batch).sum()

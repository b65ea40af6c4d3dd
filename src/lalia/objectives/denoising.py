"""Writing a sentence from a spoiled copy of it, or from its word-by-word translation. It needs plain text."""

import random
from collections.abc import Mapping, Sequence

from torch import Tensor

from lalia.models.routes import TRANSLATE, Route
from lalia.models.template import Window
from lalia.models.writer import Writer
from lalia.objectives.cross_lingual import windows_of
from lalia.text.alignment import word_by_word
from lalia.text.normalise import is_unspaced

Sentence = tuple[str, str]
"""A language and a text."""
_DROPPED, _REACH = 0.1, 3


class Denoising:
    def __init__(self, dictionaries: Mapping[tuple[str, str], Mapping[str, str]]) -> None:
        """With no dictionary from its language, a sentence stays in it."""
        self._dictionaries = dictionaries

    def length(self, example: Sentence) -> int:
        return len(example[1]) // 2 + 1

    def batch(self, model: Writer, examples: Sequence[Sentence], rng: random.Random) -> tuple[list[Window], int]:
        cases = []
        for own, text in examples:
            other = rng.choice([target for source, target in self._dictionaries if source == own] or [own])
            read = text if other == own else word_by_word(text, self._dictionaries[own, other])
            cases.append((Route(TRANSLATE, other, own), spoiled(read, rng), text))
        windows = windows_of(model, cases)
        return windows, sum(len(window.targets) for window in windows)

    def loss(self, model: Writer, batch: list[Window]) -> Tensor:
        return model.forward(batch).sum()


def spoiled(text: str, rng: random.Random) -> str:
    """Some words are dropped, and the others move by fewer than three places."""
    space = "" if is_unspaced(text) else " "
    parts = text.split() if space else list(text)
    kept = [(place + rng.uniform(0, _REACH), part) for place, part in enumerate(parts) if rng.random() >= _DROPPED]
    return space.join(part for _, part in sorted(kept)) or text

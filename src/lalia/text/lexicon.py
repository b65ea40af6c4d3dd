"""Similarity of spelling: TF-IDF over character n-grams, which needs no stemmer."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from lalia.text.normalise import key

GRAM_SIZES = (3, 4, 5)
FITTED_TEXTS = 10_000
_REMEMBERED_TEXTS = 1_000


@dataclass(frozen=True)
class Lexicon:
    texts: int
    frequencies: dict[str, int]
    """In how many of the texts each n-gram stands. Those seen once are left out."""

    @classmethod
    def fit(cls, texts: Sequence[str]) -> Lexicon:
        sample = texts[:: math.ceil(len(texts) / FITTED_TEXTS)]
        counts = Counter(gram for text in sample for gram in _grams(text))
        return cls(len(sample), {gram: count for gram, count in counts.items() if count > 1})

    def similarities(self, query: str, texts: Sequence[str]) -> list[float]:
        """The cosine between `query` and each text."""
        wanted = self._vector(query)
        return [sum(w * own.get(gram, 0.0) for gram, w in wanted.items()) for own in map(self._vector, texts)]

    @cached_property
    def _vector(self) -> Callable[[str], dict[str, float]]:
        return lru_cache(_REMEMBERED_TEXTS)(self._weigh)

    def _weigh(self, text: str) -> dict[str, float]:
        weights = {gram: math.log((self.texts + 1) / self.frequencies.get(gram, 1)) for gram in _grams(text)}
        norm = math.hypot(*weights.values()) or 1.0
        return {gram: weight / norm for gram, weight in weights.items()}


def _grams(text: str) -> list[str]:
    padded = [f" {word} " for word in key(text).split()]
    grams = (word[i : i + size] for word in padded for size in GRAM_SIZES for i in range(len(word) - size + 1))
    return list(dict.fromkeys(grams))

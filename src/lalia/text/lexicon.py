"""Similarity of spelling: TF-IDF over character n-grams, which needs no stemmer."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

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
        wanted = self._weigh(query)
        return [sum(w * wanted.get(gram, 0.0) for gram, w in own.items()) for own in map(self.vector, texts)]

    @cached_property
    def vector(self) -> Callable[[str], dict[str, float]]:
        return lru_cache(_REMEMBERED_TEXTS)(self._weigh)

    def _weigh(self, text: str) -> dict[str, float]:
        weights = {gram: math.log((self.texts + 1) / self.frequencies.get(gram, 1)) for gram in _grams(text)}
        norm = math.hypot(*weights.values()) or 1.0
        return {gram: weight / norm for gram, weight in weights.items()}


class Shelf:
    """Texts that are searched many times."""

    def __init__(self, lexicon: Lexicon, texts: Sequence[str]) -> None:
        from scipy import sparse

        self._lexicon, self._rows = lexicon, dict[str, int]()
        cells = [
            (weight, self._rows.setdefault(gram, len(self._rows)), column)
            for column, text in enumerate(texts)
            for gram, weight in lexicon.vector(text).items()
        ]
        weights, *places = np.array(cells).reshape(-1, 3).T
        self._weights = sparse.csr_array((weights, np.array(places, int)), shape=(len(self._rows), len(texts)))

    def similarities(self, query: str) -> NDArray[np.float64]:
        wanted = {self._rows[gram]: w for gram, w in self._lexicon.vector(query).items() if gram in self._rows}
        return np.asarray(np.array(list(wanted.values())) @ self._weights[list(wanted)])


def _grams(text: str) -> list[str]:
    padded = [f" {word} " for word in key(text).split()]
    grams = (word[i : i + size] for word in padded for size in GRAM_SIZES for i in range(len(word) - size + 1))
    return list(dict.fromkeys(grams))

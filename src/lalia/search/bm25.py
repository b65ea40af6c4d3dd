"""BM25, as a sparse matrix with a row for each term."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy import sparse

from lalia.arrays import Floats, Integers
from lalia.search.terms import terms

_K1, _B = 1.2, 0.75
_MOST_POSTINGS = 50_000
"""A term that is in more texts than this tells too little for its time."""


@dataclass(frozen=True, eq=False)
class Bm25:
    terms: NDArray[np.uint32]
    starts: Integers
    rows: Integers
    weights: Floats
    lengths: Floats

    @classmethod
    def of(cls, texts: Iterable[str]) -> Bm25:
        return cls.of_terms(map(terms, texts))

    @classmethod
    def of_terms(cls, texts: Iterable[Sequence[int]]) -> Bm25:
        flat, ends = array("I"), [0]
        for own in texts:
            flat.extend(own)
            ends.append(len(flat))
        known, columns = np.unique(np.asarray(flat, np.uint32), return_inverse=True)
        counts = sparse.csr_array((np.ones(len(flat), np.float32), columns, ends), (len(ends) - 1, len(known))).tocsc()
        counts.sum_duplicates()
        lengths, found = np.diff(ends).astype(np.float32), np.diff(counts.indptr)
        norms = _K1 * (1 - _B + _B * lengths * len(lengths) / max(len(flat), 1))
        weights = counts.data * (_K1 + 1) / (counts.data + norms[counts.indices])
        weights *= np.repeat(_rarity(found, len(lengths)), found)
        return cls(known, counts.indptr, counts.indices.astype(np.int32), weights.astype(np.float16), lengths)

    def scores(self, query: str) -> Floats:
        scores = np.zeros(len(self.lengths), np.float32)
        for start, end in zip(*self._spans(sorted(set(terms(query)))), strict=True):
            if end - start <= _MOST_POSTINGS:
                scores[self.rows[start:end]] += self.weights[start:end]
        return scores

    def shares(self, query: str) -> Floats:
        """The scores, as shares of what a text of usual length with all of the query's terms would get."""
        starts, ends = self._spans(sorted(set(terms(query))))
        return self.scores(query) / max(float(_rarity(ends - starts, len(self.lengths)).sum()), 1e-6)

    def knows(self, text: str) -> bool:
        """Whether any of its terms is in any of the texts."""
        starts, ends = self._spans(terms(text))
        return bool((ends > starts).any())

    def save(self, path: Path) -> None:
        save_file(vars(self), path)

    @classmethod
    def load(cls, path: Path) -> Bm25:
        return cls(**load_file(path))

    def _spans(self, wanted: Sequence[int]) -> tuple[Integers, Integers]:
        own = np.array(wanted, np.uint32)
        return self.starts[self.terms.searchsorted(own)], self.starts[self.terms.searchsorted(own, "right")]


def _rarity(found: Any, texts: int) -> Floats:
    return np.asarray(np.log1p((texts - found + 0.5) / (found + 0.5)))

"""Finding dialogues that are copies, or near copies, of one another, in time that grows with their number."""

import hashlib
import json
from array import array
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from lalia.arrays import labels_of
from lalia.batching import chunks
from lalia.console import note
from lalia.dialogue import Dialogue
from lalia.text.normalise import key, words

NEAR = 0.7
"""The cosine between two dialogues' sets of words and word pairs from which they count as copies."""
SOURCE = "derived_from"
"""The key under which a translated or augmented dialogue has the `signature` of its original."""

Labels = NDArray[np.int64]
"""A number for each dialogue, equal for those of one family."""

# MinHash. Two sets at the cosine NEAR share at least half their union, and then agree in some band 99.6% of the time.
BANDS, _ROWS = 42, 3
_MIN_AGREEMENT = 0.33
_CHUNK = 1_000


class Copies:
    def __init__(self, dialogues: Sequence[Dialogue], number: Callable[[str], int] | None = None) -> None:
        """`number` is for words whose numbers must be the same in another run."""
        self._dialogues = dialogues
        numbers = _WordNumbers(number)
        self._words, ends = array("I"), [0]
        for dialogue in dialogues:
            text = " ".join(dialogue.turns)
            self._words.extend(chain.from_iterable(map(numbers.__getitem__, text.split())))
            if len(self._words) == ends[-1]:
                self._words.append(numbers.of(text))
            ends.append(len(self._words))
        self._ends = np.array(ends)

    @cached_property
    def verbatim(self) -> Labels:
        return labels_of(tuple(dialogue.turns) for dialogue in self._dialogues)

    @cached_property
    def exact(self) -> Labels:
        """Equal but for case, accents, spacing and punctuation."""
        ends = self._ends.tolist()
        return labels_of(self._words[start:end].tobytes() for start, end in pairwise(ends))

    @cached_property
    def near(self) -> Labels:
        """Alike, or made from one original."""
        return self.with_origins(self.alike)

    @cached_property
    def alike(self) -> Labels:
        """Joined by a chain of near copies."""
        sets = self._sets(np.unique(self.exact, return_index=True)[1])
        signatures = _signatures(sets)
        labels = np.arange(len(signatures))
        for band in range(BANDS):
            keys = band_keys(signatures, band)
            order = np.argsort(keys)
            first, second = order[:-1], order[1:]
            open_ = (keys[first] >> 16 == keys[second] >> 16) & (labels[first] != labels[second])
            labels = _linked(labels, *_confirmed(sets, signatures, first[open_], second[open_]))
        return labels[self.exact]

    @property
    def minhashes(self) -> NDArray[np.uint16]:
        return _signatures(self._sets(np.arange(len(self._dialogues))))

    def with_origins(self, labels: Labels) -> Labels:
        if not any(SOURCE in dialogue.extra for dialogue in self._dialogues):
            return labels
        return joined(labels, labels_of(map(signature, self._dialogues)))

    def _sets(self, rows: NDArray[np.intp]) -> sparse.csr_array:
        """A row for each dialogue, with a mark in the hashed column of each of its words and word pairs."""
        everything, parts = np.frombuffer(self._words, np.uint32), []
        for part in (rows[span] for span in chunks(len(rows), 20 * _CHUNK)):
            sizes = self._ends[part + 1] - self._ends[part]
            ends = np.concatenate([[0], sizes.cumsum()])
            shifts = self._ends[part] - ends[:-1]
            places = shifts.repeat(sizes) + np.arange(ends[-1])
            own = everything[places].astype(np.uint64)
            pairs = own | (np.roll(own, -1) + 1) << 32
            pairs[ends[1:] - 1] = own[ends[1:] - 1]
            columns = (_mixed(np.stack([own, pairs], 1).ravel()) >> 34).astype(np.int32)
            marks = np.ones(len(columns), bool)
            parts.append(sparse.csr_array((marks, columns, 2 * ends.astype(np.int32)), shape=(len(part), 2**30)))
            parts[-1].sum_duplicates()
        return sparse.vstack(parts, format="csr")


class _WordNumbers(dict[str, tuple[int, ...]]):
    """From what stands between two spaces to the numbers of its words. Each is looked into once."""

    def __init__(self, number: Callable[[str], int] | None) -> None:
        numbers: dict[str, int] = {}
        self.of = number or (lambda word: numbers.setdefault(word, len(numbers)))

    def __missing__(self, token: str) -> tuple[int, ...]:
        found = tuple(map(self.of, words(key(token))))
        if len(token) < 24:
            self[token] = found
        return found


def joined(first: Labels, second: Labels) -> Labels:
    """The families in which both of these lie."""
    order = np.argsort(second)
    same = second[order[:-1]] == second[order[1:]]
    return _linked(first, order[:-1][same], order[1:][same])


def distinct(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    """The first of each family of near copies."""
    firsts = np.sort(np.unique(Copies(dialogues).alike, return_index=True)[1])
    if len(firsts) < len(dialogues):
        note(f"Left out {len(dialogues) - len(firsts):,} dialogues that copy an earlier one, exactly or nearly.")
    return [dialogues[i] for i in firsts.tolist()]


def signature(dialogue: Dialogue) -> str:
    """Equal for a dialogue and all that were made from it."""
    return str(dialogue.extra.get(SOURCE) or hashlib.sha256("\0".join(dialogue.turns).encode()).hexdigest()[:16])


def fingerprint(dialogues: Sequence[Dialogue]) -> str:
    """A hash of what the dialogues say, whatever file they came in."""
    digest = hashlib.sha256()
    for dialogue in dialogues:
        digest.update(json.dumps([(message.role, message.content) for message in dialogue.messages]).encode())
    return digest.hexdigest()


def band_keys(signatures: NDArray[np.uint16], band: int) -> NDArray[np.uint64]:
    """A fourth hash sorts each bucket, so that a copy lies next to its original even in a large one."""
    hashes = np.take(signatures, range(band * _ROWS + _ROWS, band * _ROWS - 1, -1), axis=1, mode="wrap")
    return np.ascontiguousarray(hashes).view("<u8").ravel()


def _mixed(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for factor in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        values = (1 + (values ^ values >> 32)) * np.uint64(factor)
    return values


def _signatures(sets: sparse.csr_array) -> NDArray[np.uint16]:
    factors = np.random.default_rng(0).integers(2**31, size=BANDS * _ROWS, dtype=np.uint32) * 2 + 1
    signatures = np.empty((sets.shape[0], len(factors)), "<u2")
    for span in chunks(sets.shape[0], _CHUNK):
        ends = sets.indptr[span.start : span.stop + 1]
        columns = sets.indices[ends[0] : ends[-1]].astype(np.uint32)
        signatures[span] = np.array([np.minimum.reduceat(columns * f, ends[:-1] - ends[0]) for f in factors]).T
    return signatures


def _confirmed(
    sets: sparse.csr_array, signatures: NDArray[np.uint16], first: NDArray[np.intp], second: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The pairs that are near copies by their true cosine."""
    kept = np.zeros(len(first), bool)
    for span in chunks(len(first), 20 * _CHUNK):
        agreeing = np.count_nonzero(signatures[first[span]] == signatures[second[span]], axis=1)
        likely = span.start + np.flatnonzero(agreeing >= _MIN_AGREEMENT * signatures.shape[1])
        a, b = sets[first[likely]], sets[second[likely]]
        kept[likely] = np.diff(a.multiply(b).indptr) >= NEAR * np.sqrt(1.0 * np.diff(a.indptr) * np.diff(b.indptr))
    return first[kept], second[kept]


def _linked(labels: Labels, first: NDArray[np.intp], second: NDArray[np.intp]) -> Labels:
    if not len(first):
        return labels
    links = sparse.coo_array((np.ones(len(first), bool), (labels[first], labels[second])), shape=(len(labels),) * 2)
    return np.asarray(connected_components(links, directed=False)[1][labels], np.int64)

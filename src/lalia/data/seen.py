"""Recognising the dialogues that a bot trained on, and near copies, from hashes alone."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from lalia.data.copies import BANDS, NEAR, Copies, band_keys, signature
from lalia.dialogue import Dialogue
from lalia.errors import LaliaError
from lalia.text.normalise import key

FILE = "seen.safetensors"
_AGREEMENT = NEAR / (2 - NEAR)
"""What two sets of one size share of their union, at the cosine from which they are copies."""


@dataclass(frozen=True)
class Seen:
    minhashes: NDArray[np.uint16]
    exact: NDArray[np.uint64]
    """Of each dialogue's original, and of each of its openings: a ranking case is cut from a dialogue."""

    @classmethod
    def of(cls, dialogues: Iterable[Dialogue]) -> Seen:
        minhashes, exact = [], []
        for part in batched(dialogues, 10_000, strict=False):
            minhashes.append(_minhashes(part))
            exact.append(np.array([found for dialogue in part for found in _hashes(dialogue)], np.uint64))
        return cls(np.concatenate(minhashes), np.unique(np.concatenate(exact)))

    def has(self, dialogues: Sequence[Dialogue]) -> list[bool]:
        whole = np.array([list(_hashes(dialogue))[-2:] for dialogue in dialogues], np.uint64)
        found, own = np.isin(whole, self.exact).any(1), _minhashes(dialogues)
        for band in range(BANDS):
            keys = band_keys(self.minhashes, band)
            order = np.argsort(keys)
            after = np.searchsorted(keys[order], band_keys(own, band))
            for place in (after - 1, after % len(order)):
                found |= (self.minhashes[order[place]] == own).mean(1) >= _AGREEMENT
        return [bool(one) for one in np.ravel(found)]

    def save(self, folder: Path) -> None:
        save_file(vars(self), folder / FILE)

    @classmethod
    def load(cls, folder: Path) -> Seen | None:
        try:
            return cls(**load_file(folder / FILE)) if (folder / FILE).exists() else None
        except SafetensorError as error:
            raise LaliaError(f"{folder / FILE} is damaged ({error}). Copy the whole folder again.") from error


def _minhashes(dialogues: Sequence[Dialogue]) -> NDArray[np.uint16]:
    return Copies(dialogues, lambda word: zlib.crc32(word.encode()) >> 1).minhashes


def _hashes(dialogue: Dialogue) -> Iterator[int]:
    """One for each opening of two turns or more, up to the whole, then one for its original."""
    digest = hashlib.sha256()
    for count, turn in enumerate(dialogue.turns, 1):
        digest.update(key(turn).encode() + b"\0")
        if count >= min(2, len(dialogue.turns)):
            yield int.from_bytes(digest.digest()[:8])
    yield int.from_bytes(hashlib.sha256(signature(dialogue).encode()).digest()[:8])

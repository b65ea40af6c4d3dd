"""The kinds of array that a bot computes with."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
_FEW_ROWS = 32


def labels_of(keys: Iterable[Hashable]) -> NDArray[np.int64]:
    """Numbered in the order in which they first appear."""
    seen: dict[Hashable, int] = {}
    return np.fromiter((seen.setdefault(own, len(seen)) for own in keys), np.int64)


def unit(vectors: Floats) -> Floats:
    """Scaled to length 1 along the last axis. Zero stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Floats = vectors / lengths.clip(1e-12)
    return scaled


def largest(values: Floats, count: int) -> Integers:
    """In each row, the places of the largest values, largest first."""
    count = min(count, values.shape[1])
    places = np.sort(np.argpartition(-values, count - 1)[:, :count])
    return np.take_along_axis(places, np.argsort(-np.take_along_axis(values, places, 1), kind="stable"), 1)


def product(rows: Floats, others: Floats) -> Floats:
    """Each row times each of the others.

    For a few rows, BLAS's threads would gain nothing, and go on spinning on the cores that a network needs next.
    """
    found: Floats = np.vecdot(others[:, None], rows).T if len(rows) <= _FEW_ROWS else rows @ others.T
    return found

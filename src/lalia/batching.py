"""Grouping rows of similar length, so that little of a batch is padding."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

_JITTER = 0.03
_POOLED_BATCHES = 12


@dataclass(frozen=True)
class Parts[Example]:
    """Examples that are made when training reaches them. Every part has about as many as the first."""

    count: int
    make: Callable[[int], Sequence[Example]] = field(repr=False)
    name: str
    """Differs for other data."""


def by_length(lengths: Sequence[int], tokens: int, rng: random.Random | None = None) -> list[list[int]]:
    """Indexes in batches of at most `tokens`, padding included. A longer row is a batch of its own.

    With `rng`, the batches are in random order and their members vary from call to call.
    """
    keys = [length * (1 + _JITTER * rng.random()) for length in lengths] if rng else lengths
    batches: list[list[int]] = []
    longest = 0
    for index in sorted(range(len(lengths)), key=keys.__getitem__):
        longest = max(longest, lengths[index])
        if not batches or (len(batches[-1]) + 1) * longest > tokens:
            batches.append([])
            longest = lengths[index]
        batches[-1].append(index)
    if rng:
        rng.shuffle(batches)
    return batches


def packed(lengths: Sequence[int], tokens: int) -> list[list[int]]:
    """Indexes in rows that are nearly full. A row holds `tokens`, or the longest if that is more."""
    rows, free, width = list[list[int]](), list[int](), max(tokens, *lengths)
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        if (row := next((i for i, room in enumerate(free) if room >= lengths[index]), len(rows))) == len(rows):
            rows.append([])
            free.append(width)
        rows[row].append(index)
        free[row] -= lengths[index]
    return rows


def by_count(lengths: Sequence[int], count: int, rng: random.Random) -> list[list[int]]:
    """Indexes in batches of `count`, in random order. Each is of similar length among a few batches' worth."""
    order = rng.sample(range(len(lengths)), len(lengths))
    pools = (sorted(order[span], key=lengths.__getitem__) for span in chunks(len(order), _POOLED_BATCHES * count))
    batches = [pool[span] for pool in pools for span in chunks(len(pool), count)]
    rng.shuffle(batches)
    return batches


def chunks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))

"""Laying out one pass of a compiled network.

The tokens of all requests go through the linear layers as one unpadded list. Only attention is padded, lane by lane.
A key's column depends on its own lane alone, and the padding adds exact zeros, so a result is the same to the last bit
whatever else is in the pass.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lalia.arrays import Flags, Integers
from lalia.batching import by_length

_PASS_TOKENS, _PASS_KEYS = 512, 6_144
_KEYS_A_VECTOR = 16
_LEAST_QUERIES = 2
"""A single row is multiplied by another kernel, which rounds differently."""
HIDDEN = np.float32(-1e30)


@dataclass(frozen=True)
class Lane:
    tokens: Integers
    positions: Integers
    slots: Integers
    """Of all the tokens that any of these sees. Their own come last."""
    sees: Flags
    """A row for each token, and a column for each slot."""
    wanted: Integers
    """The tokens whose output is needed."""


def passes(tokens: Sequence[int], keys: Sequence[int]) -> Iterator[list[int]]:
    """Batches of lanes, from how many tokens and keys each has."""
    for alike in by_length(tokens, _PASS_TOKENS):
        yield from ([alike[i] for i in batch] for batch in by_length([keys[i] for i in alike], _PASS_KEYS))


def feed(lanes: Sequence[Lane], heads: int, key_heads: int) -> dict[str, NDArray[Any]]:
    """The graph's inputs. Queries, keys and values are matrices with a row for each head of each token."""
    height = max(_LEAST_QUERIES, *(len(lane.tokens) for lane in lanes))
    width = -(-max(len(lane.slots) for lane in lanes) // _KEYS_A_VECTOR) * _KEYS_A_VECTOR
    queries, keys = np.zeros((len(lanes), 1, height), np.int64), np.zeros((len(lanes), 1, width), np.int64)
    bias = np.full((len(lanes), 1, height, width), HIDDEN)
    places, wanted, start = [], [], 0
    for i, lane in enumerate(lanes):
        count, seen = lane.sees.shape
        queries[i, 0, :count] = start + np.arange(count)
        keys[i, 0, :seen], keys[i, 0, seen:] = lane.slots, lane.slots[0]
        bias[i, 0, :count, :seen][lane.sees] = 0
        places.append(i * heads * height + np.arange(count))
        wanted.append(start + lane.wanted)
        start += count
    own = np.concatenate([lane.slots[-len(lane.tokens) :] for lane in lanes])
    inputs = {
        "tokens": np.concatenate([lane.tokens for lane in lanes])[None],
        "positions": np.concatenate([lane.positions for lane in lanes])[None],
        "queries": (queries * heads + np.arange(heads)[:, None]).reshape(len(lanes), key_heads, -1),
        "keys": keys * key_heads + np.arange(key_heads)[:, None],
        "writes": (own[:, None] * key_heads + np.arange(key_heads)).reshape(-1, 1),
        "places": np.concatenate(places)[:, None] + height * np.arange(heads),
        "wanted": np.concatenate(wanted),
    }
    indexes = {name: array.astype(np.int64, copy=False) for name, array in inputs.items()}
    return indexes | {"bias": np.tile(bias, (1, 1, heads // key_heads, 1))}

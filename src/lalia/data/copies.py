"""Finding dialogues that are copies, or near copies, of one another."""

import hashlib
import json
from array import array
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from lalia.dialogue import Dialogue
from lalia.text.normalise import key

NEAR = 0.7
"""The cosine between two dialogues' sets of words and word pairs from which they count as copies."""
EXACT = 0.9999


class Copies:
    """An index over dialogues. One lookup costs at most one pass over the data."""

    def __init__(self, dialogues: Iterable[Dialogue]) -> None:
        features: dict[str, int] = {}
        columns, ends = array("i"), [0]
        for dialogue in dialogues:
            words = key(" ".join(dialogue.turns)).split()
            own = {*words, *map(" ".join, pairwise(words))}
            columns.extend(features.setdefault(feature, len(features)) for feature in own)
            ends.append(len(columns))
        sizes = np.diff(ends)
        weights = np.repeat(np.maximum(sizes, 1) ** -0.5, sizes)
        self._rows = sparse.csr_array((weights, columns, ends), shape=(len(sizes), len(features) + 1))
        self._columns = self._rows.T.tocsr()

    def of(self, index: int, similarity: float = NEAR) -> set[int]:
        """The dialogues that copy number `index`, itself among them."""
        cosines = self._rows[[index]] @ self._columns
        return {index, *cosines.indices[cosines.data >= similarity].tolist()}


def fingerprint(dialogues: Sequence[Dialogue]) -> str:
    """A hash of what the dialogues say, whatever file they came in."""
    digest = hashlib.sha256()
    for dialogue in dialogues:
        digest.update(json.dumps([(message.role, message.content) for message in dialogue.messages]).encode())
    return digest.hexdigest()

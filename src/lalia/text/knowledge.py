"""A dialogue's documents as entries of a sentence each, and those most like what was said."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from lalia.text.normalise import key
from lalia.text.sentences import sentences

KNOWLEDGE_ENTRIES, KNOWLEDGE_TURNS = 3, 3
"""How many entries a pretrained generator is given, and how many turns with them."""
_ONE_ENTRY_CHARACTERS = 200
_RECENCY = (1.0, 0.5, 0.25)


def entries(documents: Sequence[str], code: str | None) -> list[str]:
    """A short line is one entry as it stands."""
    return list(dict.fromkeys(entry for document in documents for entry in _entries(document, code or "und")))


def likest_entries(documents: Sequence[str], code: str | None, turns: Sequence[str], count: int) -> list[str]:
    """In their own order. Later turns count for more."""
    found = entries(documents, code)
    if len(found) <= count:
        return found
    scores = likeness(found, turns)
    return [found[i] for i in sorted(sorted(range(len(found)), key=lambda i: -scores[i])[:count])]


def likeness(found: Sequence[str], turns: Sequence[str]) -> list[float]:
    """By the words that each entry shares with the last turns, and how few entries have them."""
    own = [_words(entry) for entry in found]
    said = {word: weight for turn, weight in [*zip(turns[::-1], _RECENCY, strict=False)][::-1] for word in _words(turn)}
    counts = Counter(word for words in own for word in words & said.keys())
    worth = {word: said[word] * math.log((len(own) + 1) / count) for word, count in counts.items()}
    return [math.fsum(worth[word] for word in words & said.keys()) / (len(words) + 1) ** 0.25 for words in own]


@lru_cache(1_024)
def _entries(document: str, code: str) -> list[str]:
    lines = document.splitlines()
    parts = (
        part for line in lines for part in (sentences(line, code) if len(line) > _ONE_ENTRY_CHARACTERS else [line])
    )
    return [part.strip() for part in parts if part.strip()]


@lru_cache(16_384)
def _words(text: str) -> frozenset[str]:
    return frozenset(key(text).split())

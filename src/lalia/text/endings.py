"""The surface of a turn: how it opens and closes, and how its words end.

These carry person, politeness, tense and whether a question was asked, which a sentence encoder that was
trained to match translations mostly discards.
"""

from collections import Counter
from collections.abc import Iterable

import regex

_TOKEN = regex.compile(r"[\p{L}\p{M}\p{N}]+|\S")
ENDING_LETTERS = 3


def endings(text: str) -> list[str]:
    tokens = _TOKEN.findall(text.lower())
    edges = [f"^ {tokens[0]}", f"$ {tokens[-1]}"] if tokens else []
    return list(dict.fromkeys([*edges, *(token[-ENDING_LETTERS:] for token in tokens)]))


def commonest_endings(texts: Iterable[str], count: int) -> list[str]:
    counts = Counter(ending for text in texts for ending in endings(text))
    return [ending for ending, _ in counts.most_common(count)]

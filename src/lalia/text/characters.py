"""A character n-gram model."""

from collections import Counter
from collections.abc import Iterable

ORDER = 5
EDGE = "\0"
"""Stands before a text, and ends it."""


class CharacterModel:
    """Witten-Bell interpolation, down to equal odds for the known characters and one for all others."""

    def __init__(self, texts: Iterable[str]) -> None:
        level = Counter(gram for text in texts for gram in grams(text))
        self._counts: dict[str, int] = {}
        self._contexts: dict[str, tuple[int, int]] = {}
        for _ in range(ORDER):
            self._counts |= level
            shorter: Counter[str] = Counter()
            for gram, count in level.items():
                shorter[gram[1:]] += count
                total, kinds = self._contexts.get(gram[:-1], (0, 0))
                self._contexts[gram[:-1]] = total + count, kinds + 1
            level = shorter
        self._unseen = 1 / (self._contexts.get("", (0, 0))[1] + 1)

    def probability(self, gram: str) -> float:
        """Of the last character, after the others."""
        chance = self._unseen
        for start in range(len(gram) - 1, -1, -1):
            if (context := self._contexts.get(gram[start:-1])) is None:
                break
            chance = (self._counts.get(gram[start:], 0) + context[1] * chance) / (context[0] + context[1])
        return chance


def grams(text: str) -> list[str]:
    """One for each character and one for the end, each with what precedes it."""
    padded = EDGE * (ORDER - 1) + text + EDGE
    return [padded[i : i + ORDER] for i in range(len(text) + 1)]

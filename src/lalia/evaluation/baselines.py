"""What a bot has to beat: a character n-gram that ignores the history."""

import math
from collections import Counter
from collections.abc import Sequence

from lalia.dialogue import Exchange
from lalia.evaluation.metrics import Likelihood

ORDER = 5
MAX_CHARACTERS = 1_000_000
_EDGE = "\0"


class CharacterModel:
    """Witten-Bell interpolation, down to equal odds for the known characters and one for all others."""

    def __init__(self, texts: Sequence[str]) -> None:
        sample = texts[:: math.ceil(sum(map(len, texts)) / MAX_CHARACTERS)]
        longest = Counter(gram for text in sample for gram in _grams(text))
        self._counts: Counter[str] = Counter()
        for gram, count in longest.items():
            for start in range(ORDER):
                self._counts[gram[start:]] += count
        self._totals: Counter[str] = Counter()
        for gram, count in self._counts.items():
            self._totals[gram[:-1]] += count
        self._kinds = Counter(gram[:-1] for gram in self._counts)

    def probability(self, gram: str) -> float:
        """Of the last character, after the others."""
        lower = self.probability(gram[1:]) if len(gram) > 1 else 1 / (self._kinds[""] + 1)
        kinds = self._kinds[gram[:-1]]
        return (self._counts[gram] + kinds * lower) / (self._totals[gram[:-1]] + kinds) if kinds else lower

    def likelihood(self, cases: Sequence[Exchange]) -> Likelihood:
        grams = [gram for case in cases for gram in _grams(case.reply)]
        nats = -sum(math.log(self.probability(gram)) for gram in grams)
        return Likelihood(cases[0].group, nats, len(grams), len(grams) - len(cases))


def _grams(text: str) -> list[str]:
    padded = _EDGE * (ORDER - 1) + text + _EDGE
    return [padded[i : i + ORDER] for i in range(len(text) + 1)]

"""How much a text sounds like a style, and how the generator is asked for one."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from lalia.arrays import Floats
from lalia.files import read_json
from lalia.models.tokenizer import TextTokenizer
from lalia.text.normalise import words

FILE = "styles.json"
_LEANING, _MOST_ODDS = 0.8, 2.0


@dataclass(frozen=True)
class Style:
    weights: dict[str, float]
    bias: float
    held: tuple[list[str], list[str]]
    """Plain and styled texts that nothing in the bot learned the style from, for `eval` to train classifiers on."""

    def odds(self, text: str) -> float:
        """The log odds of its being in the style."""
        return self.bias + sum(self.weights.get(mark, 0.0) for mark in marks(text))

    def leaning(self, tokenizer: TextTokenizer) -> Floats:
        """What to add to each token's logit, by how much it shows the style as a word."""
        if tokenizer not in self._leanings:
            texts = tokenizer.backend.decode_batch([[token] for token in range(len(tokenizer))])
            odds = np.array([self.odds(text) - self.bias for text in texts], np.float32)
            self._leanings[tokenizer] = _LEANING * odds.clip(-_MOST_ODDS, _MOST_ODDS)
        return self._leanings[tokenizer]

    @cached_property
    def _leanings(self) -> dict[TextTokenizer, Floats]:
        return {}

    @staticmethod
    def load_all(folder: Path) -> dict[str, Style]:
        return TypeAdapter(dict[str, Style]).validate_python(read_json(folder / FILE))


def marks(text: str) -> list[str]:
    """Its words, their pairs and their endings."""
    found = words(text)
    endings = (f"-{word[-size:]}" for word in found for size in (1, 2, 3) if len(word) > size + 1)
    return list(dict.fromkeys([*found, *map(" ".join, pairwise(found)), *endings]))


def instruction(name: str) -> str:
    """The system message."""
    return f"Style: {name}"

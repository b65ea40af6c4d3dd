"""How much a text sounds like a style, and how the generator is asked for one."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from pydantic import TypeAdapter

from lalia.files import read_json
from lalia.text.normalise import words

FILE = "styles.json"


@dataclass(frozen=True)
class Style:
    weights: dict[str, float]
    bias: float
    held: tuple[list[str], list[str]]
    """Plain and styled texts that nothing in the bot learned the style from, for `eval` to train classifiers on."""

    def odds(self, text: str) -> float:
        """The log odds of its being in the style."""
        return self.bias + sum(self.weights.get(mark, 0.0) for mark in marks(text))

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

"""What a frozen sentence encoder does, whatever runs its network. Nothing here imports torch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lalia.arrays import Floats
from lalia.files import read_json
from lalia.models.template import Ids, Marks
from lalia.models.tokenizer import TextTokenizer

MAX_TOKENS = 128


class Row(NamedTuple):
    ids: Ids
    split: int
    """Where the second segment starts."""


class SentenceReader(ABC):
    def __init__(self, tokenizer: TextTokenizer, marks: Marks, width: int, positions: int) -> None:
        self.tokenizer, self.marks, self.width = tokenizer, marks, width
        self._room = min(MAX_TOKENS, positions) - len(marks.around([]))

    def encode(self, texts: Sequence[str]) -> Floats:
        """Two vectors a text: its mean token state in the middle layer and in the last.

        The last holds the meaning. The middle one still has the wording that a reply picks up.
        """
        return self.vectors(self.rows(texts))

    def whole_words(self) -> list[str]:
        """Its pieces show how a language spells the words that the data lacks."""
        return [piece.lstrip("▁") for piece in self.tokenizer.backend.get_vocab() if not piece.startswith("##")]

    def rows(self, texts: Sequence[str]) -> list[Ids]:
        return [self.marks.around(ids[: self._room]) for ids in self.tokenizer.encode(texts)]

    @abstractmethod
    def vectors(self, rows: Sequence[Ids]) -> Floats: ...

    @abstractmethod
    def openings(self, rows: Sequence[Row]) -> Floats:
        """The last layer's state of each row's first token."""

    @staticmethod
    def read_from(folder: Path) -> tuple[TextTokenizer, Marks]:
        return TextTokenizer.load(folder), Marks(**read_json(folder / "marks.json"))

"""The part of a bot that compares texts without the generator."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from lalia.files import read_json, write_json
from lalia.models.encoder import SentenceEncoder
from lalia.models.towers import Towers, TurnTable
from lalia.text.lexicon import Lexicon


@dataclass(frozen=True)
class Matcher:
    encoder: SentenceEncoder
    towers: Towers
    lexicon: Lexicon

    def table(self, texts: Iterable[str]) -> TurnTable:
        """Encode each distinct text once, in an order that does not depend on theirs."""
        distinct = sorted(set(texts))
        return TurnTable(distinct, self.towers.features(distinct, self.encoder.encode(distinct)))

    def save(self, folder: Path) -> None:
        self.encoder.save(folder / "encoder")
        self.towers.save(folder)
        write_json(folder / "lexicon.json", asdict(self.lexicon))

    @classmethod
    def load(cls, folder: Path) -> Matcher:
        lexicon = Lexicon(**read_json(folder / "lexicon.json"))
        return cls(SentenceEncoder.load(folder / "encoder"), Towers.load(folder), lexicon)

"""The part of a bot that compares texts without the generator."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from lalia.arrays import Floats
from lalia.bot.memory import Memory
from lalia.files import read_json, write_json
from lalia.models.sentences import SentenceReader
from lalia.models.towers import Towers, TurnTable
from lalia.runtime.tasks import Task, ask
from lalia.text.lexicon import Lexicon

_REMEMBERED_TEXTS = 4_000


class Matcher:
    def __init__(self, encoder: SentenceReader, towers: Towers, lexicon: Lexicon) -> None:
        self.encoder, self.towers, self.lexicon = encoder, towers, lexicon
        self._features = Memory(self._read, _REMEMBERED_TEXTS)

    def table(self, texts: Iterable[str]) -> Task[TurnTable]:
        found = yield from self._features.of(texts)
        return TurnTable(list(found), np.stack(list(found.values())))

    def save(self, folder: Path) -> None:
        """All but the encoder, which is saved before it is used."""
        self.towers.save(folder)
        write_json(folder / "lexicon.json", asdict(self.lexicon))

    @classmethod
    def load(cls, folder: Path, encoder: SentenceReader) -> Matcher:
        return cls(encoder, Towers.load(folder), Lexicon(**read_json(folder / "lexicon.json")))

    def _read(self, texts: list[str]) -> Task[dict[str, Floats]]:
        return dict(zip(texts, (yield from ask(self._encode, texts)), strict=True))

    def _encode(self, texts: Sequence[str]) -> list[Floats]:
        distinct = list(dict.fromkeys(texts))
        found = dict(zip(distinct, self.towers.features(distinct, self.encoder.encode(distinct)), strict=True))
        return [found[text] for text in texts]

"""Two runs of turns as one row of tokens, and a network that scores such rows. Nothing here imports torch."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from safetensors.numpy import load_file, save_file

from lalia.arrays import Floats, product
from lalia.files import read_json, write_json
from lalia.models.sentences import Row, SentenceReader
from lalia.models.template import Ids
from lalia.models.tokenizer import TextTokenizer

_HISTORY_TOKENS, _QUERY_TOKENS, _REPLY_TOKENS = 128, 60, 40


@dataclass(frozen=True)
class Layout:
    """`opening`, each first turn and `turn_end`, `middle`, the second turns with `turn_end` between, `closing`."""

    opening: Ids
    turn_end: Ids
    middle: Ids
    closing: Ids
    first_tokens: int
    second_tokens: int
    """Both count their side's marks. The first side keeps its end, and the second its start."""

    def row(self, first: Sequence[Ids], second: Sequence[Ids] = ()) -> Row:
        ids = [token for turn in first for token in (*turn, *self.turn_end)]
        ids = [*self.opening, *ids[max(len(ids) - self._room, 0) :], *self.middle]
        rest = [token for turn in second for token in (*self.turn_end, *turn)][len(self.turn_end) :]
        return Row(ids + (rest[: self.second_tokens - len(self.closing)] + self.closing) * bool(second), len(ids))

    def spans(self, first: Sequence[Ids]) -> list[range]:
        """Where each first turn stands in its row, with its end mark. That of a turn that was cut off is empty."""
        lengths = [len(turn) + len(self.turn_end) for turn in first]
        ends = (np.cumsum([0, *lengths]) - max(sum(lengths) - self._room, 0)).clip(0) + len(self.opening)
        return list(map(range, ends[:-1].tolist(), ends[1:].tolist(), strict=True))

    @property
    def _room(self) -> int:
        return self.first_tokens - len(self.opening) - len(self.middle)

    def save(self, folder: Path) -> None:
        write_json(folder / "layout.json", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Layout:
        return cls(**read_json(folder / "layout.json"))


class PairScorer(Protocol):
    tokenizer: TextTokenizer
    layout: Layout

    def scores(self, rows: Sequence[Row]) -> list[float]: ...


class CrossEncoder:
    """Linear layers, with tanh between, on an encoder's last state at the first token."""

    def __init__(self, encoder: SentenceReader, folder: Path) -> None:
        self.tokenizer, self.layout, self._encoder = encoder.tokenizer, Layout.load(folder), encoder
        head = load_file(folder / "head.safetensors")
        self._layers = [(head[f"{i}.weight"], head[f"{i}.bias"]) for i in range(len(head) // 2)]

    def scores(self, rows: Sequence[Row]) -> list[float]:
        states = self._encoder.openings(rows)
        for i, (weight, bias) in enumerate(self._layers):
            # Row by row, as another kernel would round a larger batch differently.
            states = np.vstack([product(row[None], weight) for row in (np.tanh(states) if i else states)]) + bias
        return list(states[:, 0].tolist())

    @staticmethod
    def save_head(layers: Sequence[tuple[Floats, Floats]], folder: Path) -> None:
        named = {
            f"{i}.{name}": own
            for i, pair in enumerate(layers)
            for name, own in zip(("weight", "bias"), pair, strict=True)
        }
        save_file(named, folder / "head.safetensors")


def shortened(turns: Sequence[Ids]) -> list[Ids]:
    """The end of a history, or of a passage in its place. Of one long text, the start stays."""
    kept, room = list[Ids](), _HISTORY_TOKENS
    for turn in reversed(turns):
        if room > 0:
            kept.insert(0, turn[-room:] if kept else turn[:room])
            room -= len(turn)
    return kept


def knowledge_row(layout: Layout, before: Sequence[Ids], query: Ids, reply: Ids | None = None) -> Row:
    """PTKGC's input. Knowledge and history stand in the same place, so the encoder cannot tell them apart."""
    return layout.row(before, [query[-_QUERY_TOKENS:], *([] if reply is None else [reply[:_REPLY_TOKENS]])])

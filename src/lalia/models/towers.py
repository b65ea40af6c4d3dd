"""Two small networks on a frozen encoder, which put a history and a fitting reply close together.

Each turn is encoded once, on its own, so training them takes seconds and a reply's vector can be stored.
Nothing here imports torch.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import ndtr

from lalia.arrays import Floats, product, unit
from lalia.files import read_json, write_json
from lalia.text.endings import commonest_endings, endings

TURNS = 6
"""How many of a history's last turns are read."""
_ENDINGS, _ENDING_WEIGHT = 384, 4.0


class Wiring(ABC):
    """How the towers are put together, on numpy's arrays or on torch's."""

    width: int
    recency: Any
    """How much each turn counts, last first: for plain similarity, and for the history's network."""

    def histories(self, turns: Any) -> Any:
        """From each history's last `TURNS` rows of features, last first, with zeros where it has fewer."""
        mixed, scales = self.recency @ turns, self._scales()
        learned = self._network("history_network", self._joined([turns[:, 0], mixed[:, 1]]))
        return self._joined([self._unit(mixed[:, 0, : 2 * self.width]) * scales[0], self._unit(learned) * scales[1]])

    def replies(self, features: Any) -> Any:
        """The product of one of these and a history's vector is their score."""
        learned = self._network("reply_network", features)
        return self._joined([self._unit(features[:, : 2 * self.width]), self._unit(learned)])

    @abstractmethod
    def _network(self, name: str, rows: Any) -> Any: ...

    @abstractmethod
    def _scales(self) -> Any: ...

    @abstractmethod
    def _unit(self, rows: Any) -> Any: ...

    @abstractmethod
    def _joined(self, parts: list[Any]) -> Any: ...


class Towers(Wiring):
    def __init__(self, weights: Mapping[str, Floats], known_endings: Sequence[str]) -> None:
        self.weights, self.width = dict(weights), weights["centre"].shape[1]
        self._endings = {ending: i for i, ending in enumerate(known_endings)}

    @classmethod
    def fitted_to(cls, texts: Sequence[str], encoded: Floats) -> Towers:
        """Towers whose features are centred on these texts. Their other weights are still to be trained."""
        towers = cls({"centre": encoded.mean(0)}, commonest_endings(texts, _ENDINGS))
        towers.weights["ending_shares"] = towers._marked(texts).mean(0)
        return towers

    @property
    def recency(self) -> Floats:
        return self.weights["recency"]

    def features(self, texts: Sequence[str], encoded: Floats) -> Floats:
        """One row a turn, from its text and what the encoder made of it."""
        return np.hstack([centred(encoded, self.weights["centre"]), self.endings(texts)])

    def endings(self, texts: Sequence[str]) -> Floats:
        return (self._marked(texts) - self.weights["ending_shares"]) * _ENDING_WEIGHT

    def meanings(self, features: Floats) -> Floats:
        """Unit vectors that are close for turns that say the same."""
        return unit(features[..., self.width : 2 * self.width])

    def save(self, folder: Path) -> None:
        save_file(self.weights, folder / "towers.safetensors")
        write_json(folder / "endings.json", list(self._endings))

    @classmethod
    def load(cls, folder: Path) -> Towers:
        return cls(load_file(folder / "towers.safetensors"), read_json(folder / "endings.json"))

    def _network(self, name: str, rows: Floats) -> Floats:
        hidden = product(rows, self.weights[f"{name}.0.weight"]) + self.weights[f"{name}.0.bias"]
        hidden = np.ascontiguousarray(hidden * ndtr(hidden))
        return product(hidden, self.weights[f"{name}.3.weight"]) + self.weights[f"{name}.3.bias"]

    def _scales(self) -> Floats:
        return np.exp(self.weights["log_scales"])

    def _unit(self, rows: Floats) -> Floats:
        return unit(rows)

    def _joined(self, parts: list[Floats]) -> Floats:
        return np.ascontiguousarray(np.hstack(parts))

    def _marked(self, texts: Sequence[str]) -> Floats:
        marks = np.zeros((len(texts), len(self._endings)), np.float32)
        for row, text in enumerate(texts):
            marks[row, [self._endings[ending] for ending in endings(text) if ending in self._endings]] = 1
        return marks


def centred(encoded: Floats, centre: Floats) -> Floats:
    """The part of a turn's features that comes from the encoder."""
    rows: Floats = unit(encoded - centre).reshape(len(encoded), -1) * centre.shape[1] ** 0.5
    return rows


class TurnTable:
    """The features of a set of distinct turns, from which histories and replies are put together."""

    def __init__(self, texts: Sequence[str], features: Floats) -> None:
        self._rows, self.width = {text: row for row, text in enumerate(texts)}, features.shape[1]
        self._features = np.vstack([features, np.zeros_like(features[:1])])

    def turns(self, texts: Sequence[str]) -> Floats:
        return self._features[[self._rows[text] for text in texts]]

    def histories(self, histories: Sequence[Sequence[str]]) -> Floats:
        rows = [[self._rows[text] for text in reversed(turns[-TURNS:])] for turns in histories]
        return self._features.take([row + [-1] * (TURNS - len(row)) for row in rows], 0)

"""Two small networks on a frozen encoder, which put a history and a fitting reply close together.

Each turn is encoded once, on its own, so training them takes seconds and a reply's vector can be stored.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import normalize

from lalia.files import read_json, write_json
from lalia.text.endings import commonest_endings, endings

TURNS = 6
"""How many of a history's last turns are read."""
_ENDINGS, _ENDING_WEIGHT = 384, 4.0
_HIDDEN, _OUTPUT, _DROPOUT = 512, 128, 0.4


def _network(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, _HIDDEN), nn.GELU(), nn.Dropout(_DROPOUT), nn.Linear(_HIDDEN, _OUTPUT))


class Towers(nn.Module):
    centre: Tensor
    ending_shares: Tensor

    def __init__(self, encoder_width: int, known_endings: Sequence[str]) -> None:
        super().__init__()
        self._width = encoder_width
        self._endings = {ending: i for i, ending in enumerate(known_endings)}
        self.register_buffer("centre", torch.zeros(2, encoder_width))
        self.register_buffer("ending_shares", torch.zeros(len(known_endings)))
        # How much each turn counts, last first: for plain similarity, and for the history's network.
        self.recency = nn.Parameter(torch.tensor([[1, 0.8, 0.6, 0.6, 0.5, 0.5], [0, 0.5, 0.3, 0.3, 0.2, 0.2]]))
        self.log_scales = nn.Parameter(torch.tensor([2.3, 2.0]))
        features = 2 * encoder_width + len(known_endings)
        self.history_network, self.reply_network = _network(2 * features), _network(features)

    @classmethod
    def fitted_to(cls, texts: Sequence[str], encoded: Tensor) -> Towers:
        """Untrained towers whose features are centred on these texts."""
        towers = cls(encoded.shape[-1], commonest_endings(texts, _ENDINGS))
        towers.centre, towers.ending_shares = encoded.mean(0), towers._marked(texts).mean(0)
        return towers

    def features(self, texts: Sequence[str], encoded: Tensor) -> Tensor:
        """One row a turn, from its text and what the encoder made of it."""
        vectors = normalize(encoded - self.centre, dim=-1).flatten(1) * self._width**0.5
        return torch.cat([vectors, (self._marked(texts) - self.ending_shares) * _ENDING_WEIGHT], 1)

    def meanings(self, features: Tensor) -> Tensor:
        """Unit vectors that are close for turns that say the same."""
        return normalize(features[..., self._width : 2 * self._width], dim=-1)

    def histories(self, turns: Tensor) -> Tensor:
        """From each history's last `TURNS` rows of features, last first, with zeros where it has fewer."""
        similar, earlier = (self.recency @ turns).unbind(1)
        learned = self.history_network(torch.cat([turns[:, 0], earlier], 1))
        scales = self.log_scales.exp()
        return torch.cat([normalize(similar[:, : 2 * self._width]) * scales[0], normalize(learned) * scales[1]], 1)

    def replies(self, features: Tensor) -> Tensor:
        """The product of one of these and a history's vector is their score."""
        return torch.cat([normalize(features[:, : 2 * self._width]), normalize(self.reply_network(features))], 1)

    def save(self, folder: Path) -> None:
        save_file(self.state_dict(), folder / "towers.safetensors")
        write_json(folder / "endings.json", list(self._endings))

    @classmethod
    def load(cls, folder: Path) -> Towers:
        weights = load_file(folder / "towers.safetensors")
        towers = cls(weights["centre"].shape[1], read_json(folder / "endings.json"))
        towers.load_state_dict(weights)
        return towers.eval().requires_grad_(False)

    def _marked(self, texts: Sequence[str]) -> Tensor:
        found = [(row, self._endings[e]) for row, text in enumerate(texts) for e in endings(text) if e in self._endings]
        marks = torch.zeros(len(texts), len(self._endings))
        marks[torch.tensor(found, dtype=torch.long).view(-1, 2).unbind(1)] = 1
        return marks


class TurnTable:
    """The features of a set of distinct turns, from which histories and replies are put together."""

    def __init__(self, texts: Sequence[str], features: Tensor) -> None:
        self._rows = {text: row for row, text in enumerate(texts)}
        self._features = torch.cat([features, features.new_zeros(1, features.shape[1])])

    def turns(self, texts: Sequence[str]) -> Tensor:
        return self._features[[self._rows[text] for text in texts]]

    def histories(self, histories: Sequence[Sequence[str]]) -> Tensor:
        rows = [[self._rows[text] for text in reversed(turns[-TURNS:])] for turns in histories]
        return self._features[torch.tensor([row + [-1] * (TURNS - len(row)) for row in rows])]

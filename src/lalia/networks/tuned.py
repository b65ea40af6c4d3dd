"""The towers together with a copy of their sentence encoder, so that both can be trained."""

import copy
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from lalia.batching import by_length
from lalia.models.encoder import SentenceEncoder, turn_vectors
from lalia.models.towers import Towers
from lalia.models.trainable_towers import TrainableTowers

_PASS_TOKENS = 448
"""Few, so that the turns of a pass are of nearly one length."""


class TunedTowers(nn.Module):
    """Each turn is still read once and on its own, whatever it is compared with."""

    def __init__(self, encoder: SentenceEncoder, towers: Towers) -> None:
        super().__init__()
        self.encoder, self.towers, self.network = encoder, towers, encoder.network
        self.heads = TrainableTowers(towers)
        self.heads.load_state_dict({name: torch.tensor(towers.weights[name]) for name in self.heads.state_dict()})

    def features(self, texts: Sequence[str]) -> Tensor:
        """As `Towers.features`."""
        rows, device = self.encoder.rows(texts), self.network.device
        batches = by_length([len(row) for row in rows], _PASS_TOKENS * (1 if device.type == "cpu" else 64))
        encoded = torch.cat([turn_vectors(self.network, [rows[i] for i in batch]) for batch in batches])
        encoded = encoded[torch.tensor([i for batch in batches for i in batch]).argsort()]
        vectors = nn.functional.normalize(encoded - encoded.new_tensor(self.towers.weights["centre"]), dim=-1)
        return torch.cat(
            [vectors.flatten(1) * self.towers.width**0.5, vectors.new_tensor(self.towers.endings(texts))], 1
        )

    def save(self, folder: Path) -> None:
        network = copy.deepcopy(self.network).to(torch.bfloat16)
        SentenceEncoder(network, self.encoder.tokenizer, self.encoder.marks).save(folder)
        self.towers.weights |= self.heads.arrays()
        self.towers.save(folder)

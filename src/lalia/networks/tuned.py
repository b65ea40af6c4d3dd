"""The towers together with a copy of their sentence encoder, so that both can be trained."""

import copy
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from lalia import hardware
from lalia.batching import packed
from lalia.models.encoder import SentenceEncoder, read_layers
from lalia.models.loading import first_position
from lalia.models.padding import attention_bias, padded
from lalia.models.towers import Towers
from lalia.models.trainable_towers import TrainableTowers

FAMILIES = {"bert", "roberta", "xlm-roberta", "camembert"}
"""The encoders that take a mask for each token, and so can read several turns in one row."""
_ROW_TOKENS = 48


class TunedTowers(nn.Module):
    """Each turn is still read once and on its own, whatever it is compared with."""

    def __init__(self, encoder: SentenceEncoder, towers: Towers) -> None:
        super().__init__()
        self.encoder, self.towers, self.network = encoder, towers, encoder.network
        for layer in self.network.modules():
            if isinstance(layer, nn.Dropout):
                layer.p = 0
        self.heads = TrainableTowers(towers)
        self.heads.load_state_dict({name: torch.tensor(towers.weights[name]) for name in self.heads.state_dict()})

    def features(self, texts: Sequence[str]) -> Tensor:
        """As `Towers.features`."""
        encoded = self.encoded(texts)
        vectors = nn.functional.normalize(encoded - encoded.new_tensor(self.towers.weights["centre"]), dim=-1)
        return torch.cat(
            [vectors.flatten(1) * self.towers.width**0.5, vectors.new_tensor(self.towers.endings(texts))], 1
        )

    def encoded(self, texts: Sequence[str]) -> Tensor:
        """As `SentenceEncoder.encode`, in one pass with hardly any padding."""
        turns, device, first = self.encoder.rows(texts), self.network.device, first_position(self.network)
        rows = packed([len(turn) for turn in turns], _ROW_TOKENS)
        tokens = [[(token, first + place, i + 1) for i in row for place, token in enumerate(turns[i])] for row in rows]
        ids, places, owners = (padded([[own[k] for own in row] for row in tokens], device)[0] for k in range(3))
        bias = attention_bias(owners[:, :, None] == owners[:, None], hardware.compute_dtype())
        states = read_layers(self.network, input_ids=ids, position_ids=places, attention_mask=bias)
        sums = states.new_zeros(len(turns) + 1, *states.shape[2:]).index_add(0, owners.flatten(), states.flatten(0, 1))
        return sums[1:] / sums.new_tensor([len(turn) for turn in turns])[:, None, None]

    def save(self, folder: Path) -> None:
        network = copy.deepcopy(self.network).to(torch.bfloat16)
        SentenceEncoder(network, self.encoder.tokenizer, self.encoder.marks).save(folder)
        self.towers.weights |= self.heads.arrays()
        self.towers.save(folder)

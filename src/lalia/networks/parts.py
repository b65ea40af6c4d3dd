"""Pieces that several of the networks are made of."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from lalia.models.padding import padded
from lalia.models.template import Ids

HIDDEN = -1e4
"""As a logit, it leaves a weight of exactly 0 beside any real one."""


class Additive(nn.Module):
    """vᵀ tanh(W s + W' h + b). What depends on the keys alone is worked out once."""

    def __init__(self, query: int, key: int, width: int) -> None:
        super().__init__()
        self.query, self.keys = nn.Linear(query, width), nn.Linear(key, width, bias=False)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        scores: Tensor = self.score(torch.tanh(self.query(queries)[:, :, None] + keys[:, None]))
        return scores[..., 0].float()


class Words(nn.Embedding):
    """The rows are small enough to serve as an output matrix too, and are read at a size that a gate can feel."""

    def __init__(self, rows: int, width: int, scale: float = 8.0) -> None:
        super().__init__(rows, width)
        nn.init.normal_(self.weight, std=0.1)
        self._scale = scale

    def forward(self, ids: Tensor) -> Tensor:
        return self._scale * super().forward(ids)


def recurrent(kind: type[nn.RNNBase], inputs: int, width: int, layers: int = 1, both: bool = False) -> nn.RNNBase:
    """Reading `both` ways, each direction has half the width."""
    return kind(inputs, width // (1 + both), layers, batch_first=True, bidirectional=both)  # type: ignore[arg-type]


def run(layer: nn.RNNBase, inputs: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Each position's state, and each layer's last. Padding reaches neither."""
    packed = pack_padded_sequence(inputs, mask.sum(1).clamp(min=1).cpu(), batch_first=True, enforce_sorted=False)
    states, last = layer(packed)
    return pad_packed_sequence(states, batch_first=True, total_length=mask.shape[1])[0], last


def shares(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.float().masked_fill(~mask, HIDDEN).softmax(-1)


def mean_of(states: Tensor, mask: Tensor) -> Tensor:
    return (states * mask[..., None]).sum(-2) / mask.sum(-1, keepdim=True).clamp(min=1)


def pooled(states: Tensor, mask: Tensor) -> Tensor:
    """The mean and the maximum, side by side. Both are 0 where the mask is empty."""
    largest = torch.where(mask[..., None], states, HIDDEN).amax(-2) * mask.any(-1, keepdim=True)
    return torch.cat([mean_of(states, mask), largest], -1)


def with_copies(logits: Tensor, keep: Tensor, weights: Tensor, ids: Tensor) -> Tensor:
    """Probabilities: `keep` of the vocabulary's, and the rest shared among `ids`. Repeated ones add up."""
    keep = keep.float()
    return (keep * logits.float().softmax(-1)).scatter_add(1, ids, (1 - keep) * weights)


def nested(rows: Sequence[Sequence[Ids]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Rows of texts as one padded block, and its mask. A row has room for at least one."""
    most = max(1, *map(len, rows))
    ids, mask = padded([text for row in rows for text in (*row, *[[]] * (most - len(row)))] + [[0]], device)
    return ids[:-1].view(len(rows), most, -1), mask[:-1].view(len(rows), most, -1)

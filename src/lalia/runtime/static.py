"""A generator in PyTorch with a static cache and a few fixed shapes, so that a GPU can replay each as a CUDA graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor
from transformers import DynamicCache

from lalia.arrays import Floats
from lalia.graphs import Graphs, rounded
from lalia.models.anatomy import anatomy_of
from lalia.models.causal import CausalModel
from lalia.runtime.lanes import Lane
from lalia.runtime.session import Shape

_LEAST_TOKENS, _LEAST_KEYS = 16, 256


class _Slots(DynamicCache):
    """A pass writes its tokens' keys and values into the pool, and reads back those that it sees."""

    def __init__(self, pool: Tensor, writes: Tensor, keys: Tensor) -> None:
        super().__init__()
        self._pool, self._writes, self._keys = pool, writes, keys

    def update(self, key_states: Tensor, value_states: Tensor, layer_idx: int, *_: Any, **__: Any) -> Any:
        own = self._pool[layer_idx]
        own.index_copy_(2, self._writes, torch.cat([key_states, value_states]))
        return own.index_select(2, self._keys).split(1)


class StaticSession:
    """All the lanes of a pass are one row, in which a mask keeps them apart."""

    name = "torch-static"

    def __init__(self, model: CausalModel) -> None:
        self._model, self.shape = model, Shape.of(anatomy_of(model.network), model.template.max_tokens)
        self._passes: dict[tuple[int, int], tuple[list[Tensor], Callable[[], Tensor]]] = {}
        size = (self.shape.layers, 2, self.shape.key_heads, 1, self.shape.head_size)
        self._pool = torch.zeros(size, dtype=model.network.dtype, device=model.device)
        self._graphs = Graphs(model.device, "Replying")

    def reserve(self, slots: int) -> None:
        """One more slot takes what the padding writes."""
        if more := slots + 1 - self._pool.shape[3]:
            self._pool = torch.nn.functional.pad(self._pool, (0, 0, 0, more))
            # The graphs' memory goes with the last of them.
            self._passes, self._graphs = {}, Graphs(self._model.device, "Replying")

    @torch.no_grad()
    def run(self, lanes: Sequence[Lane]) -> list[Floats]:
        sees, spare = block_diag(*(lane.sees for lane in lanes)), self._pool.shape[3] - 1
        height, width = size = rounded(max(len(sees), _LEAST_TOKENS), 1), rounded(max(sees.shape[1], _LEAST_KEYS), 1)
        arrays = [
            _filled([lane.tokens for lane in lanes], height, 0),
            _filled([lane.positions for lane in lanes], height, 0),
            _filled([lane.slots[-len(lane.tokens) :] for lane in lanes], height, spare),
            _filled([lane.slots for lane in lanes], width, spare),
            np.pad(sees.astype(bool), ((0, height - len(sees)), (0, width - sees.shape[1]))),
        ]
        if size not in self._passes:
            inputs = [torch.tensor(array, device=self._model.device) for array in arrays]
            # A pass only writes its own slots, so running it several times does no harm.
            self._passes[size] = inputs, self._graphs.captured(lambda: self._forward(*inputs))
        held, replay = self._passes[size]
        for tensor, array in zip(held, arrays, strict=True):
            tensor.copy_(torch.from_numpy(array))
        starts = np.cumsum([0, *(len(lane.tokens) for lane in lanes)])
        wanted = np.concatenate([start + lane.wanted for start, lane in zip(starts, lanes, strict=False)])
        logits = replay()[wanted.tolist()].float() * self._model.template.sharpness
        return np.split(logits.log_softmax(-1).cpu().numpy(), np.cumsum([len(lane.wanted) for lane in lanes])[:-1])

    def _forward(self, tokens: Tensor, positions: Tensor, writes: Tensor, keys: Tensor, sees: Tensor) -> Tensor:
        return self._model.all_logits(tokens[None], positions[None], sees[None], _Slots(self._pool, writes, keys))[0]


def _filled(parts: Sequence[Any], size: int, filler: int) -> Any:
    values = np.concatenate(parts).astype(np.int64)
    return np.pad(values, (0, size - len(values)), constant_values=filler)

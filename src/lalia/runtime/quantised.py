"""The graph that a bot runs: whole-number products, over the lanes that `lanes.feed` lays out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from lalia.models.anatomy import Anatomy, matrix
from lalia.processors import integer_sums_overflow
from lalia.runtime.graph import Graph
from lalia.runtime.network import Network

_STEPS, _NARROW_STEPS = 127, 63
_TINY = 1e-12


class Spread:
    """The mean and the largest size of each channel of a linear layer's input."""

    def __init__(self) -> None:
        self.mean = self.peak = torch.zeros(())
        self._count = 0

    def see(self, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        rows = inputs[0].detach().flatten(0, -2)
        self._count += len(rows)
        self.mean = self.mean + (rows - self.mean).sum(0) / self._count
        self.peak = self.peak.maximum(rows.abs().amax(0))


@contextmanager
def watching(network: nn.Module) -> Iterator[dict[nn.Module, Spread]]:
    linear: list[nn.Module] = [layer for layer in network.modules() if isinstance(layer, nn.Linear | Conv1D)]
    spreads = {layer: Spread() for layer in linear}
    hooks = [layer.register_forward_pre_hook(spread.see) for layer, spread in spreads.items()]
    try:
        yield spreads
    finally:
        for hook in hooks:
            hook.remove()


class Quantised(Network):
    """Each token's input to a linear layer is rounded on a scale of its own, so no other token bears on it."""

    def __init__(self, graph: Graph, parts: Anatomy, spreads: Mapping[nn.Module, Spread], pooled: bool) -> None:
        super().__init__(graph, parts)
        self._spreads, self._pooled, self._pools = spreads, pooled, dict[str, str]()
        graph.input("tokens", [1, "tokens"])
        graph.input("positions", [1, "tokens"])
        graph.input("queries", ["lanes", parts.key_heads, "height"])
        graph.input("keys", ["lanes", parts.key_heads, "width"])
        graph.input("bias", ["lanes", 1, "height", "width"], TensorProto.FLOAT)
        graph.input("places", ["tokens", parts.heads])
        graph.input("wanted", ["wanted"])
        if pooled:
            graph.input("writes", ["writes", 1])

    def save(self, output: str) -> None:
        for name, value in self._pools.items():
            self.graph.output(f"new.{name}", value, ["rows", self.parts.head_size])
        self.graph.output("output", output, [1, "wanted", "outputs"])
        self.graph.save()

    def attend(self, layer: int, query: str, key: str, value: str) -> str:
        graph, size = self.graph, self.parts.head_size

        def seen(name: str, new: str) -> str:
            rows = graph("Reshape", new, [-1, size])
            if self._pooled:
                pool = graph.input(name, ["rows", size], TensorProto.FLOAT)
                rows = self._pools[name] = graph("ScatterND", pool, "writes", rows)
            return graph("Gather", rows, "keys")

        queries = graph("Gather", graph("Reshape", query, [-1, size]), "queries")
        scores = graph("MatMul", queries, graph("Transpose", seen(f"key.{layer}", key), perm=[0, 1, 3, 2]))
        shares = graph("Softmax", graph("Add", graph("Mul", scores, np.float32(size**-0.5)), "bias"), axis=-1)
        mixed = graph("Reshape", graph("MatMul", shares, seen(f"value.{layer}", value)), [-1, size])
        return graph("Reshape", graph("Gather", mixed, "places"), [1, -1, self.parts.heads * size])

    def embedded(self, tokens: str) -> str:
        graph, (rows, scales) = self.graph, _rounded(self.parts.tokens, _STEPS)
        return graph("Mul", graph("Cast", graph("Gather", rows, tokens), to=1), graph("Gather", scales, tokens))

    def linear(self, state: str, layers: Sequence[nn.Module]) -> str:
        graph, (weight, bias) = self.graph, matrix(layers)
        spread, zero = self._spreads[layers[0]], np.uint8(_STEPS + 1)
        # A channel's large inputs are shared out between the inputs and the weights (Xiao et al. 2023).
        balance = (_floored(spread.peak) / _floored(weight.abs().amax(0))).sqrt()
        whole, scales = _rounded(weight * balance, _NARROW_STEPS if integer_sums_overflow() else _STEPS)
        if bias is not None:  # It takes up the mean of the rounding error.
            bias = bias + weight @ spread.mean - scales[:, 0] * (whole.float() @ (spread.mean / balance))
        state = graph("Mul", state, 1 / balance)
        peak = graph("ReduceMax", graph("Abs", state), [-1])
        steps = graph("QuantizeLinear", graph("Div", state, peak), np.float32(1 / _STEPS), zero)
        state = graph("MatMulIntegerToFloat", steps, whole.T, peak, scales[:, 0] / _STEPS, zero)
        # That operator would multiply a bias of its own by each token's scale.
        return state if bias is None else graph("Add", state, bias)


def _rounded(rows: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Whole numbers, and for each row what to multiply them by."""
    scales = torch.linalg.vector_norm(rows, torch.inf, 1, keepdim=True).clamp(min=_TINY) / steps
    return (rows / scales).round_().to(torch.int8), scales


def _floored(sizes: Tensor) -> Tensor:
    return sizes.clamp(min=0.1 * float(sizes.median()) + _TINY)

"""A transformer as an ONNX graph. How it attends, and in what precision it multiplies, is left to subclasses."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from lalia.models.anatomy import Anatomy, Layer, matrix
from lalia.runtime.graph import Graph

_ACTIVATIONS: dict[str, tuple[str, dict[str, str]]] = {
    "gelu": ("Gelu", {}),
    "gelu_new": ("Gelu", {"approximate": "tanh"}),
    "gelu_pytorch_tanh": ("Gelu", {"approximate": "tanh"}),
    "relu": ("Relu", {}),
}


class Unfit(Exception):
    """A network cannot be written as a graph, for this reason."""


class Network(ABC):
    """States have the shape (batch, tokens, width)."""

    def __init__(self, graph: Graph, parts: Anatomy) -> None:
        self.graph, self.parts = graph, parts
        self._rotary = [graph.constant(table) for table in parts.rotary or ()]
        if parts.activation not in (*_ACTIVATIONS, "silu"):
            raise Unfit(f"its activation is {parts.activation}")

    @abstractmethod
    def attend(self, layer: int, query: str, key: str, value: str) -> str: ...

    def states(self, tokens: str, positions: str, wanted: str | None) -> list[str]:
        """What enters the first layer, and what leaves each. The last has only the `wanted` tokens."""
        graph, parts = self.graph, self.parts
        state = self.embedded(tokens)
        if parts.positions is not None:
            state = graph("Add", state, graph("Gather", parts.positions, positions))
        states = [self.norm(state, parts.entry_norm)]
        for number, layer in enumerate(parts.layers):
            last = number == len(parts.layers) - 1
            states.append(self._layer(number, layer, states[-1], positions, wanted if last else None))
        return states

    def logits(self, state: str, sharpness: float) -> str:
        parts = self.parts
        assert parts.output is not None
        if parts.exit_dense is not None:
            state = self._activated(self.linear(state, [parts.exit_dense]))
        return self.graph("Mul", self.linear(self.norm(state, parts.exit_norm), [parts.output]), np.float32(sharpness))

    def embedded(self, tokens: str) -> str:
        return self.graph("Gather", self.parts.tokens, tokens)

    def linear(self, state: str, layers: Sequence[nn.Module]) -> str:
        weight, bias = matrix(layers)
        state = self.graph("MatMul", state, weight.T)
        return state if bias is None else self.graph("Add", state, bias)

    def norm(self, state: str, norm: Any) -> str:
        if norm is None:
            return state
        if isinstance(norm, nn.LayerNorm):
            return self.graph("LayerNormalization", state, norm.weight, norm.bias, epsilon=norm.eps)
        return self.graph("RMSNormalization", state, norm.weight, epsilon=norm.variance_epsilon)

    def _layer(self, number: int, layer: Layer, state: str, positions: str, wanted: str | None) -> str:
        graph, after = self.graph, self.parts.entry_norm is not None
        mixed = self._attention(number, layer, state if after else self.norm(state, layer.attention_norm), positions)
        if wanted:
            state, mixed = (graph("Gather", own, wanted, axis=1) for own in (state, mixed))
        state = graph("Add", state, self.linear(mixed, [layer.out]))
        normed = self.norm(state, layer.attention_norm if after else layer.feed_norm)
        wide = self.linear(normed, layer.up)
        if len(layer.up) == 2:
            gate, wide = graph.several(2, "Split", wide, axis=-1, num_outputs=2)
            wide = graph("Mul", self._activated(gate), wide)
        else:
            wide = self._activated(wide)
        state = graph("Add", normed if after else state, self.linear(wide, [layer.down]))
        return self.norm(state, layer.feed_norm) if after else state

    def _attention(self, number: int, layer: Layer, state: str, positions: str) -> str:
        graph, parts = self.graph, self.parts
        heads = [parts.heads, parts.key_heads, parts.key_heads]
        widths = [count * parts.head_size for count in heads]
        own = graph.several(3, "Split", self.linear(state, layer.query_key_value), widths, axis=-1)
        for i, norm in enumerate(layer.head_norms):
            apart = graph("Reshape", own[i], [0, 0, heads[i], parts.head_size])
            own[i] = graph("Reshape", self.norm(apart, norm), [0, 0, widths[i]])
        for i in (0, 1) if self._rotary else ():
            own[i] = graph("RotaryEmbedding", own[i], *self._rotary, positions, num_heads=heads[i])
        return self.attend(number, *own)

    def _activated(self, state: str) -> str:
        if self.parts.activation == "silu":
            return self.graph("Mul", state, self.graph("Sigmoid", state))
        operator, attributes = _ACTIVATIONS[self.parts.activation]
        return self.graph(operator, state, **attributes)

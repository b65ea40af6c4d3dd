"""Damping the few dominant directions of each linear layer's input in its weight gradient.

The inputs of a pretrained transformer's layers lie mostly along a few directions, their mean above all.
Those fill the weight gradient, and Adam, which scales entry by entry, cannot undo it. Damping them is a
low-rank form of the input factor of K-FAC. It costs a few percent of a step, and changes neither the forward
pass nor the gradient that flows to earlier layers.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from lalia import hardware
from lalia.models.loading import vocabulary_layers

RANK = 32
POWER = 0.75
"""A direction with c times the variance of the weakest ones kept is scaled by c to the power of minus this."""
MEMORY = 0.6
REFRESH_EVERY = 10


class Directions(nn.Module):
    """Follows the leading eigenvectors of one layer's input, by one power iteration every few steps."""

    basis: Tensor
    damping: Tensor
    product: Tensor

    def __init__(self, width: int, generator: torch.Generator) -> None:
        super().__init__()
        self.register_buffer("basis", torch.randn(width, RANK, generator=generator) / width**0.5)
        self.register_buffer("damping", torch.zeros(RANK))
        self.register_buffer("product", torch.zeros(width, RANK))
        self.observing = False

    def forward(self, inputs: Tensor, gradient: Tensor) -> Tensor:
        basis = self.basis.to(inputs.dtype)
        along = inputs @ basis
        if self.observing:
            counted = gradient.abs().sum(1, keepdim=True) > 0  # Padding has no gradient.
            self.product += inputs.T @ (along * counted)
        return torch.addmm(inputs, along * self.damping.to(inputs.dtype), basis.T, alpha=-1)

    def refresh(self) -> None:
        basis, triangle = torch.linalg.qr(self.product)
        variances = triangle.diagonal().abs().clamp(min=1e-30)
        if bool(self.product.any()):
            self.basis.copy_(basis * triangle.diagonal().sign())
            floor = variances.topk(RANK // 4, largest=False).values.mean().clamp(min=1e-5 * variances.max())
            self.damping.copy_(1 - (floor / variances).clamp(max=1) ** POWER)
        self.product *= MEMORY


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, directions: Directions) -> Tensor:
        dtype = hardware.compute_dtype()
        inputs, weight = inputs.to(dtype), weight.to(dtype)
        ctx.save_for_backward(inputs, weight)
        ctx.directions = directions
        return nn.functional.linear(inputs, weight, None if bias is None else bias.to(dtype))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor | None, None]:
        inputs, weight = ctx.saved_tensors
        rows = gradient.reshape(-1, gradient.shape[-1])
        damped = ctx.directions(inputs.reshape(len(rows), -1), rows)
        to_inputs, _, to_bias, _ = ctx.needs_input_grad
        return gradient @ weight if to_inputs else None, rows.T @ damped, rows.sum(0) if to_bias else None, None


def _whitened(layer: nn.Linear | Conv1D, directions: Directions, inputs: Tensor) -> Tensor:
    weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
    return _Linear.apply(inputs, weight, layer.bias, directions)  # type: ignore[no-any-return]


class Whitening(nn.ModuleList):
    """The directions of all the layers. Its state is saved with a checkpoint."""

    def observe(self, step: int, helper: bool = False) -> None:
        """Before the backward passes of one update. A `helper`'s products start from nothing, as they are added up."""
        for layer in self._layers:
            layer.observing = step < 3 or step % REFRESH_EVERY == 0
            if helper and layer.observing:
                layer.product.zero_()

    def refresh(self) -> None:
        """After them. The directions change only now."""
        for layer in self._layers:
            if layer.observing:
                layer.refresh()

    @property
    def settled(self) -> list[Tensor]:
        return [own for layer in self._layers for own in (layer.basis, layer.damping)]

    @property
    def products(self) -> list[Tensor]:
        """What this update adds to."""
        return [layer.product for layer in self._layers if layer.observing]

    @property
    def _layers(self) -> list[Directions]:
        return [layer for layer in self if isinstance(layer, Directions)]


@contextmanager
def whitening(model: nn.Module, enabled: bool) -> Iterator[Whitening]:
    """Whiten the trainable linear layers, but not the output matrix, whose rows are embeddings."""
    heads = vocabulary_layers(model)
    generator = torch.Generator().manual_seed(0)
    state, layers = Whitening(), []
    for layer in model.modules() if enabled else ():
        if type(layer) in (nn.Linear, Conv1D) and layer not in heads:
            assert isinstance(layer, nn.Linear | Conv1D)
            width = layer.nx if isinstance(layer, Conv1D) else layer.in_features
            if layer.weight.requires_grad and width >= 4 * RANK:
                directions = Directions(width, generator).to(layer.weight.device)
                layer.forward = partial(_whitened, layer, directions)  # type: ignore[method-assign]
                state.append(directions)
                layers.append(layer)
    try:
        yield state
    finally:
        for layer in layers:
            del layer.forward

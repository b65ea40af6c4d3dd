"""Rescaling a T5 so that it loses less in int8.

A few channels of its activations are far larger than the rest, and one int8 scale must cover them all. Dividing
a channel where it is made, and multiplying the weights that read it, leaves the model's output unchanged.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

# The large channels hardly depend on the text.
_PROBES = [
    "Good morning, how can I help you today?",
    "I would like to book a table for four people at 8 o'clock.",
    "No, thanks.",
    "She said that the train to Berlin had been cancelled because of the storm.",
    "How much does this jacket cost, and do you have it in blue?",
    "We should talk about your work when you come back from your holiday.",
    "That's wonderful!",
    "Please sign here and show me your passport.",
]
_STEPS = 24

Link = tuple[nn.Parameter, list[nn.Linear]]
"""A weight whose rows make some channels, and the layers that read them."""


@torch.no_grad()
def balance(model: Any, tokenizer: Any) -> None:
    model.lm_head.weight = nn.Parameter(model.lm_head.weight.clone())
    links = list(_links(model))
    sizes: dict[nn.Module, list[Tensor]] = {readers[0]: [] for _, readers in links}
    hooks = [
        reader.register_forward_pre_hook(lambda layer, inputs: sizes[layer].append(inputs[0].flatten(0, -2)))
        for reader in sizes
    ]
    texts = [f"translate English to {name}: {text}" for text in _PROBES for name in ("German", "French")]
    model.generate(**tokenizer(texts, padding=True, return_tensors="pt"), max_new_tokens=_STEPS, num_beams=1)
    for hook in hooks:
        hook.remove()
    for maker, readers in links:
        rows = torch.cat(sizes[readers[0]])
        activations = _spread(rows / rows.norm(dim=1, keepdim=True).clamp_min(1e-9))
        scale = (activations / _spread(torch.cat([reader.weight for reader in readers]))).sqrt()
        scale /= scale.median()
        maker.div_(scale.view(-1, *[1] * (maker.ndim - 1)))
        for reader in readers:
            reader.weight.mul_(scale)


def _spread(rows: Tensor) -> Tensor:
    """The size of each column. One that was silent in the probes is not taken to be always so."""
    sizes = rows.square().mean(0).sqrt()
    return sizes.clamp_min(0.2 * sizes.mean() + 1e-12)


def _links(model: Any) -> Iterator[Link]:
    crossing = [block.layer[1].EncDecAttention for block in model.decoder.block]
    yield model.encoder.final_layer_norm.weight, [layer for own in crossing for layer in (own.k, own.v)]
    yield model.decoder.final_layer_norm.weight, [model.lm_head]
    for block in (*model.encoder.block, *model.decoder.block):
        first, *cross, last = block.layer
        yield first.layer_norm.weight, [first.SelfAttention.q, first.SelfAttention.k, first.SelfAttention.v]
        yield from ((own.layer_norm.weight, [own.EncDecAttention.q]) for own in cross)
        for attention in (first.SelfAttention, *(own.EncDecAttention for own in cross)):
            yield attention.v.weight, [attention.o]
        dense = last.DenseReluDense
        inputs = [dense.wi_0, dense.wi_1] if model.config.is_gated_act else [dense.wi]
        yield last.layer_norm.weight, inputs
        # A positive factor passes through a ReLU, and through the linear half of a gate.
        if model.config.is_gated_act or model.config.dense_act_fn == "relu":
            yield inputs[-1].weight, [dense.wo]

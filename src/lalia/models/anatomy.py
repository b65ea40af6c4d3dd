"""The parts of a transformer under the same names, whatever its family, for writing it in another form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from lalia.models.loading import first_position, longest_input


@dataclass(frozen=True)
class Layer:
    """A list of linear layers reads one input, and their outputs stand side by side."""

    attention_norm: nn.Module
    query_key_value: list[nn.Module]
    out: nn.Module
    feed_norm: nn.Module
    up: list[nn.Module]
    """Of two, the first is a gate."""
    down: nn.Module
    head_norms: list[nn.Module] = field(default_factory=list)
    """For each head's query and key."""


@dataclass(frozen=True)
class Anatomy:
    tokens: Tensor
    layers: list[Layer]
    heads: int
    key_heads: int
    head_size: int
    activation: str
    output: nn.Module | None
    positions: Tensor | None = None
    rotary: tuple[Tensor, Tensor] | None = None
    """The cosines and sines of each position."""
    entry_norm: nn.Module | None = None
    """With one, each norm follows its part of a layer. Without, it comes before it."""
    exit_dense: nn.Module | None = None
    exit_norm: nn.Module | None = None


@torch.no_grad()
def anatomy_of(network: PreTrainedModel) -> Anatomy:
    return FAMILIES[network.config.model_type](network)


def matrix(layers: Sequence[Any]) -> tuple[Tensor, Tensor | None]:
    """The weights, with a row for each output, and the bias."""
    weight = torch.cat([layer.weight.T if isinstance(layer, Conv1D) else layer.weight for layer in layers])
    return weight.detach(), None if layers[0].bias is None else torch.cat([layer.bias for layer in layers]).detach()


def _bert(network: Any) -> Anatomy:
    config, table, first = network.config, network.base_model.embeddings, first_position(network)
    layers = [
        Layer(
            own.attention.output.LayerNorm,
            [own.attention.self.query, own.attention.self.key, own.attention.self.value],
            own.attention.output.dense,
            own.output.LayerNorm,
            [own.intermediate.dense],
            own.output.dense,
        )
        for own in network.base_model.encoder.layer
    ]
    dense = norm = None
    if hasattr(network, "lm_head"):
        dense, norm = network.lm_head.dense, network.lm_head.layer_norm
    elif hasattr(network, "cls"):
        dense, norm = network.cls.predictions.transform.dense, network.cls.predictions.transform.LayerNorm
    heads = config.num_attention_heads
    return Anatomy(
        *(table.word_embeddings.weight.detach(), layers, heads, heads, config.hidden_size // heads, config.hidden_act),
        network.get_output_embeddings(),
        table.position_embeddings.weight[first:] + table.token_type_embeddings.weight[0],
        entry_norm=table.LayerNorm,
        exit_dense=dense,
        exit_norm=norm,
    )


def _gpt2(network: Any) -> Anatomy:
    config, body = network.config, network.base_model
    layers = [Layer(h.ln_1, [h.attn.c_attn], h.attn.c_proj, h.ln_2, [h.mlp.c_fc], h.mlp.c_proj) for h in body.h]
    heads, activation = config.n_head, config.activation_function
    return Anatomy(
        *(body.wte.weight.detach(), layers, heads, heads, config.n_embd // heads, activation),
        network.get_output_embeddings(),
        body.wpe.weight.detach(),
        exit_norm=body.ln_f,
    )


def _xglm(network: Any) -> Anatomy:
    config, body = network.config, network.base_model
    layers = [
        Layer(
            own.self_attn_layer_norm,
            [own.self_attn.q_proj, own.self_attn.k_proj, own.self_attn.v_proj],
            own.self_attn.out_proj,
            own.final_layer_norm,
            [own.fc1],
            own.fc2,
        )
        for own in body.layers
    ]
    heads, tokens = config.attention_heads, body.embed_tokens.weight * body.embed_tokens.embed_scale
    return Anatomy(
        *(tokens, layers, heads, heads, config.d_model // heads, config.activation_function),
        network.get_output_embeddings(),
        body.embed_positions(torch.arange(longest_input(network))[None])[0],
        exit_norm=body.layer_norm,
    )


def _llama(network: Any) -> Anatomy:
    config, body = network.config, network.base_model
    layers = [
        Layer(
            own.input_layernorm,
            [own.self_attn.q_proj, own.self_attn.k_proj, own.self_attn.v_proj],
            own.self_attn.o_proj,
            own.post_attention_layernorm,
            [own.mlp.gate_proj, own.mlp.up_proj],
            own.mlp.down_proj,
            [own.self_attn.q_norm, own.self_attn.k_norm] if hasattr(own.self_attn, "q_norm") else [],
        )
        for own in body.layers
    ]
    size, tokens = body.layers[0].self_attn.head_dim, body.embed_tokens.weight.detach()
    cosines, sines = body.rotary_emb(tokens, torch.arange(longest_input(network))[None])
    return Anatomy(
        *(tokens, layers, config.num_attention_heads, config.num_key_value_heads, size, config.hidden_act),
        network.get_output_embeddings(),
        rotary=(cosines[0, :, : size // 2], sines[0, :, : size // 2]),
        exit_norm=body.norm,
    )


FAMILIES: dict[str, Callable[[Any], Anatomy]] = {
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "camembert"), _bert),
    **dict.fromkeys(("llama", "mistral", "qwen2", "qwen3"), _llama),
    "gpt2": _gpt2,
    "xglm": _xglm,
}

"""BERT2BERT: an encoder-decoder made of two copies of one encoder, joined by new cross-attention."""

from pathlib import Path

import torch
from torch import nn
from transformers import AutoModel, AutoModelForCausalLM, EncoderDecoderModel, PreTrainedModel

from lalia import hardware
from lalia.models.loading import load_config, load_network

NEW_LAYERS = "crossattention"
"""In the names of the weights that no checkpoint has."""


def paired(folder: Path, dropout: bool) -> PreTrainedModel:
    encoder = load_network(AutoModel, folder, torch.float32, load_config(folder, dropout))
    encoder.pooler = None  # type: ignore[assignment]
    config = load_config(folder, dropout)
    config.is_decoder = config.add_cross_attention = True
    with hardware.seeded(0):
        decoder = load_network(AutoModelForCausalLM, folder, torch.float32, config, new=NEW_LAYERS)
    layers = [layer for layer in decoder.modules() if hasattr(layer, NEW_LAYERS)]
    if not layers:
        raise ValueError(f"{config.model_type} cannot take cross-attention")
    for layer in layers:
        _start_silent(layer)
    return EncoderDecoderModel(encoder=encoder, decoder=decoder)


@torch.no_grad()
def _start_silent(layer: nn.Module) -> None:
    """Make the new block change nothing at first, so that the decoder starts as the pretrained model.

    The block normalises its output once more, which would wipe out the trained scale and shift before it. These move
    behind it.
    """
    own, new = (getattr(getattr(layer, name, None), "output", None) for name in ("attention", NEW_LAYERS))
    if own is None or new is None:
        return
    nn.init.zeros_(new.dense.weight)
    if hasattr(own, "LayerNorm"):
        new.LayerNorm.load_state_dict(own.LayerNorm.state_dict())
        own.LayerNorm.reset_parameters()

"""Loading checkpoints with transformers, around the defaults that go wrong in silence."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import torch
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoTokenizer,
    EncoderDecoderModel,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerFast,
)
from transformers.activations import NewGELUActivation
from transformers.utils import logging

from lalia import hardware
from lalia.errors import LaliaError
from lalia.models.hub import REMEDY, Checkpoint

_DROPOUTS = ("dropout", "dropout_prob", "dropout_rate", "pdrop", "layerdrop")
_MAX_TOKENS = 1024


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back transformers' progress bars and load reports. What matters in them is checked here."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def opening(checkpoint: Checkpoint, remedy: str = REMEDY) -> Iterator[None]:
    try:
        with quiet():
            yield
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise LaliaError(f"Cannot use the model {checkpoint.name!r}: {cause}. {remedy}") from error


def load_tokenizer(folder: Path) -> PreTrainedTokenizerFast:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    if not isinstance(tokenizer, PreTrainedTokenizerFast) or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("it has no tokenizer that the tokenizers library can read")
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.backend_tokenizer.no_truncation()
    return tokenizer


def load_config(folder: Path, dropout: bool = False) -> PreTrainedConfig:
    """Dropout is off unless it is asked for: it costs more time than it gains in a few passes over the data."""
    config: PreTrainedConfig = AutoConfig.from_pretrained(folder)
    parts = [config, *(value for value in vars(config).values() if isinstance(value, PreTrainedConfig))]
    for part in () if dropout else parts:
        for name, value in part.to_dict().items():
            if name.endswith(_DROPOUTS) and isinstance(value, float):
                setattr(part, name, 0.0)
    return config


def load_network(
    auto_class: Any, folder: Path, dtype: torch.dtype, config: PreTrainedConfig | None, new: str = "pooler"
) -> PreTrainedModel:
    """Load in `dtype`, not in the file's type. Only weights with `new` in their name may be left random."""
    # The CPU's fused attention is several times slower than plain products at the lengths of dialogues.
    attention = "eager" if hardware.device().type == "cpu" else None
    with quiet():
        network, found = auto_class.from_pretrained(
            folder, config=config, dtype=dtype, attn_implementation=attention, output_loading_info=True
        )
    if missing := sorted(name for name in found["missing_keys"] if new not in name):
        raise ValueError(f"its file lacks {len(missing)} of the weights that are needed, such as {missing[0]}")
    hardware.reuse_memory()
    return cast(PreTrainedModel, network)


def fused(activation: torch.nn.Module) -> torch.nn.Module:
    """GPT-2's and mT5's GELU is written as eight operations, each of which keeps its result for the backward pass."""
    return torch.nn.GELU("tanh") if isinstance(activation, NewGELUActivation) else activation


def vocabulary_layers(model: torch.nn.Module) -> set[torch.nn.Module]:
    """The input embeddings and output matrices of the transformers networks in `model`."""
    networks = [module for module in model.modules() if isinstance(module, PreTrainedModel)]
    return {layer for n in networks for layer in (n.get_input_embeddings(), n.get_output_embeddings()) if layer}


def first_position(network: PreTrainedModel) -> int:
    """The RoBERTa family numbers positions from after its padding id."""
    positions = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(positions, "padding_idx", None)
    return 0 if padding is None else int(padding) + 1


def longest_input(network: PreTrainedModel) -> int:
    """From the model, as many tokenizers state no limit."""
    if isinstance(network, EncoderDecoderModel):
        return min(longest_input(network.encoder), longest_input(network.decoder))
    positions = getattr(network.config.get_text_config(), "max_position_embeddings", None) or _MAX_TOKENS
    return min(int(positions) - first_position(network), _MAX_TOKENS)

"""Training a small part of a model: low-rank adapters, or a soft prompt."""

import random
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import nn

from lalia import hardware
from lalia.models.loading import quiet, vocabulary_layers
from lalia.models.pairing import NEW_LAYERS
from lalia.models.replying import ReplyModel
from lalia.models.template import Ids
from lalia.models.tokenizer import TextTokenizer
from lalia.vocabulary.rows import move_rows


@contextmanager
def lora(model: ReplyModel, rank: int, new_rows: Sequence[int], seed: int) -> Iterator[None]:
    """Inside, the adapters learn, and whatever was never trained: new rows and new cross-attention. Then they merge."""
    from peft import LoraConfig, get_peft_model
    from transformers.pytorch_utils import Conv1D

    network, heads = model.network, vocabulary_layers(model)
    linear = {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear | Conv1D) and layer not in heads and NEW_LAYERS not in name
    }
    transposed = any(isinstance(layer, Conv1D) for layer in linear.values())
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=list(linear), fan_in_fan_out=transposed)
    with hardware.seeded(seed), quiet():
        adapted = get_peft_model(network, config)
    with _only(model, new_rows, ("lora_", NEW_LAYERS)):
        yield
    with warnings.catch_warnings(action="ignore"):  # It finds that mT5's matrices are not tied, which they never were.
        adapted.merge_and_unload()
    model.requires_grad_(True)


@contextmanager
def soft_prompt(model: ReplyModel, length: int, seed: int) -> Iterator[None]:
    """Open every prompt with `length` new control tokens. Inside, only their rows learn.

    As rows of the vocabulary they need nothing more to be saved or served.
    """
    size, template = len(model.tokenizer), model.template
    length = min(length, (template.max_tokens - template.reply_tokens) // 4)
    model.tokenizer.backend.add_special_tokens([f"<soft_{i}>" for i in range(length)])
    model.tokenizer = TextTokenizer(model.tokenizer.backend)
    soft = list(range(size, size + length))
    move_rows(model.network, [[i] for i in (*range(size), *random.Random(seed).choices(range(size), k=length))])

    def opened(ids: Ids) -> Ids:
        """The first token stays first: pretrained attention leans on it."""
        return ids[:1] + soft + ids[1:]

    system = replace(template.system, open=opened(template.system.open))
    model.template = replace(template, start=opened(template.start), system=system)
    with _only(model, soft, ()):
        yield


@contextmanager
def _only(model: ReplyModel, rows: Sequence[int], names: Sequence[str]) -> Iterator[None]:
    """Freeze all but these rows, and the weights that have one of these in their name. Tied matrices stay one."""
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(any(part in name for part in names))
    mask = torch.zeros(len(model.tokenizer), 1)
    mask[list(rows)] = 1
    matrices = {layer.get_parameter("weight") for layer in vocabulary_layers(model)} if rows else set()
    # Adam leaves a row alone for as long as its gradient is zero.
    hooks = [matrix.requires_grad_().register_hook(lambda own: own * mask.to(own.device)) for matrix in matrices]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
        model.requires_grad_(True)

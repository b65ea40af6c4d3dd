"""Copying a pretrained cross-encoder into a bot, as an encoder and its head."""

from pathlib import Path

import torch
from torch import nn
from transformers import AutoModelForSequenceClassification

from lalia.models.encoder import SentenceEncoder
from lalia.models.hub import Checkpoint
from lalia.models.loading import load_network, load_tokenizer, longest_input, opening
from lalia.models.pairs import CrossEncoder, Layout
from lalia.models.template import Marks
from lalia.models.tokenizer import TextTokenizer
from lalia.vocabulary.pieces import Pieces

_FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert")
_QUESTION_TOKENS, _TEXT_TOKENS = 72, 128


def save_reader(checkpoint: Checkpoint, folder: Path) -> None:
    with opening(checkpoint, "Give --reader a BERT-like cross-encoder with one output."):
        base = load_tokenizer(checkpoint.folder)
        network = load_network(AutoModelForSequenceClassification, checkpoint.folder, torch.bfloat16, None)
        if network.config.model_type not in _FAMILIES or network.config.num_labels != 1:
            raise ValueError("it does not give one score for a pair of texts")
    heads = filter(None, (getattr(network.base_model, "pooler", None), network.get_submodule("classifier")))
    layers = [layer for head in heads for layer in head.modules() if isinstance(layer, nn.Linear)]
    first, last, half = [base.cls_token_id], [base.sep_token_id], longest_input(network) // 2
    middle = last * (base.num_special_tokens_to_add(pair=True) - 2)
    tokenizer = TextTokenizer(Pieces.of(base.backend_tokenizer).tokenizer())
    SentenceEncoder(network.base_model, tokenizer, Marks(first, last)).save(folder)  # type: ignore[arg-type]
    CrossEncoder.save_head(
        [(own.weight.detach().float().numpy(), own.bias.detach().float().numpy()) for own in layers], folder
    )
    Layout(first, [], middle, last, min(_QUESTION_TOKENS, half), min(_TEXT_TOKENS, half)).save(folder)

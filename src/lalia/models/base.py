"""From a base checkpoint to a model that is fitted to the training dialogues and ready to train."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
    PreTrainedConfig,
    PreTrainedModel,
)

from lalia.console import note
from lalia.dialogue import Dialogue
from lalia.files import read_json
from lalia.models.causal import CausalModel
from lalia.models.chat_format import hard_prompt, template_for
from lalia.models.filling import FillingModel
from lalia.models.hub import Checkpoint
from lalia.models.loading import load_config, load_network, load_tokenizer, longest_input, opening, vocabulary_layers
from lalia.models.pairing import paired
from lalia.models.replying import ReplyModel
from lalia.models.seq2seq import Seq2SeqModel
from lalia.models.template import Marks, Template
from lalia.models.tokenizer import TextTokenizer
from lalia.models.turnwise import TurnwiseModel
from lalia.vocabulary.fit import Savings, fit
from lalia.vocabulary.rows import move_rows

OUTPUT_SHARE = 0.1
"""A trimmed output matrix may cost this share of the layers below it."""
MIN_VOCABULARY = 2_000
MIN_REPLY_TOKENS = 64


def prepare(
    checkpoint: Checkpoint,
    dialogues: Sequence[Dialogue],
    vocabulary: str = "auto",
    training_tokens: Callable[[int], float] = lambda parameters: float("inf"),
    *,
    borrowed: Callable[[int], Sequence[str]] = lambda parameters: (),
    prompts: bool = False,
    blanks: bool = False,
    turnwise: bool = False,
    dropout: bool = False,
) -> tuple[ReplyModel, Savings]:
    """`training_tokens` tells how many tokens the budget allows a model that runs each through so many parameters.

    `borrowed` gives the other text that such a model will train on, whose common pieces are kept too. So, with
    `prompts`, are those of `hard_prompt`. With `blanks`, an encoder becomes a `FillingModel`, and
    with `turnwise` a BERT2BERT becomes a `TurnwiseModel`.
    """
    two_people = any(not dialogue.has_assistant for dialogue in dialogues)
    with opening(checkpoint):
        network = _network(checkpoint, dropout)
        base = load_tokenizer(checkpoint.folder)
        template = template_for(base, two_people)
        if blanks and _is_encoder(network.config):
            template = replace(template, blank=base.mask_token_id)
        if turnwise and checkpoint.paired:
            template = replace(template, turnwise=True, assistant=Marks([], template.assistant.close))
        if len(base) > len(network.get_input_embeddings().weight):  # type: ignore[arg-type]
            raise ValueError("its tokenizer has more tokens than its weights have rows")
    stated = getattr(network.config.get_text_config(), "eos_token_id", None)
    if isinstance(stated, int) and base.eos_token_id not in (None, stated) and not base.chat_template:
        note(
            f"{checkpoint.name} names {stated} as its end token, but its tokenizer has {base.eos_token_id}. Using that."
        )
    start = getattr(network.config, "decoder_start_token_id", None)
    start = (template.start or [template.end])[0] if start is None else start
    cost = _cost(network, template)
    forms = [template, hard_prompt(template, TextTokenizer(base.backend_tokenizer))] if prompts else [template]
    fitted = fit(
        base.backend_tokenizer,
        [message.content for dialogue in dialogues for message in dialogue.messages],
        size=max(
            int(OUTPUT_SHARE * _decoding_size(network) / network.get_output_embeddings().in_features), MIN_VOCABULARY
        ),
        training_tokens=training_tokens(cost),
        keep={start, *(i for form in forms for i in form.ids)},
        borrowed=borrowed(cost),
        mode=vocabulary,
    )
    move_rows(network, fitted.rows)
    tokenizer = TextTokenizer(fitted.tokenizer)
    template = _sized(template.renumbered(fitted.new_ids), longest_input(network), tokenizer, dialogues)
    pad = None if base.pad_token_id is None else fitted.new_ids[base.pad_token_id]
    _rewrite_special_ids(network, template, pad, fitted.new_ids[start])
    model = _kind(network.config.is_encoder_decoder, vars(template))(network, tokenizer, template).eval()
    with opening(checkpoint):
        _check_causal(model)
    return model, fitted.savings


def load(folder: Path, dtype: torch.dtype = torch.float32) -> ReplyModel:
    """Open what `ReplyModel.save` wrote, on the CPU."""
    config, template = (read_json(folder / name) for name in ("config.json", "template.json"))
    return _kind(config.get("is_encoder_decoder", False), template).load(folder, dtype)


def cost_of(model: ReplyModel) -> int:
    """How many parameters each token of training runs through."""
    return _cost(model.network, model.template)


def _cost(network: PreTrainedModel, template: Template) -> int:
    if network.config.is_encoder_decoder:
        return _layer_size(network) // 2
    return _layer_size(network) * (1 if template.blank is None else 2)


def _layer_size(network: torch.nn.Module) -> int:
    """How many parameters there are apart from the vocabulary's."""
    rows = {parameter for layer in vocabulary_layers(network) for parameter in layer.parameters()}
    return sum(parameter.numel() for parameter in network.parameters() if parameter not in rows)


def _kind(is_encoder_decoder: bool, template: Mapping[str, object]) -> type[ReplyModel]:
    if is_encoder_decoder:
        return TurnwiseModel if template.get("turnwise") else Seq2SeqModel
    return CausalModel if template.get("blank") is None else FillingModel


def _is_encoder(config: PreTrainedConfig) -> bool:
    return type(config) in MODEL_FOR_MASKED_LM_MAPPING and not config.is_encoder_decoder


def _decoding_size(network: PreTrainedModel) -> int:
    return _layer_size(network.get_decoder() if network.config.is_encoder_decoder else network)


def _network(checkpoint: Checkpoint, dropout: bool) -> PreTrainedModel:
    """An encoder is made causal, and keeps its trained output head. Trainable weights are always fp32."""
    config = load_config(checkpoint.folder, dropout)
    if config.is_encoder_decoder and not checkpoint.paired and type(config) in MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING:
        return load_network(Seq2SeqModel.auto_class, checkpoint.folder, torch.float32, config)
    if checkpoint.paired and not _is_encoder(config):
        raise ValueError(f"bert2bert needs a BERT-like encoder, which {config.model_type} is not")
    if config.is_encoder_decoder or type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        raise ValueError(f"{config.model_type} neither writes text nor is an encoder that can be made to")
    if checkpoint.paired:
        return paired(checkpoint.folder, dropout)
    if _is_encoder(config):
        config.is_decoder = True
    return load_network(CausalModel.auto_class, checkpoint.folder, torch.float32, config)


def _sized(template: Template, limit: int, tokenizer: TextTokenizer, dialogues: Sequence[Dialogue]) -> Template:
    """Leave room for a reply somewhat longer than nearly all of those in training."""
    replies = [reply for dialogue in dialogues[:: max(len(dialogues) // 500, 1)] for reply in dialogue.replies]
    long = np.quantile([len(ids) for ids in tokenizer.encode(replies)], 0.99)
    reply_tokens = min(max(int(1.25 * long), MIN_REPLY_TOKENS), limit // 2)
    return replace(template, max_tokens=limit, reply_tokens=reply_tokens)


def _rewrite_special_ids(network: PreTrainedModel, template: Template, pad: int | None, start: int) -> None:
    for part in network.modules():
        if isinstance(part, PreTrainedModel):
            config = part.config if part.config.is_encoder_decoder else part.config.get_text_config()
            config.eos_token_id, config.pad_token_id = template.end, pad
            config.bos_token_id = template.start[0] if template.start else None
    if network.config.is_encoder_decoder:
        network.config.decoder_start_token_id = start


@torch.no_grad()
def _check_causal(model: ReplyModel) -> None:
    """A model that sees later tokens would train to a perfect loss and write nonsense."""
    last = len(model.tokenizer) - 1
    ids = torch.tensor([[last, last - 1, last - 2], [last, last - 1, model.template.end]])
    inputs = (
        {"input_ids": ids[:, :2], "decoder_input_ids": ids} if isinstance(model, Seq2SeqModel) else {"input_ids": ids}
    )
    logits = model.network(**inputs, use_cache=False).logits[:, :2]
    if not torch.allclose(logits[0], logits[1], atol=1e-3, rtol=1e-4):
        raise ValueError("it cannot be made to read from left to right only")

"""From a base checkpoint to a causal model that is fitted to the training dialogues and ready to train."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING, AutoModelForCausalLM, PreTrainedModel

from lalia.console import note
from lalia.dialogue import Dialogue
from lalia.models.causal import CausalModel
from lalia.models.chat_format import template_for
from lalia.models.hub import Checkpoint
from lalia.models.loading import load_config, load_network, load_tokenizer, longest_input, opening, vocabulary_layers
from lalia.models.template import Template
from lalia.models.tokenizer import TextTokenizer
from lalia.vocabulary.fit import Fitted, Savings, fit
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
) -> tuple[CausalModel, Savings]:
    """`training_tokens` tells how many tokens the budget allows a model with so many parameters in its layers."""
    two_people = any(not dialogue.has_assistant for dialogue in dialogues)
    with opening(checkpoint):
        network = _causal_network(checkpoint)
        base = load_tokenizer(checkpoint.folder)
        template = template_for(base, two_people)
        if len(base) > len(network.get_input_embeddings().weight):  # type: ignore[arg-type]
            raise ValueError("its tokenizer has more tokens than its weights have rows")
    stated = getattr(network.config.get_text_config(), "eos_token_id", None)
    if isinstance(stated, int) and base.eos_token_id not in (None, stated) and not base.chat_template:
        note(
            f"{checkpoint.name} names {stated} as its end token, but its tokenizer has {base.eos_token_id}. Using that."
        )
    rows = {parameter for layer in vocabulary_layers(network) for parameter in layer.parameters()}
    layers = sum(parameter.numel() for parameter in network.parameters() if parameter not in rows)
    fitted = fit(
        base.backend_tokenizer,
        [message.content for dialogue in dialogues for message in dialogue.messages],
        size=max(int(OUTPUT_SHARE * layers / network.get_output_embeddings().in_features), MIN_VOCABULARY),
        training_tokens=training_tokens(layers),
        keep=template.ids,
        mode=vocabulary,
    )
    move_rows(network, fitted.rows)
    tokenizer = TextTokenizer(fitted.tokenizer)
    template = _sized(template.renumbered(fitted.new_ids), longest_input(network), tokenizer, dialogues)
    _rewrite_special_ids(network, template, fitted, base.pad_token_id)
    model = CausalModel(network, tokenizer, template)
    with opening(checkpoint):
        _check_causal(model)
    return model, fitted.savings


def _causal_network(checkpoint: Checkpoint) -> PreTrainedModel:
    """An encoder is made causal, and keeps its trained output head. Trainable weights are always fp32."""
    config = load_config(checkpoint.folder)
    if config.is_encoder_decoder or type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        raise ValueError(f"{config.model_type} is neither a causal language model nor an encoder that can become one")
    if type(config) in MODEL_FOR_MASKED_LM_MAPPING:
        config.is_decoder = True
    return load_network(AutoModelForCausalLM, checkpoint.folder, torch.float32, config)


def _sized(template: Template, limit: int, tokenizer: TextTokenizer, dialogues: Sequence[Dialogue]) -> Template:
    """Leave room for a reply somewhat longer than nearly all of those in training."""
    replies = [reply for dialogue in dialogues[:: max(len(dialogues) // 500, 1)] for reply in dialogue.replies]
    long = np.quantile([len(ids) for ids in tokenizer.encode(replies)], 0.99)
    reply_tokens = min(max(int(1.25 * long), MIN_REPLY_TOKENS), limit // 2)
    return replace(template, max_tokens=limit, reply_tokens=reply_tokens)


def _rewrite_special_ids(network: PreTrainedModel, template: Template, fitted: Fitted, pad: int | None) -> None:
    config = network.config.get_text_config()
    config.eos_token_id = template.end
    config.bos_token_id = template.start[0] if template.start else None
    config.pad_token_id = None if pad is None else fitted.new_ids[pad]


@torch.no_grad()
def _check_causal(model: CausalModel) -> None:
    """A model that sees later tokens would train to a perfect loss and write nonsense."""
    last = len(model.tokenizer) - 1
    ids = torch.tensor([[last, last - 1, last - 2], [last, last - 1, model.template.end]])
    logits = model.network(input_ids=ids, use_cache=False).logits[:, :2]
    if not torch.allclose(logits[0], logits[1], atol=1e-3, rtol=1e-4):
        raise ValueError("it cannot be made to read from left to right only")

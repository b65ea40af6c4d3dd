"""A RoBERTa that was made causal, as a BERT.

RoBERTa's first position is not 0, but `generate` in transformers counts from 0, and so garbles its replies.
"""

import torch
from transformers import BertConfig, BertLMHeadModel, PreTrainedModel

from lalia.models.loading import first_position

_NAMES = {
    "roberta.": "bert.",
    "lm_head.dense": "cls.predictions.transform.dense",
    "lm_head.layer_norm": "cls.predictions.transform.LayerNorm",
    "lm_head": "cls.predictions",
}
_POSITIONS = "bert.embeddings.position_embeddings.weight"


@torch.no_grad()
def as_bert(network: PreTrainedModel) -> BertLMHeadModel:
    weights = {}
    for name, weight in network.state_dict().items():
        old = next(old for old in _NAMES if name.startswith(old))
        weights[name.replace(old, _NAMES[old], 1)] = weight
    weights[_POSITIONS] = weights[_POSITIONS][first_position(network) :]
    shape = {name: value for name, value in network.config.to_dict().items() if name != "model_type"}
    shape["max_position_embeddings"] = len(weights[_POSITIONS])
    bert = BertLMHeadModel(BertConfig(**shape))
    bert.load_state_dict(weights)
    return bert

"""A blank-filling encoder as an XLM, the one class in transformers whose `generate` adds a mask at each step."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import XLMConfig, XLMWithLMHeadModel

from lalia.models.anatomy import FAMILIES, anatomy_of
from lalia.models.replying import ReplyModel
from lalia.runtime.network import Unfit


@torch.no_grad()
def as_xlm(model: ReplyModel) -> XLMWithLMHeadModel:
    """XLM has no dense layer in its head, so one more transformer layer, which does not attend, stands in for it."""
    config = model.network.config
    if config.model_type not in FAMILIES or config.hidden_act != "gelu":
        raise Unfit("transformers has no class that fills in blanks as it does. Build it with --no-blanks")
    parts: Any = anatomy_of(model.network)
    width = config.hidden_size
    xlm = XLMWithLMHeadModel(
        XLMConfig(
            vocab_size=len(parts.tokens),
            emb_dim=width,
            n_layers=len(parts.layers) + 1,
            n_heads=parts.heads,
            dropout=0.0,
            attention_dropout=0.0,
            causal=True,
            layer_norm_eps=config.layer_norm_eps,
            max_position_embeddings=len(parts.positions),
            mask_token_id=model.template.blank,
            bos_token_id=config.bos_token_id,
            eos_token_id=model.template.end,
            pad_token_id=config.pad_token_id,
            tie_word_embeddings=False,
        )
    )
    for parameter in xlm.parameters():
        parameter.zero_()
    body: Any = xlm.transformer
    _fill(body.embeddings, parts.tokens)
    _fill(body.position_embeddings, parts.positions)
    pairs = [(body.layer_norm_emb, parts.entry_norm), (xlm.pred_layer.proj, parts.output)]
    for i, layer in enumerate(parts.layers):
        attention, feed = body.attentions[i], body.ffns[i]
        pairs += zip((attention.q_lin, attention.k_lin, attention.v_lin), layer.query_key_value, strict=True)
        pairs += [(attention.out_lin, layer.out), (body.layer_norm1[i], layer.attention_norm)]
        pairs += [(feed.lin1, layer.up[0]), (feed.lin2, layer.down), (body.layer_norm2[i], layer.feed_norm)]
    for new, old in [*pairs, (body.layer_norm2[-1], parts.exit_norm)]:
        _fill(new, old.weight, old.bias)

    # The last real norm hands its scale on to the dense layer, and the extra layer's first norm then changes nothing.
    # As gelu(x) - gelu(-x) = x, two more blocks of its feed-forward part cancel the residual connection.
    norm, dense, same = parts.layers[-1].feed_norm, parts.exit_dense, torch.eye(width)
    for plain in (body.layer_norm2[-2], body.layer_norm1[-1]):
        _fill(plain, torch.ones(width), torch.zeros(width))
    _fill(body.ffns[-1].lin1, torch.cat([dense.weight * norm.weight, same, -same]), dense(norm.bias))
    _fill(body.ffns[-1].lin2, torch.cat([same, -same, same], 1))
    xlm.eval()
    return xlm


def _fill(layer: nn.Module, weight: Tensor, bias: Tensor | None = None) -> None:
    """From the first row and column on. The rest stays zero."""
    for name, values in {"weight": weight, "bias": bias}.items():
        if values is not None:
            room = layer.get_parameter(name)[tuple(map(slice, values.shape))]
            if room.shape != values.shape:
                raise Unfit("its feed-forward layers are wider than an XLM's. Build it with --no-blanks")
            room.copy_(values)

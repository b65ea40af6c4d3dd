"""Decoding during training, for the objectives that learn from round trips."""

import random
from collections.abc import Sequence

import torch

from lalia.models.template import Ids
from lalia.models.writer import Writer

_SPARE_ROWS = 0.25
"""Rows that have ended are dropped once they are this share of the batch, as dropping copies the cache."""


@torch.no_grad()
def written(model: Writer, prompts: Sequence[Ids], limit: int, top: int = 1) -> list[Ids]:
    """In one batch, on a cache. Each text has at least one token, and no control token.

    Each token is drawn from the `top` likeliest, by a chance that depends on its prompt alone and not on the batch.
    """
    end, size = model.template.end, len(model.tokenizer)
    banned = torch.tensor([i for i in model.tokenizer.control_ids if i != end], dtype=torch.long, device=model.device)
    texts: list[Ids] = [[] for _ in prompts]
    rows: list[int | None] = list(range(len(prompts)))
    chances = [random.Random(str(prompt)) for prompt in prompts]
    logits, prefix = model.read(prompts)
    logits[:, end] = -torch.inf
    for step in range(1, limit + 1):
        values, tokens = logits[:, :size].index_fill(1, banned, -torch.inf).topk(min(top, size))
        drawn = values.new_tensor([0 if row is None else chances[row].random() for row in rows])[:, None]
        tokens = tokens.gather(1, (values.softmax(-1).cumsum(-1)[:, :-1] < drawn).sum(1, keepdim=True))[:, 0]
        for place, (row, token) in enumerate(zip(rows, tokens.tolist(), strict=True)):
            if token == end:
                rows[place] = None
            elif row is not None:
                texts[row].append(token)
        going = [place for place, row in enumerate(rows) if row is not None]
        if not going or step == limit:
            break
        if len(going) <= (1 - _SPARE_ROWS) * len(rows):
            kept = torch.tensor(going, device=model.device)
            rows, tokens, prefix = [rows[place] for place in going], tokens[kept], prefix.take(kept)
        logits, prefix = model.step(prefix, tokens)
    return texts

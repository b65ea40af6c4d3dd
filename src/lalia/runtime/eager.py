"""A generator in PyTorch, for a GPU, for any family, and during training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lalia.arrays import Floats
from lalia.batching import by_length
from lalia.models.template import Ids, Window
from lalia.models.writer import Prefix, Writer
from lalia.runtime.interface import Move, Next, Runtime

# Tokens in one forward pass, and in the key-value cache at once.
_PASS_TOKENS = 1_024
_CACHED_TOKENS = 8_192
# Fewer for candidates, whose lengths differ so much that a larger batch is mostly padding.
_CANDIDATE_TOKENS = 384


@dataclass(frozen=True)
class _Rows:
    """Where a prompt's replies begin in the prefix of the prompts that were read with it."""

    prefix: Prefix
    first: int


class Eager(Runtime):
    name = "torch"
    model: Writer

    def __init__(self, model: Writer) -> None:
        self.model = model
        if model.device.type != "cpu":
            self.dialogues_at_once = 64

    @torch.no_grad()
    def read(self, prompts: Sequence[Ids]) -> list[Next]:
        found: dict[int, Next] = {}
        for batch in by_length([len(prompt) for prompt in prompts], _CACHED_TOKENS):
            logits, prefix = self.model.read([prompts[i] for i in batch])
            found.update(zip(batch, _shared_out(logits, prefix, [1] * len(batch)), strict=True))
        return [found[i] for i in range(len(prompts))]

    @torch.no_grad()
    def step(self, moves: Sequence[Move]) -> list[Next]:
        batches: dict[int, list[int]] = {}
        for i, move in enumerate(moves):
            batches.setdefault(id(move.state.prefix), []).append(i)
        found: dict[int, Next] = {}
        for batch in batches.values():
            own = [moves[i] for i in batch]
            rows = [move.state.first + row for move in own for row in move.rows]
            logits, prefix = self._advance(own[0].state.prefix, rows, [token for move in own for token in move.tokens])
            found.update(zip(batch, _shared_out(logits, prefix, [len(move.rows) for move in own]), strict=True))
        return [found[i] for i in range(len(moves))]

    @torch.no_grad()
    def score(self, pairs: Sequence[tuple[Ids, Ids]]) -> list[float]:
        model, asked, totals = self.model, dict[tuple[int, ...], list[int]](), [0.0] * len(pairs)
        for i, (prompt, _) in enumerate(pairs):
            asked.setdefault(tuple(prompt), []).append(i)
        prompts = list(asked)
        for group in by_length([len(prompt) for prompt in prompts], _PASS_TOKENS):
            first, prefix = model.read([list(prompts[i]) for i in group])
            first = first.log_softmax(-1).cpu()
            own = [(row, i) for row, place in enumerate(group) for i in asked[prompts[place]]]
            cached = prefix.mask.shape[1] * _CANDIDATE_TOKENS // _CACHED_TOKENS
            for batch in by_length([len(pairs[i][1]) + cached for _, i in own], _CANDIDATE_TOKENS):
                rows, ids = [own[i][0] for i in batch], [pairs[own[i][1]][1] for i in batch]
                found = first[rows, [row[0] for row in ids]]
                if max(map(len, ids)) > 1:
                    found -= model.losses_after(prefix.copy().take(torch.tensor(rows, device=model.device)), ids).cpu()
                for i, total in zip(batch, found.tolist(), strict=True):
                    totals[own[i][1]] = total
        return totals

    @torch.no_grad()
    def losses(self, windows: Sequence[Window]) -> list[float]:
        found: dict[int, float] = {}
        for batch in by_length([len(window) for window in windows], _PASS_TOKENS):
            found.update(zip(batch, self.model.forward([windows[i] for i in batch]).tolist(), strict=True))
        return [found[i] for i in range(len(windows))]

    @torch.no_grad()
    def predictions(self, window: Window) -> Floats:
        return self.model.predict([window]).log_softmax(-1).cpu().numpy()

    def _advance(self, prefix: Prefix, rows: list[int], tokens: Ids) -> tuple[Tensor, Prefix]:
        device = self.model.device
        if rows != list(range(len(prefix.mask))):
            prefix = prefix.take(torch.tensor(rows, device=device))
        return self.model.step(prefix, torch.tensor(tokens, device=device))


def _shared_out(logits: Tensor, prefix: Prefix, counts: Sequence[int]) -> list[Next]:
    chances, starts = logits.log_softmax(-1).cpu().numpy(), np.cumsum([0, *counts]).tolist()
    return [Next(chances[start : start + n], _Rows(prefix, start)) for start, n in zip(starts, counts, strict=False)]

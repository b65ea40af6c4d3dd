"""Greedy, sampled and beam decoding, in batches, with a key-value cache."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lalia.bot.settings import Decoding
from lalia.models.replying import ReplyModel
from lalia.models.template import Ids
from lalia.vocabulary.pieces import SENTINEL


@dataclass(frozen=True)
class Decoded:
    ids: Ids
    ended: bool
    """False if it was cut off at the limit."""


class Decoder:
    def __init__(self, model: ReplyModel, settings: Decoding, tokens_a_word: float = 1.0) -> None:
        self._model, self._settings = model, settings
        self._end = model.template.end
        self._banned = [i for i in model.tokenizer.control_ids if i != self._end]
        self._sentinels = [i for i in self._banned if SENTINEL.fullmatch(model.tokenizer.backend.id_to_token(i) or "")]
        self.choices = self.sentinels_first = 0
        """How many tokens it has chosen, and how often a gap-filling sentinel would have won."""
        self._run = math.ceil(settings.no_repeat_words * tokens_a_word)
        self._limit = min(settings.max_tokens or model.template.reply_tokens, model.template.reply_tokens)

    @torch.no_grad()
    def decode(self, prompts: Sequence[Ids]) -> list[list[Decoded]]:
        """`settings.draws` replies for each prompt. A prompt is read once, however many replies it gets."""
        return [[best] for best in self._search(prompts)] if self._settings.beams > 1 else self._draw(prompts)

    def _draw(self, prompts: Sequence[Ids]) -> list[list[Decoded]]:
        draws = self._settings.draws
        # A stream of chance for each reply, so that it does not depend on what else is in the batch.
        chance = [random.Random(f"{self._settings.seed}/{n}/{prompt}") for prompt in prompts for n in range(draws)]
        replies: list[Ids] = [[] for _ in chance]
        active = list(range(len(replies)))
        logits, prefix = self._model.read(prompts)
        rows = torch.arange(len(prompts), device=logits.device).repeat_interleave(draws)
        logits, prefix = logits[rows], prefix.take(rows)
        for step in range(self._limit):
            allowed = self._constrained(logits, [replies[i] for i in active])
            tokens = pick(allowed, self._settings, [chance[i].random() for i in active])
            going = (tokens != self._end).nonzero()[:, 0]
            if len(going) < len(active):
                active, tokens, prefix = [active[i] for i in going.tolist()], tokens[going], prefix.take(going)
            for i, token in zip(active, tokens.tolist(), strict=True):
                replies[i].append(token)
            if not active or step == self._limit - 1:
                break
            logits, prefix = self._model.step(prefix, tokens)
        decoded = [Decoded(ids, len(ids) < self._limit) for ids in replies]
        return [decoded[start : start + draws] for start in range(0, len(decoded), draws)]

    def _search(self, prompts: Sequence[Ids]) -> list[Decoded]:
        """The best mean log probability a token. A search ends once as many replies as beams beat the open ones."""
        width = self._settings.beams
        ended: list[list[tuple[float, Ids]]] = [[] for _ in prompts]
        beams: list[tuple[int, float, Ids]] = [(owner, 0.0, []) for owner in range(len(prompts))]
        logits, prefix = self._model.read(prompts)
        for length in range(1, self._limit + 1):
            allowed = self._constrained(logits.log_softmax(-1), [ids for _, _, ids in beams])
            top = allowed.topk(min(width + 1, allowed.shape[1]))
            options: list[list[tuple[float, int, int]]] = [[] for _ in prompts]
            for row, (gains, tokens) in enumerate(zip(top.values.tolist(), top.indices.tolist(), strict=True)):
                owner, score, _ = beams[row]
                options[owner] += [(score + gain, row, token) for gain, token in zip(gains, tokens, strict=True)]
            rows, grown = [], []
            for owner, found in enumerate(options):
                found.sort(reverse=True)
                ended[owner] += [(s / length, beams[row][2]) for s, row, token in found[:width] if token == self._end]
                going = [option for option in found if option[2] != self._end][:width]
                if going and sum(mean >= going[0][0] / length for mean, _ in ended[owner]) < width:
                    for score, row, token in going:
                        rows.append(row)
                        grown.append((owner, score, [*beams[row][2], token]))
            beams = grown
            if not beams or length == self._limit:
                break
            last = torch.tensor([ids[-1] for _, _, ids in beams], device=logits.device)
            logits, prefix = self._model.step(prefix.take(torch.tensor(rows, device=logits.device)), last)
        unfinished = {owner: ids for owner, _, ids in reversed(beams)}
        return [
            Decoded(max(found)[1], True) if found else Decoded(unfinished[owner], False)
            for owner, found in enumerate(ended)
        ]

    def _constrained(self, logits: Tensor, replies: Sequence[Ids]) -> Tensor:
        """Rule out control tokens, rows that are no token, an empty reply and repetition."""
        logits = logits[:, : len(self._model.tokenizer)].clone()
        self.choices += len(logits)
        if self._sentinels:
            self.sentinels_first += int((logits[:, self._sentinels].amax(1) == logits.amax(1)).sum())
        logits[:, self._banned] = -math.inf
        if not replies[0]:
            logits[:, self._end] = -math.inf
            return logits
        seen = torch.tensor(replies, device=logits.device)
        logits.scatter_(1, seen, logits.gather(1, seen) - math.log(self._settings.repetition_penalty))
        if 0 < self._run <= seen.shape[1]:
            runs = seen.unfold(1, self._run, 1)
            row, start = (runs[..., :-1] == runs[:, -1:, 1:]).all(-1).nonzero().unbind(1)
            logits[row, runs[row, start, -1]] = -math.inf
        return logits


def pick(logits: Tensor, settings: Decoding, chances: Sequence[float]) -> Tensor:
    """A token for each row: the best, or the one at `chances` (0 to 1) through the top-p share of the odds."""
    if settings.temperature == 0:
        return logits.argmax(-1)
    odds = (logits / max(settings.temperature, 1e-5)).softmax(-1)
    if settings.top_p < 1:
        # Tokens below this floor cannot add up to the tail, which saves sorting most of the vocabulary.
        contenders = int((odds >= (1 - settings.top_p) / odds.shape[1]).sum(-1).max())
        top = odds.topk(max(contenders, 1)).values
        last = (top.cumsum(-1)[:, :-1] < settings.top_p).sum(-1, keepdim=True)
        odds = odds * (odds >= top.gather(1, last))
    # In the order of the vocabulary, not of the odds, where rounding could swap two tokens.
    totals = odds.cumsum(-1)
    points = torch.tensor(chances, device=logits.device)[:, None].clamp(min=1e-9) * totals[:, -1:]
    return torch.searchsorted(totals, points)[:, 0]

"""Greedy, sampled and beam decoding of one prompt, as a task."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lalia.arrays import Floats, largest
from lalia.bot.counts import Counts
from lalia.bot.settings import Decoding
from lalia.console import note
from lalia.models.template import Ids
from lalia.runtime.interface import Move, Runtime
from lalia.runtime.tasks import Task, ask
from lalia.vocabulary.pieces import SENTINEL


@dataclass(frozen=True)
class Decoded:
    ids: Ids
    ended: bool
    """False if it was cut off."""
    likelihood: float
    """The network's own log probability of the tokens, and of the end mark if there is one."""

    def then(self, token: int, chances: Floats, end: int) -> Decoded:
        return Decoded(
            self.ids if token == end else [*self.ids, token], token == end, self.likelihood + chances.item(token)
        )


class Guide(NamedTuple):
    """What bears on the choice of a token besides the network."""

    counts: Counts | None = None
    leaning: Floats | None = None
    """Added to the logits."""


UNGUIDED = Guide()
Enough = Callable[[Ids], bool]
"""Is shown the first reply as it grows, and may end it."""
Floor = Callable[[Decoded], float]
"""Is shown each reply that ends, and gives the likelihood below which the unfinished ones are given up."""


class Decoder:
    def __init__(self, runtime: Runtime, settings: Decoding, tokens_a_word: float = 1.0) -> None:
        self._runtime, self.settings = runtime, settings
        tokenizer, template = runtime.model.tokenizer, runtime.model.template
        self._end, self._size = template.end, len(tokenizer)
        banned = [i for i in tokenizer.control_ids if i != self._end]
        self._banned = np.array(banned, int)
        self._sentinels = {i for i in banned if SENTINEL.fullmatch(tokenizer.backend.id_to_token(i) or "")}
        self._choices = self._sentinels_first = 0
        self._run = math.ceil(settings.no_repeat_words * tokens_a_word)
        self._limit = min(settings.max_tokens or template.reply_tokens, template.reply_tokens)

    def decode(
        self, prompt: Ids, enough: Enough | None = None, floor: Floor | None = None, guide: Guide = UNGUIDED
    ) -> Task[list[Decoded]]:
        """`settings.draws` replies. A search ignores `enough` and `floor`."""
        return self._search(prompt, guide) if self.settings.beams > 1 else self._draw(prompt, enough, floor, guide)

    def warn(self) -> None:
        if self._sentinels_first:
            note(
                f"At {self._sentinels_first:,} of {self._choices:,} tokens the model would have written a "
                "gap-filling mark such as <extra_id_0>, which is ruled out. It needs more training."
            )

    def _draw(self, prompt: Ids, enough: Enough | None, floor: Floor | None, guide: Guide) -> Task[list[Decoded]]:
        """Draws share a row for as long as they agree."""
        # A stream of chance for each reply, so that it does not depend on what else is in the batch.
        chance = [random.Random(f"{self.settings.seed}/{n}/{prompt}") for n in range(self.settings.draws)]
        replies, going = [Decoded([], False, 0.0)] * len(chance), [list(range(len(chance)))]
        least = -math.inf
        ((chances, state),) = yield from ask(self._runtime.read, [prompt])
        while True:
            branches: dict[tuple[int, int], list[int]] = {}
            for row, draws in enumerate(going):
                allowed = self._constrained(chances[row], replies[draws[0]].ids, guide)
                for n, token in zip(
                    draws, pick(allowed, self.settings, [chance[n].random() for n in draws]), strict=True
                ):
                    replies[n] = replies[n].then(token, chances[row], self._end)
                    if token != self._end and len(replies[n].ids) < self._limit:
                        branches.setdefault((row, token), []).append(n)
                    elif floor and len(chance) > 1:
                        least = max(least, floor(replies[n]))
            branches = {branch: draws for branch, draws in branches.items() if replies[draws[0]].likelihood >= least}
            if not branches or (enough and enough(replies[0].ids)):
                return replies
            going, (rows, tokens) = list(branches.values()), zip(*branches, strict=True)
            guess = partial(guide.counts.guess, replies[going[0][0]].ids) if guide.counts and len(going) == 1 else None
            move = Move(state, rows, list(tokens), guess)
            ((chances, state),) = yield from ask(self._runtime.step, [move])

    def _search(self, prompt: Ids, guide: Guide) -> Task[list[Decoded]]:
        """The best mean log probability a token. A search ends once as many replies as beams beat the open ones."""
        width, ended = self.settings.beams, list[tuple[float, Decoded]]()
        beams = [(0.0, Decoded([], False, 0.0))]
        ((chances, state),) = yield from ask(self._runtime.read, [prompt])
        for length in range(1, self._limit + 1):
            allowed = np.stack(
                [self._constrained(own, reply.ids, guide) for own, (_, reply) in zip(chances, beams, strict=True)]
            )
            options = [
                (beams[row][0] + allowed.item(row, token), row, token)
                for row, tokens in enumerate(largest(allowed, width + 1).tolist())
                for token in tokens
            ]
            found = [(s, row, beams[row][1].then(t, chances[row], self._end)) for s, row, t in sorted(options)[::-1]]
            ended += [(score / length, reply) for score, _, reply in found[:width] if reply.ended]
            going = [option for option in found if not option[2].ended][:width]
            beams = [(score, reply) for score, _, reply in going]
            if not going or length == self._limit or sum(mean >= going[0][0] / length for mean, _ in ended) >= width:
                break
            move = Move(state, [row for _, row, _ in going], [reply.ids[-1] for _, reply in beams])
            ((chances, state),) = yield from ask(self._runtime.step, [move])
        return [max(ended or beams, key=lambda option: option[0])[1]]

    def _constrained(self, chances: Floats, reply: Ids, guide: Guide) -> Floats:
        """Rule out control tokens, rows that are no token, an empty reply and repetition. A token leans only once."""
        (counts, leaning), chances = guide, chances[: self._size]
        allowed = (counts.blended(chances, reply) if counts else chances) + (0 if leaning is None else leaning)
        self._choices += 1
        self._sentinels_first += bool(self._sentinels) and int(allowed.argmax()) in self._sentinels
        allowed[self._banned] = -math.inf
        if not reply:
            allowed[self._end] = -math.inf
            return allowed
        allowed[reply] -= math.log(self.settings.repetition_penalty) + (0 if leaning is None else leaning[reply])
        if 0 < (run := self._run) <= len(reply):
            last = reply[len(reply) - run + 1 :]
            allowed[[reply[i] for i in range(run - 1, len(reply)) if reply[i - run + 1 : i] == last]] = -math.inf
        return allowed


def pick(logits: Floats, settings: Decoding, chances: Sequence[float]) -> Ids:
    """A token for each of `chances` (0 to 1): the best, or the one that far through the top-p share of the odds."""
    if settings.temperature == 0:
        return [int(logits.argmax())] * len(chances)
    odds = np.exp((logits - logits.max()) * (1 / max(settings.temperature, 1e-5)))
    total = float(odds.sum())
    # Tokens below this floor cannot add up to the tail, which saves sorting most of the vocabulary.
    tokens = np.flatnonzero(odds >= max((1 - settings.top_p) * total / len(odds), 1e-30))
    if settings.top_p < 1:
        top = np.sort(odds[tokens])[::-1]
        tokens = tokens[odds[tokens] >= top[top[:-1].cumsum(dtype=float).searchsorted(settings.top_p * total)]]
    # In the order of the vocabulary, not of the odds, where rounding could swap two tokens.
    totals = odds[tokens].cumsum(dtype=float)
    marks = np.multiply(chances, totals[-1])
    places = totals.searchsorted(marks)
    return list(tokens[places].tolist())

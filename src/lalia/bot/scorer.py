"""Dialogues and their candidates to scores."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import torch
from torch import Tensor

from lalia.bot.generator import Generator
from lalia.bot.matcher import Matcher
from lalia.bot.settings import Weights
from lalia.dialogue import Dialogue
from lalia.models.towers import TURNS

_SPELLING_SCALE = 10.0
_REMEMBERED_TEXTS = 20_000


@dataclass(frozen=True)
class Signals:
    """What is known of one dialogue's candidates."""

    values: Tensor
    """A row for each candidate, and a column for each field of `Weights`."""
    likelihoods: Tensor

    def scores(self, weights: Weights) -> Tensor:
        return (self.values * torch.tensor(astuple(weights))).sum(1)


class Scorer:
    """A candidate's score does not depend on its place in the list.

    The likelihood gain is how much likelier the generator finds a candidate after this history than after
    the `neutral` turn, which cancels its taste for short and common replies.
    """

    def __init__(self, matcher: Matcher, generator: Generator, neutral: str) -> None:
        self._matcher, self._generator, self._neutral = matcher, generator, Dialogue.of(neutral)
        self._priors: dict[str, float] = {}

    @torch.no_grad()
    def signals(self, dialogues: Sequence[Dialogue]) -> list[Signals]:
        towers, lexicon = self._matcher.towers, self._matcher.lexicon
        histories = [dialogue.turns[-TURNS:] for dialogue in dialogues]
        candidates = {text for dialogue in dialogues for text in dialogue.candidates}
        table = self._matcher.table([*candidates, *(turn for turns in histories for turn in turns)])
        vectors = towers.histories(table.histories(histories))
        priors = self._neutral_likelihoods(candidates)
        found = []
        for i, likelihoods in enumerate(self._generator.likelihoods(dialogues)):
            texts = sorted(likelihoods)
            likelihood = torch.tensor([likelihoods[text] for text in texts])
            prior = torch.tensor([priors[text] for text in texts])
            columns = [
                towers.replies(table.turns(texts)) @ vectors[i],
                torch.tensor(lexicon.similarities(" ".join(histories[i]), texts)) * _SPELLING_SCALE,
                likelihood - prior,
                (-prior).sqrt(),
            ]
            rows = {text: row for row, text in enumerate(texts)}
            order = [rows[text] for text in dialogues[i].candidates]
            found.append(Signals(torch.stack(columns, 1)[order], likelihood[order]))
        return found

    def _neutral_likelihoods(self, texts: set[str]) -> dict[str, float]:
        known = self._priors if len(self._priors) < _REMEMBERED_TEXTS else {}
        if new := tuple(texts - known.keys()):
            known |= self._generator.likelihoods([replace(self._neutral, candidates=new)])[0]
        self._priors = known
        return known


def fit_weights(signals: Sequence[Signals], answers: Sequence[int]) -> Weights:
    """The weights that make the true replies likeliest, held near the defaults where there are few cases."""
    start = torch.tensor(astuple(Weights()))
    spread = torch.tensor([0.3, 0.4, 0.12, 0.15])
    weights = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([weights], max_iter=30, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        fit = torch.stack([(s.values @ weights).log_softmax(0)[a] for s, a in zip(signals, answers, strict=True)])
        total = ((weights - start) / spread).square().sum() / 2 - fit.sum()
        total.backward()
        return total.detach()

    optimizer.step(loss)
    return Weights(*weights.tolist())

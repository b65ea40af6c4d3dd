"""A dialogue and its candidates to scores."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import numpy as np

from lalia.arrays import Floats, product
from lalia.bot.generator import Draft, Generator
from lalia.bot.matcher import Matcher
from lalia.bot.memory import Memory
from lalia.bot.settings import Weights
from lalia.dialogue import Dialogue
from lalia.models.towers import TURNS
from lalia.runtime.tasks import Task, together

_SPELLING_SCALE = 10.0
_NATS_A_TOKEN = 2.5
_REMEMBERED_TEXTS = 50_000


@dataclass(frozen=True)
class Signals:
    """What is known of one dialogue's candidates."""

    values: Floats
    """A row for each candidate, and a column for each field of `Weights`."""
    likelihoods: Floats

    def scores(self, weights: Weights) -> Floats:
        scores: Floats = (self.values * astuple(weights)).sum(1)
        return scores


class Scorer:
    """A candidate's score does not depend on its place in the list.

    The likelihood gain is how much likelier the generator finds a candidate after this history than after
    the `neutral` turn, which cancels its taste for short and common replies.
    """

    def __init__(self, matcher: Matcher, generator: Generator, neutral: str) -> None:
        self._matcher, self._generator = matcher, generator
        self._priors = Memory(partial(generator.weigh, generator.model.prompt(Dialogue.of(neutral))), _REMEMBERED_TEXTS)

    def signals(self, dialogue: Dialogue, drafts: Sequence[Draft] = ()) -> Task[Signals]:
        texts = sorted(set(dialogue.candidates))
        parts: list[Task[Any]] = [
            self._matches(dialogue, texts),
            self._generator.weigh(self._generator.model.prompt(dialogue), texts, drafts),
            self._priors.of(texts),
        ]
        matches, *found = yield from together(parts)
        likelihood, prior = (np.array([own[text] for text in texts]) for own in found)
        columns = [*matches, likelihood - prior, np.sqrt(np.abs(prior))]
        rows = {text: row for row, text in enumerate(texts)}
        order = [rows[text] for text in dialogue.candidates]
        return Signals(np.stack(columns, 1)[order], likelihood[order])

    def guesses(self, dialogue: Dialogue, drafts: Sequence[Draft]) -> Task[Signals]:
        """The signals that need no generator. A draft's likelihood is known, and any other is guessed by length."""
        texts, known = dialogue.candidates, {draft.text: draft.decoded.likelihood for draft in drafts}
        lengths = [len(ids) + 1 for ids in self._generator.model.tokenizer.encode(texts)]
        likelihoods = np.array([known.get(text, -_NATS_A_TOKEN * n) for text, n in zip(texts, lengths, strict=True)])
        matches = yield from self._matches(dialogue, texts)
        return Signals(np.stack([*matches, *np.zeros((2, len(texts)))], 1), likelihoods)

    def _matches(self, dialogue: Dialogue, texts: Sequence[str]) -> Task[list[Floats]]:
        towers, history = self._matcher.towers, dialogue.turns[-TURNS:]
        table = yield from self._matcher.table([*texts, *history])
        return [
            product(towers.histories(table.histories([history])), towers.replies(table.turns(texts)))[0],
            np.array(self._matcher.lexicon.similarities(" ".join(history), texts)) * _SPELLING_SCALE,
        ]

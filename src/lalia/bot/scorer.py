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
        towers, history, texts = self._matcher.towers, dialogue.turns[-TURNS:], sorted(set(dialogue.candidates))
        parts: list[Task[Any]] = [
            self._matcher.table([*texts, *history]),
            self._generator.weigh(self._generator.model.prompt(dialogue), texts, drafts),
            self._priors.of(texts),
        ]
        table, *found = yield from together(parts)
        likelihood, prior = (np.array([own[text] for text in texts]) for own in found)
        columns = [
            product(towers.histories(table.histories([history])), towers.replies(table.turns(texts)))[0],
            np.array(self._matcher.lexicon.similarities(" ".join(history), texts)) * _SPELLING_SCALE,
            likelihood - prior,
            np.sqrt(np.abs(prior)),
        ]
        rows = {text: row for row, text in enumerate(texts)}
        order = [rows[text] for text in dialogue.candidates]
        return Signals(np.stack(columns, 1)[order], likelihood[order])

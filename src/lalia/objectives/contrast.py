"""PTKGC's three losses: picking the true passage, history or reply from among wrong ones."""

import random
from collections.abc import Sequence
from typing import Literal

from torch import Tensor

from lalia.models.pairs import knowledge_row, shortened
from lalia.models.sentences import Row
from lalia.networks.matching import Matching
from lalia.objectives.talks import OnTalks, Talk


class Contrast(OnTalks):
    """For passages, a talk's context is the query and its reply the passage."""

    def __init__(self, pool: Sequence[Talk], picked: Literal["passage", "history", "reply"], negatives: int) -> None:
        super().__init__(pool)
        self._picked, self._negatives = picked, negatives

    def length(self, example: Talk) -> int:
        return super().length(example) * (1 + self._negatives)

    def batch(self, model: Matching, examples: Sequence[Talk], rng: random.Random) -> tuple[list[Row], int]:
        rows = []
        for talk in examples:
            *history, query = talk.context
            others = [self.other(talk, rng) for _ in range(self._negatives)]
            given = rng.sample(talk.wrong, min(len(talk.wrong), self._negatives))
            replies = [talk.reply, *given, *(own.reply for own in others[len(given) :])]
            if self._picked == "passage":
                rows += [knowledge_row(model.layout, shortened([passage]), query) for passage in replies]
            elif self._picked == "history":
                rows += [knowledge_row(model.layout, shortened(own.context[:-1]), query) for own in (talk, *others)]
            else:
                rows += [knowledge_row(model.layout, shortened(history), query, reply) for reply in replies]
        return rows, len(examples)

    def loss(self, model: Matching, batch: list[Row]) -> Tensor:
        return -model(batch).view(-1, 1 + self._negatives).log_softmax(-1)[:, 0].sum()  # type: ignore[no-any-return]

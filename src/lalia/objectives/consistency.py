"""Scoring two turns of one speaker above a pair from two dialogues. It needs contexts of three turns or more."""

import random
from collections.abc import Sequence

from torch import Tensor

from lalia.models.sentences import Row
from lalia.networks.matching import Matching
from lalia.objectives.talks import OnTalks, Talk

MARGIN = 0.6


class Consistency(OnTalks):
    @staticmethod
    def examples(found: Sequence[Talk]) -> list[Talk]:
        return [talk for talk in found if len(talk.context) >= 3]

    def batch(self, model: Matching, examples: Sequence[Talk], rng: random.Random) -> tuple[list[Row], int]:
        rows = []
        for talk in examples:
            speaker = rng.choice([own for own in (talk.context[::2], talk.context[1::2]) if len(own) > 1])
            first, second = rng.sample(speaker, 2)
            rows += [model.layout.row([first], [own]) for own in (second, rng.choice(self.other(talk, rng).session))]
        return rows, len(examples)

    def loss(self, model: Matching, batch: list[Row]) -> Tensor:
        same, other = model(batch, 1).sigmoid().view(-1, 2).T
        return (MARGIN - same + other).relu().sum()  # type: ignore[no-any-return]

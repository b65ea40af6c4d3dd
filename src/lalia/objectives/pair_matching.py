"""Whether a reply, or the rest of a session, follows its context. It needs only dialogues."""

import random
from collections.abc import Sequence

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from lalia.models.sentences import Row
from lalia.models.template import Ids
from lalia.networks.matching import Matching
from lalia.objectives.talks import OnTalks, Talk

Batch = tuple[list[Row], list[bool]]
Pair = tuple[list[Ids], list[Ids], bool]


class PairMatching(OnTalks):
    def pairs(self, talk: Talk, rng: random.Random) -> list[Pair]:
        wrong = rng.choice(talk.wrong) if talk.wrong else self.other(talk, rng).reply
        return [(talk.context, [talk.reply], True), (talk.context, [wrong], False)]

    def batch(self, model: Matching, examples: Sequence[Talk], rng: random.Random) -> tuple[Batch, int]:
        pairs = [pair for talk in examples for pair in self.pairs(talk, rng)]
        return ([model.layout.row(first, second) for first, second, _ in pairs], [own[2] for own in pairs]), len(pairs)

    def loss(self, model: Matching, batch: Batch) -> Tensor:
        logits = model(batch[0])
        return binary_cross_entropy_with_logits(logits, logits.new_tensor(batch[1]), reduction="sum")


class NextSession(PairMatching):
    def pairs(self, talk: Talk, rng: random.Random) -> list[Pair]:
        (left, right), chance = _halves(talk, rng), rng.random()
        if chance < 0.5:
            return [(left, right, True)]
        other_left, other_right = _halves(self.other(talk, rng), rng)
        return [(other_left, right, False) if chance < 0.75 else (left, other_right, False)]


def _halves(talk: Talk, rng: random.Random) -> tuple[list[Ids], list[Ids]]:
    cut = rng.randrange(1, len(talk.session))
    return talk.session[:cut], talk.session[cut:]

"""The losses of multi-pass dual learning. They need dialogues, pairs of plain and styled sentences, and styled text."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from lalia.models.template import Ids, Pair
from lalia.networks.two_way import DIALOGUE, PLAIN, STYLED, TRANSFER, SharedWriter, TwoWay
from lalia.objectives.writing import written

Texts = tuple[Ids, Ids]
Weighted = tuple[list[Pair], Tensor]


class _OnPairs:
    def length(self, example: Texts) -> int:
        return len(example[0]) + len(example[1]) + 2


class ThereAndBack(_OnPairs):
    """The second text from the first by the forward network, and the first from the second by the backward one."""

    def __init__(self, task: int) -> None:
        self._tags = task, PLAIN if task == DIALOGUE else STYLED

    def batch(self, model: TwoWay, examples: Sequence[Texts], rng: random.Random) -> tuple[Sequence[Texts], int]:
        return examples, sum(map(self.length, examples))

    def loss(self, model: TwoWay, batch: Sequence[Texts]) -> Tensor:
        there, back = model.onward, model.back
        onward = there([there.pair(there.source(*self._tags, first), second) for first, second in batch]).sum()
        return onward + back([back.pair(back.source(*self._tags, second), first) for first, second in batch]).sum()  # type: ignore[no-any-return]


class Discrimination(_OnPairs):
    """Each example is a text that should be judged true, and one that should not."""

    def __init__(self, styled: bool) -> None:
        self._styled = styled

    def batch(self, model: TwoWay, examples: Sequence[Texts], rng: random.Random) -> tuple[Sequence[Texts], int]:
        return examples, 2 * len(examples)

    def loss(self, model: TwoWay, batch: Sequence[Texts]) -> Tensor:
        logits = model.judged([text for pair in batch for text in pair], self._styled)
        return binary_cross_entropy_with_logits(logits, logits.new_tensor([1, 0] * len(batch)), reduction="sum")


@dataclass(frozen=True)
class RoundTrip:
    """One network makes up a text's counterpart, and the other learns to get the text back from it.

    `from_styled`, a styled text gets a context, which trains the forward network. Otherwise a context gets a styled
    reply, which trains the backward one.
    """

    from_styled: bool
    multi_pass: bool
    weighted: bool
    limit: int
    top: int = 1

    def length(self, example: Ids) -> int:
        return 2 * len(example)

    def batch(self, model: TwoWay, examples: Sequence[Ids], rng: random.Random) -> tuple[Weighted, int]:
        maker, learner = self._roles(model)
        hops = [(DIALOGUE, PLAIN), (TRANSFER, STYLED)] if self.multi_pass else [(DIALOGUE, STYLED)]
        made = list(examples)
        for tags in reversed(hops) if self.from_styled else hops:
            made = written(maker, [maker.source(*tags, text) for text in made], self.limit, self.top)
        weights = torch.ones(len(made), device=maker.device)
        if self.weighted:
            weights = model.judged(made, not self.from_styled).sigmoid()
        pairs = [
            learner.pair(learner.source(DIALOGUE, STYLED, own), true) for own, true in zip(made, examples, strict=True)
        ]
        return (pairs, weights), sum(len(text) + 1 for text in examples)

    def loss(self, model: TwoWay, batch: Weighted) -> Tensor:
        return (self._roles(model)[1](batch[0]) * batch[1]).sum()  # type: ignore[no-any-return]

    def _roles(self, model: TwoWay) -> tuple[SharedWriter, SharedWriter]:
        return (model.back, model.onward) if self.from_styled else (model.onward, model.back)

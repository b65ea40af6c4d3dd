"""Learning a teacher's whole distribution at each token. It needs dialogues, and a teacher with the same vocabulary."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lalia.models.replying import ReplyModel
from lalia.models.template import Window

Batch = tuple[Sequence[Window], Tensor]


class Distillation:
    def __init__(self, teacher: ReplyModel, teacher_weight: float) -> None:
        """The true token gets the rest of the weight."""
        self._teacher, self._weight = teacher.eval(), teacher_weight

    def length(self, example: Window) -> int:
        return len(example)

    def batch(self, model: ReplyModel, examples: Sequence[Window], rng: random.Random) -> tuple[Batch, int]:
        wanted = self._weight * self._teacher.predict(examples).softmax(-1)
        true = [token for window in examples for token in window.targets]
        wanted[torch.arange(len(true)), true] += 1 - self._weight
        return (examples, wanted), len(true)

    def loss(self, model: ReplyModel, batch: Batch) -> Tensor:
        windows, wanted = batch
        return cross_entropy(model.predict(windows), wanted, reduction="sum")

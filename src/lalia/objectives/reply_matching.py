"""Picking a history's reply from among the other replies of its batch. It needs only dialogues."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lalia.models.towers import TurnTable
from lalia.models.trainable_towers import TrainableTowers

Turns = Sequence[str]
"""A history's last turns, then its reply."""
Batch = tuple[Tensor, Tensor, Tensor]


class ReplyMatching:
    def __init__(self, table: TurnTable) -> None:
        self._table = table

    def length(self, example: Turns) -> int:
        return 1

    def batch(self, model: TrainableTowers, examples: Sequence[Turns], rng: random.Random) -> tuple[Batch, int]:
        replies = {reply: i for i, reply in enumerate(dict.fromkeys(turns[-1] for turns in examples))}
        histories = torch.from_numpy(self._table.histories([turns[:-1] for turns in examples]))
        answers = torch.tensor([replies[turns[-1]] for turns in examples])
        return (histories, torch.from_numpy(self._table.turns(list(replies))), answers), len(examples)

    def loss(self, model: TrainableTowers, batch: Batch) -> Tensor:
        histories, replies, answers = (tensor.to(model.recency.device) for tensor in batch)
        return cross_entropy((model.histories(histories) @ model.replies(replies).T).float(), answers, reduction="sum")

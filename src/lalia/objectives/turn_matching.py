"""Picking each reply from among those of the batch's other dialogues, with every turn encoded once for all of it."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from lalia.dialogue import Dialogue
from lalia.models.towers import TURNS
from lalia.networks.parts import HIDDEN
from lalia.networks.tuned import TunedTowers

_PART_TURNS = 14


@dataclass(frozen=True)
class Part:
    turns: list[str]
    replies: list[int]
    tokens: int


class TurnMatching:
    @staticmethod
    def examples(model: TunedTowers, dialogues: Iterable[Dialogue]) -> list[Part]:
        """A long dialogue is cut into parts that share a turn."""
        parts = []
        for dialogue in dialogues:
            turns, skipped = dialogue.turns, len(dialogue.messages) - len(dialogue.turns)
            for start in range(0, len(turns) - 1, _PART_TURNS - 1):
                own = turns[start : start + _PART_TURNS]
                if replies := [i for index in dialogue.reply_indexes if 0 < (i := index - skipped - start) < len(own)]:
                    parts.append(Part(own, replies, sum(map(len, model.encoder.rows(own)))))
        return parts

    def length(self, example: Part) -> int:
        return example.tokens

    def batch(self, model: TunedTowers, examples: Sequence[Part], rng: random.Random) -> tuple[Sequence[Part], int]:
        return examples, sum(len(part.replies) for part in examples)

    def loss(self, model: TunedTowers, batch: Sequence[Part]) -> Tensor:
        rows = {turn: row for row, turn in enumerate(dict.fromkeys(turn for part in batch for turn in part.turns))}
        features = pad(model.features(list(rows)), (0, 0, 0, 1))
        cases = [
            [number, *(rows[part.turns[i - back]] if back <= i else -1 for back in range(TURNS + 1))]
            for number, part in enumerate(batch)
            for i in part.replies
        ]
        table = torch.tensor(cases, device=features.device)
        groups, replies, true = table[:, 0], table[:, 1], torch.arange(len(table), device=table.device)
        scores = model.heads.histories(features[table[:, 2:]]) @ model.heads.replies(features[replies]).T
        alike = ((groups[:, None] == groups) | (replies[:, None] == replies)) & (true[:, None] != true)
        return cross_entropy(scores.float().masked_fill(alike, HIDDEN), true, reduction="sum")

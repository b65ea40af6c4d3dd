"""Restoring what was blanked out of a context: one whole turn, or scattered tokens. It needs only dialogues."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lalia.models.sentences import Row
from lalia.networks.matching import Matching
from lalia.objectives.talks import OnTalks, Talk

Batch = tuple[list[Row], list[tuple[int, int, int]]]
"""The rows, and each blank's row, place and true token."""
_BLANKED_SHARE = 0.15


class Restoration(OnTalks):
    def chosen(self, turns: Sequence[Sequence[int]], rng: random.Random) -> Sequence[int]:
        """From the places of each turn's tokens."""
        return rng.choice(turns)

    def batch(self, model: Matching, examples: Sequence[Talk], rng: random.Random) -> tuple[Batch, int]:
        rows, blanks, controls = [], [], set(model.tokenizer.control_ids)
        for number, talk in enumerate(examples):
            rows.append(row := model.layout.row(talk.context, [talk.reply]))
            turns = [[i for i in span if row.ids[i] not in controls] for span in model.layout.spans(talk.context)]
            for place in self.chosen([own for own in turns if own] or [[0]], rng):
                blanks.append((number, place, row.ids[place]))
                row.ids[place] = model.blank
        return (rows, blanks), len(blanks)

    def loss(self, model: Matching, batch: Batch) -> Tensor:
        rows, places, true = torch.tensor(batch[1], device=model.device).T
        return cross_entropy(model.words(model.states(batch[0])[rows, places]), true, reduction="sum")


class ScatteredBlanks(Restoration):
    def chosen(self, turns: Sequence[Sequence[int]], rng: random.Random) -> Sequence[int]:
        places = [place for turn in turns for place in turn]
        return rng.sample(places, max(round(_BLANKED_SHARE * len(places)), 1))

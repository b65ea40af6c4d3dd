"""Finding the one turn of a context that came from another dialogue. It needs only dialogues."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lalia.models.padding import padded
from lalia.models.sentences import Row
from lalia.networks.matching import Matching
from lalia.networks.parts import HIDDEN, pooled
from lalia.objectives.talks import OnTalks, Talk

Batch = tuple[list[Row], list[list[range]], list[int]]
"""The rows, where their turns stand, and which turn was replaced."""


class Incoherence(OnTalks):
    def batch(self, model: Matching, examples: Sequence[Talk], rng: random.Random) -> tuple[Batch, int]:
        rows, spans, replaced = [], [], []
        for talk in examples:
            turns = [turn for turn, span in zip(talk.session, model.layout.spans(talk.session), strict=True) if span]
            place = rng.randrange(len(turns))
            # No longer than what fits, or it could be cut off itself.
            room = model.layout.first_tokens - sum(len(turn) + 1 for turn in turns) + len(turns[place]) - 2
            turns[place] = rng.choice(self.other(talk, rng).session)[: max(room, len(turns[place]))]
            rows.append(model.layout.row(turns))
            spans.append(model.layout.spans(turns))
            replaced.append(place)
        return (rows, spans, replaced), len(rows)

    def loss(self, model: Matching, batch: Batch) -> Tensor:
        rows, spans, replaced = batch
        states = model.states(rows)
        starts, stops = (
            padded([[getattr(span, end) for span in own] for own in spans], model.device)[0][..., None]
            for end in ("start", "stop")
        )
        places = torch.arange(states.shape[1], device=model.device)
        inside = (starts <= places) & (places < stops)
        logits = model.incoherence(pooled(states[:, None], inside))[..., 0].float().masked_fill(~inside.any(-1), HIDDEN)
        return cross_entropy(logits, torch.tensor(replaced, device=model.device), reduction="sum")

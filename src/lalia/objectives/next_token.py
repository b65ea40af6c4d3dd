"""Next-token prediction. It needs only dialogues."""

import random
from collections.abc import Iterable, Sequence

from torch import Tensor

from lalia.dialogue import Dialogue
from lalia.models.causal import CausalModel
from lalia.models.template import Window


class NextToken:
    @staticmethod
    def examples(model: CausalModel, dialogues: Iterable[Dialogue], openings: bool = False) -> list[Window]:
        """Label the replies and, with `openings`, also the first turn of two people talking."""
        windows: list[Window] = []
        for dialogue in dialogues:
            indexes = dialogue.reply_indexes
            if openings and indexes and not dialogue.has_assistant and dialogue.messages[0].role == "user":
                indexes = [0, *indexes]
            windows += model.windows(dialogue, indexes)
        return windows

    def length(self, example: Window) -> int:
        return len(example.ids)

    def batch(self, model: CausalModel, examples: Sequence[Window], rng: random.Random) -> tuple[Sequence[Window], int]:
        return examples, sum(sum(window.labelled) for window in examples)

    def loss(self, model: CausalModel, batch: Sequence[Window]) -> Tensor:
        return model.forward(batch).sum()

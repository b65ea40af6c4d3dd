"""Next-token prediction. It needs only dialogues."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace

from torch import Tensor

from lalia.dialogue import Dialogue
from lalia.models.template import Window
from lalia.models.writer import Writer


class NextToken:
    @staticmethod
    def examples(
        model: Writer, dialogues: Iterable[Dialogue], openings: bool = False, every_token: bool = False
    ) -> list[Window]:
        """Label the replies and, with `openings`, also the first turn of two people talking.

        `every_token` labels all that a left-to-right model reads. An encoder-decoder learns only replies.
        """
        openings = openings and not model.has_encoder
        windows: list[Window] = []
        for dialogue in dialogues:
            indexes = dialogue.reply_indexes
            if openings and indexes and not dialogue.has_assistant and dialogue.messages[0].role == "user":
                indexes = [0, *indexes]
            windows += model.windows(dialogue, indexes)
        if every_token and not model.has_encoder:
            return [replace(window, labelled=[False] + [True] * (len(window.ids) - 1)) for window in windows]
        return windows

    def length(self, example: Window) -> int:
        return len(example)

    def batch(self, model: Writer, examples: Sequence[Window], rng: random.Random) -> tuple[Sequence[Window], int]:
        return examples, sum(sum(window.labelled) for window in examples)

    def loss(self, model: Writer, batch: Sequence[Window]) -> Tensor:
        return model.forward(batch).sum()

"""Marking, in a context, the answer to a question about it. It needs dialogues with a `question` and an `answer`."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from lalia.dialogue import Dialogue
from lalia.models.template import Ids
from lalia.networks.reading import Reading
from lalia.text.spans import answer_spans


@dataclass(frozen=True)
class Marked:
    source: Ids
    labels: list[bool]
    """For each token of the history."""


class AnswerSelection:
    @staticmethod
    def example(model: Reading, history: Dialogue) -> Marked:
        labels, spans = list[bool](), answer_spans(history.turns, history.unsaid or "")
        for number, turn in enumerate(history.turns):
            own = [span for place, span in spans if place == number]
            offsets = model.tokenizer.backend.encode(turn, add_special_tokens=False).offsets
            labels += [*(any(start < span.stop and span.start < end for span in own) for start, end in offsets), False]
        return Marked(model.prompt(history), labels[-model.template.max_tokens :])

    def length(self, example: Marked) -> int:
        return len(example.source)

    def batch(self, model: Reading, examples: Sequence[Marked], rng: random.Random) -> tuple[Sequence[Marked], int]:
        return examples, len(examples)

    def loss(self, model: Reading, batch: Sequence[Marked]) -> Tensor:
        logits = model.selection([example.source for example in batch])
        labels = logits.new_tensor([label for example in batch for label in example.labels])
        return binary_cross_entropy_with_logits(logits, labels, reduction="sum")

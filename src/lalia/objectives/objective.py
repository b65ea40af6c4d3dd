"""What the trainer asks of a loss."""

import random
from collections.abc import Sequence
from typing import Protocol

from torch import Tensor


class Objective[Model, Example, Batch](Protocol):
    def length(self, example: Example) -> int:
        """The size of an example, in the unit of its task's batch size."""

    def batch(self, model: Model, examples: Sequence[Example], rng: random.Random) -> tuple[Batch, int]:
        """Make a batch, and count what its loss sums over.

        Corrupt, draw negatives and decode here: the model is in evaluation mode, and no gradient is kept.
        """

    def loss(self, model: Model, batch: Batch) -> Tensor:
        """The sum, never the mean. The trainer divides by the count of the whole update."""

"""The stage that trains the generator."""

from collections.abc import Sequence

from lalia import hardware
from lalia.dialogue import Dialogue
from lalia.models.causal import CausalModel
from lalia.objectives.next_token import NextToken
from lalia.training import Stage, Task

EPOCHS = 3
MIN_STEPS = 120
"""A very small data set is passed over more often, until its best validation loss."""
_TUNED_BATCH, _TUNED_RATE = 768, 1.6e-4


def batch_tokens() -> int:
    """As few as keep the device busy: with little data, more updates beat larger ones."""
    return _TUNED_BATCH if hardware.device().type == "cpu" else 4 * _TUNED_BATCH


def tokens_a_second(flops: float, parameters: int) -> float:
    """A rough forecast of training speed: six operations a parameter, at about half the device's peak."""
    return 0.55 * flops / (6 * parameters)


def generator_stage(
    model: CausalModel,
    train: Sequence[Dialogue],
    valid: Sequence[Dialogue],
    steps: int | None = None,
    rate: float | None = None,
) -> Stage:
    examples = NextToken.examples(model, train, openings=True)
    task = Task(NextToken(), examples, NextToken.examples(model, valid), batch_size=batch_tokens())
    steps_an_epoch = sum(len(window.ids) for window in examples) / task.batch_size
    epochs = None if steps else max(EPOCHS, min(MIN_STEPS / steps_an_epoch, 4 * EPOCHS))
    width = model.network.get_output_embeddings().in_features
    rate = rate or _TUNED_RATE * min(768 / width, 16)
    return Stage("Training the generator", [task], steps, epochs, rate=rate, whiten=True)

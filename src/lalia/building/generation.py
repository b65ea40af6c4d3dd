"""The stage that trains the generator."""

import statistics
from collections.abc import Sequence

from lalia import hardware
from lalia.dialogue import Dialogue
from lalia.models.causal import CausalModel
from lalia.objectives.next_token import NextToken
from lalia.training import Stage, Task
from lalia.vocabulary.fit import Savings

EPOCHS, EPOCHS_WITH_NEW_ROWS = 2, 3
MIN_STEPS = 100
"""A very small data set is passed over more often, until its best validation loss."""
_CPU_BATCH, _GPU_BATCH = 768, 2_048
_STEPS_AN_EPOCH = 150
"""Batches shrink, down to half, to make this many."""
# Tuned on XLM-R (a rate of 1.6e-4) and SmolLM2-135M (7e-4).
_RATE_SCALE, _NEW_ROWS_FACTOR = 2.1, 8.0


def batch_tokens() -> int:
    """As few as keep the device busy: with little data, more updates beat larger ones."""
    return _CPU_BATCH if hardware.device().type == "cpu" else _GPU_BATCH


def tokens_a_second(flops: float, parameters: int) -> float:
    """A rough forecast of training speed: six operations a parameter, at about half the device's peak."""
    return 0.55 * flops / (6 * parameters)


def generator_stage(
    model: CausalModel,
    savings: Savings,
    train: Sequence[Dialogue],
    valid: Sequence[Dialogue],
    steps: int | None = None,
    rate: float | None = None,
) -> Stage:
    examples = NextToken.examples(model, train, openings=True)
    tokens = sum(len(window.ids) for window in examples)
    batch = min(max(tokens // _STEPS_AN_EPOCH, batch_tokens() // 2), batch_tokens())
    task = Task(NextToken(), examples, NextToken.examples(model, valid), batch_size=batch)
    usual = EPOCHS_WITH_NEW_ROWS if savings.extended else EPOCHS
    epochs = None if steps else max(usual, min(MIN_STEPS * batch / tokens, 4 * usual))
    rate, factor = rate or _rate(model), _NEW_ROWS_FACTOR if savings.extended else 1.0
    return Stage("Training the generator", [task], steps, epochs, rate=rate, embedding_factor=factor, whiten=True)


def _rate(model: CausalModel) -> float:
    """Adam moves a weight by about the rate, so larger weights and narrower layers take a higher one."""
    spread = statistics.median(float(p.detach().std()) for p in model.parameters() if p.ndim == 2)
    return _RATE_SCALE * spread / int(model.network.get_output_embeddings().in_features)

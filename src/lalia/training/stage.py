"""What to train on, and for how long; and the record of how it went."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lalia.batching import Parts
from lalia.objectives.objective import Objective


@dataclass(frozen=True)
class Task:
    """An objective with its data. Every update takes one batch from each of a stage's tasks."""

    objective: Objective[Any, Any, Any]
    train: Sequence[Any]
    valid: Sequence[Any] = ()
    weight: float = 1.0
    batch_size: int = 1024
    """In the objective's unit of length, padding included."""
    micro_batch_size: int | None = None
    """How much of a batch goes through the model at once. It changes memory, not the update."""
    batch_examples: int | None = None
    """If given, every batch has this many examples, and `batch_size` only bounds what goes through at once."""
    more: Parts[Any] | None = None
    """To train on beside `train`, from data that is too large to hold."""


@dataclass(frozen=True)
class Stage:
    """The rate warms up, then falls to zero just as the first of `steps`, `epochs` and `seconds` runs out."""

    name: str
    tasks: Sequence[Task]
    steps: int | None = None
    epochs: float | None = None
    """Passes over the first task's data."""
    seconds: float | None = None
    rate: float = 2e-4
    embedding_factor: float = 1.0
    """Multiplies the rate of the embedding and output rows."""
    warmup: float = 0.08
    warmup_steps: int | None = None
    """In place of the share `warmup`. A stage that ends sooner never reaches its rate."""
    floor: float = 0.0
    """The share of the rate that is left at the end, for a stage that another goes on from."""
    betas: tuple[float, float] = (0.9, 0.98)
    weight_decay: float = 0.0
    clip: float = 1.0
    whiten: bool = False
    """See `lalia.training.whitening`."""
    divisible: bool = True
    """False where a batch's examples are one another's negatives, so that several processes must not share it out."""
    frozen: Sequence[str] = ()
    """Shell-style patterns for the names of the parameters that this stage leaves alone."""
    validations: int = 4
    """How many times to validate, evenly spaced, the last at the end. The best weights are kept."""
    patience: int = 2
    """Stop after this many validations in a row that are no better."""

    def __post_init__(self) -> None:
        if self.steps is None and self.epochs is None and self.seconds is None:
            raise ValueError(f"Stage {self.name!r} needs steps, epochs or seconds.")


@dataclass
class History:
    """One stage so far. Losses are means per counted unit, weighted over the tasks."""

    name: str
    losses: list[float] = field(default_factory=list)
    validations: list[tuple[int, float]] = field(default_factory=list)
    """Pairs of step and loss."""
    examples: int = 0
    seconds: float = 0.0
    allowance: float | None = None
    """The stage's `seconds` when it began, which a resumed run keeps to."""
    finished: bool = False

    @property
    def step(self) -> int:
        return len(self.losses)

    @property
    def best_step(self) -> int | None:
        return min(self.validations, key=lambda pair: pair[1])[0] if self.validations else None

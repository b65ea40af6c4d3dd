"""The order of a task's data, as a function of the seed alone, so that a resumed run sees the same."""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any

from lalia.batching import by_count, by_length
from lalia.training.stage import Task


class Feed:
    """A pass goes through the examples that are held, and then through any parts.

    Each part takes as many steps as the first, so that a run can resume without reading the earlier ones.
    """

    def __init__(self, task: Task, seed: str, skip: int) -> None:
        self._task, self._seed = task, seed
        self._first = task.more.make(0) if task.more else ()
        self._part_steps = len(self._batches(self._first, "0/0"))
        self.steps_an_epoch = len(self._batches(task.train, "0")) + self._parts * self._part_steps
        self._coming = self._after(skip)

    def take(self) -> list[Any]:
        return next(self._coming)

    @property
    def _parts(self) -> int:
        return self._task.more.count if self._task.more and self._first else 0

    def _after(self, skip: int) -> Iterator[list[Any]]:
        for epoch in itertools.count():
            held = self._batches(self._task.train, str(epoch))
            yield from held[skip:]
            skip = max(skip - len(held), 0)
            for part in range(self._parts):
                if self._task.more and skip < self._part_steps:
                    batches = self._batches((part and self._task.more.make(part)) or self._first, f"{epoch}/{part}")
                    yield from itertools.islice(itertools.cycle(batches), skip, self._part_steps)
                skip = max(skip - self._part_steps, 0)

    def _batches(self, examples: Sequence[Any], name: str) -> list[list[Any]]:
        task, rng = self._task, random.Random(f"{self._seed}/{name}")
        lengths = [*map(task.objective.length, examples)]
        if task.batch_examples:
            found = by_count(lengths, task.batch_examples, rng)
        else:
            found = by_length(lengths, task.batch_size, rng)
        return [[examples[i] for i in batch] for batch in found]

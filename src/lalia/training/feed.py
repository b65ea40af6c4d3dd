"""The order of a task's data, as a function of the seed alone, so that a resumed run sees the same."""

import itertools
import random
from collections.abc import Iterator
from typing import Any

from lalia.batching import by_count, by_length
from lalia.training.stage import Task


class Feed:
    def __init__(self, task: Task, seed: str, skip: int) -> None:
        self._task, self._seed = task, seed
        self._lengths = [task.objective.length(example) for example in task.train]
        self.steps_an_epoch = len(self._epoch(0))
        batches = (batch for epoch in itertools.count() for batch in self._epoch(epoch))
        self._batches: Iterator[list[int]] = itertools.islice(batches, skip, None)

    def take(self) -> list[Any]:
        return [self._task.train[i] for i in next(self._batches)]

    def _epoch(self, epoch: int) -> list[list[int]]:
        task, rng = self._task, random.Random(f"{self._seed}/{epoch}")
        if task.batch_examples:
            return by_count(self._lengths, task.batch_examples, rng)
        return by_length(self._lengths, task.batch_size, rng)

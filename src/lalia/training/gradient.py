"""The gradient of one update: in as many passes as memory needs, and shared among any other processes."""

import random
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from lalia import hardware
from lalia.batching import by_length
from lalia.console import note
from lalia.errors import LaliaError
from lalia.training import team
from lalia.training.replaying import Replays
from lalia.training.stage import Stage, Task
from lalia.training.whitening import Whitening

Examples = Sequence[Sequence[Any]]
"""Some for each task."""
_MOST_HALVINGS = 12


class Gradient:
    def __init__(self, model: nn.Module, stage: Stage, directions: Whitening, shared: bool) -> None:
        self._model, self._stage, self.directions, self._shared, self._halvings = model, stage, directions, shared, 0
        # On a CPU, recurrent layers are slower in bf16.
        plain = hardware.device().type == "cpu" and any(isinstance(own, nn.RNNBase) for own in model.modules())
        self._autocast: Callable[[], AbstractContextManager[Any]] = nullcontext if plain else hardware.autocast
        self.parameters = {name: value for name, value in model.named_parameters() if value.requires_grad}
        # Gradients that are freed and made anew at each step fragment the heap, which then grows without end.
        self._sums = [torch.zeros_like(parameter) for parameter in self.parameters.values()]
        for parameter, own in zip(self.parameters.values(), self._sums, strict=True):
            parameter.grad = own
        self._replays = Replays.of(model, stage)

    def find(self, examples: Examples, step: int, seed: str) -> float:
        """It gives the loss. All of its randomness comes from `seed`."""
        count = team.size() if self._shared else 1
        if self._shared:
            team.tell([([own[i::count] for own in examples], step, f"{seed}/{i}") for i in range(1, count)])
        self.directions.observe(step)
        loss = self.share([own[::count] for own in examples], seed)
        self.directions.refresh()
        return loss

    def share(self, examples: Examples, seed: str) -> float:
        """This process's part."""
        weights, products = list(self.parameters.values()), self.directions.products
        if self._shared:
            team.hand_out([*weights, *self.directions.settled])
        made, counts, halvings = *self._in_memory(lambda: self._batches(examples, seed)), self._halvings
        if not all(counts := team.totals(counts) if self._shared else counts):
            raise LaliaError(f"{self._stage.name}: a batch has nothing to learn from. Check that it has replies.")
        loss = self._in_memory(
            lambda: self._backward(made if self._halvings == halvings else self._batches(examples, seed)[0], counts)
        )
        if not self._shared:
            return loss
        others = team.collected([*self._sums, *products])
        # Through autograd, so that a hook that masks a weight's gradient also masks the helpers'.
        torch.autograd.backward(weights, others[: len(weights)])
        for product, other in zip(products, others[len(weights) :], strict=True):
            product += other
        return team.totals([loss])[0]

    @torch.no_grad()
    def validate(self) -> float:
        def mean(task: Task) -> float:
            batches, count = self._made(task, task.valid, random.Random(0))
            with self._autocast():
                return sum(float(task.objective.loss(self._model, batch)) for batch in batches) / max(count, 1)

        return self._in_memory(lambda: sum(task.weight * mean(task) for task in self._stage.tasks))

    def _backward(self, made: Sequence[Sequence[Any]], counts: Sequence[float]) -> float:
        torch._foreach_zero_(self._sums)
        self._model.train()
        total: Tensor | float = 0.0
        for task, batches, count in zip(self._stage.tasks, made, counts, strict=True):
            for batch in batches:
                if self._replays and not self.directions.products:
                    loss = self._replays.backward(batch, task.weight / count)
                else:
                    with self._autocast():
                        loss = task.objective.loss(self._model, batch) * (task.weight / count)
                    loss.backward()
                total = total + loss.detach()
        return float(total)

    def _batches(self, examples: Examples, seed: str) -> tuple[list[list[Any]], list[float]]:
        rng = random.Random(seed)
        hardware.seed(rng.getrandbits(63))
        made = [self._made(task, chosen, rng) for task, chosen in zip(self._stage.tasks, examples, strict=True)]
        return [batches for batches, _ in made], [count for _, count in made]

    @torch.no_grad()
    def _made(self, task: Task, examples: Sequence[Any], rng: random.Random) -> tuple[list[Any], int]:
        self._model.eval()
        room = (task.micro_batch_size or task.batch_size) >> self._halvings
        parts = by_length([task.objective.length(example) for example in examples], room)
        with self._autocast():
            made = [task.objective.batch(self._model, [examples[i] for i in part], rng) for part in parts]
        return [batch for batch, _ in made], sum(count for _, count in made)

    def _in_memory[Result](self, work: Callable[[], Result]) -> Result:
        while self._halvings <= _MOST_HALVINGS:
            try:
                return work()
            except torch.OutOfMemoryError:
                self._halvings += 1
                self._replays = Replays.of(self._model, self._stage)
            if self._halvings == 1:
                note(f"{self._stage.name}: the device is out of memory, so each update is made in more passes.")
        raise LaliaError(
            f"{self._stage.name}: not even one example fits in the device's memory. Choose a smaller base."
        )

"""The gradient of one update: in as many passes as memory needs, and shared among any other processes."""

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from lalia import hardware
from lalia.batching import by_length
from lalia.console import note
from lalia.errors import LaliaError
from lalia.training import team
from lalia.training.stage import Stage, Task
from lalia.training.whitening import Whitening, whitening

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
                with self._autocast():
                    loss = task.objective.loss(self._model, batch) * (task.weight / count)
                loss.backward()
                total = total + loss.detach()
        return float(total)

    def _batches(self, examples: Examples, seed: str) -> tuple[list[list[Any]], list[float]]:
        rng = random.Random(seed)
        torch.manual_seed(rng.getrandbits(63))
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
            if self._halvings == 1:
                note(f"{self._stage.name}: the device is out of memory, so each update is made in more passes.")
        raise LaliaError(
            f"{self._stage.name}: not even one example fits in the device's memory. Choose a smaller base."
        )


@contextmanager
def gradient_of(model: nn.Module, stage: Stage) -> Iterator[Gradient]:
    if shared := team.size() > 1 and stage.divisible:
        bare = replace(stage, tasks=[replace(task, train=(), valid=()) for task in stage.tasks])
        team.tell([(model, bare)] * (team.size() - 1))
    with whitening(model, stage.whiten) as directions:
        yield Gradient(model, stage, directions, shared)


def help_if_helper() -> None:
    """In a helper, this never returns."""
    if not team.join():
        return
    hardware.reuse_memory()
    message = team.hear()
    while message is not None:
        model, stage = message
        with whitening(model, stage.whiten) as directions:
            gradient = Gradient(model, stage, directions, shared=True)
            while (message := team.hear()) and not isinstance(message[0], nn.Module):
                examples, step, seed = message
                directions.observe(step)
                for product in directions.products:
                    product.zero_()
                gradient.share(examples, seed)
    sys.exit(0)

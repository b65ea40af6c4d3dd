"""One stage's optimiser: a weighted update, a validation loss, and the state that a checkpoint holds."""

import math
import random
from collections.abc import Sequence
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from lalia import hardware
from lalia.errors import LaliaError
from lalia.models.loading import vocabulary_layers
from lalia.training.checkpoint import Groups
from lalia.training.feed import micro_batches
from lalia.training.stage import Stage, Task
from lalia.training.whitening import Whitening


class Updater:
    def __init__(self, accelerator: Accelerator, model: nn.Module, stage: Stage, whitening: Whitening) -> None:
        self._accelerator, self._model, self._stage, self._whitening = accelerator, model, stage, whitening
        self.parameters = {name: value for name, value in model.named_parameters() if value.requires_grad}
        # Gradients that are freed and made anew at each step fragment the heap, which then grows without end.
        for parameter in self.parameters.values():
            parameter.grad = torch.zeros_like(parameter)
        rows = {layer.weight for layer in vocabulary_layers(model)}
        trained = self.parameters.values()
        groups = [
            {"params": [p for p in trained if p.ndim > 1 and p not in rows], "weight_decay": stage.weight_decay},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
            {"params": [p for p in trained if p in rows], "weight_decay": 0.0, "factor": stage.embedding_factor},
        ]
        self._optimizer = torch.optim.AdamW(groups, betas=stage.betas, fused=accelerator.device.type in ("cpu", "cuda"))

    def update(self, examples: Sequence[Sequence[Any]], rate: float, step: int, seed: str) -> float:
        """Take one step on a batch for each task. All of its randomness comes from `seed`."""
        if step == 0 and len(self._whitening):
            # Find the directions first: Adam would remember one undamped gradient for many steps.
            self._backward(examples, step, seed)
        loss = self._backward(examples, step, seed)
        norm = self._accelerator.clip_grad_norm_(self.parameters.values(), self._stage.clip)
        if not math.isfinite(loss + float(norm)):
            raise LaliaError(
                f"{self._stage.name}: the loss or its gradient is not a number at step {step + 1}. "
                "Lower the learning rate, or choose another base model."
            )
        for group in self._optimizer.param_groups:
            group["lr"] = rate * group.get("factor", 1.0)
        self._optimizer.step()
        return loss

    @torch.no_grad()
    def validate(self) -> float:
        total = 0.0
        for task in self._stage.tasks:
            batches, count = self._batches(task, task.valid, random.Random(0))
            with hardware.autocast():
                total += task.weight * sum(float(task.objective.loss(self._model, b)) for b in batches) / max(count, 1)
        return total

    def state(self) -> Groups:
        moments = {
            f"{name}/{part}": tensor
            for name, parameter in self.parameters.items()
            for part, tensor in self._optimizer.state.get(parameter, {}).items()
        }
        return {"optimizer": moments, "whitening": self._whitening.state_dict()}

    def restore(self, groups: Groups) -> None:
        for key, tensor in groups["optimizer"].items():
            name, _, part = key.rpartition("/")
            self._optimizer.state[self.parameters[name]][part] = tensor.to(self._accelerator.device)
        self._whitening.load_state_dict(groups.get("whitening", {}))

    def _backward(self, examples: Sequence[Sequence[Any]], step: int, seed: str) -> float:
        rng = random.Random(seed)
        torch.manual_seed(rng.getrandbits(63))
        self._optimizer.zero_grad(set_to_none=False)
        total: Tensor | float = 0.0
        with self._whitening.observing(step):
            for task, chosen in zip(self._stage.tasks, examples, strict=True):
                batches, count = self._batches(task, chosen, rng)
                if not count:
                    raise LaliaError(
                        f"{self._stage.name}: a batch has nothing to learn from. Check that it has replies."
                    )
                self._model.train()
                for batch in batches:
                    with hardware.autocast():
                        loss = task.objective.loss(self._model, batch) * (task.weight / count)
                    self._accelerator.backward(loss)
                    total = total + loss.detach()
        return float(total)

    @torch.no_grad()
    def _batches(self, task: Task, examples: Sequence[Any], rng: random.Random) -> tuple[list[Any], int]:
        self._model.eval()
        with hardware.autocast():
            made = [task.objective.batch(self._model, part, rng) for part in micro_batches(task, examples)]
        return [batch for batch, _ in made], sum(count for _, count in made)

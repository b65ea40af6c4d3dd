"""A stage whose weights, gradients and optimiser are divided among the processes, by PyTorch's FSDP.

Every process trains a copy of the model, and makes each call that the first one makes.
"""

import os
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor

from lalia import hardware
from lalia.errors import LaliaError
from lalia.objectives.objective import Objective
from lalia.training import team
from lalia.training.checkpoint import Groups
from lalia.training.gradient import Examples, Gradient
from lalia.training.replaying import predicts_next_tokens
from lalia.training.stage import Stage, Task
from lalia.training.update import Updater
from lalia.training.whitening import Whitening, whitening

_BYTES_A_PARAMETER, _MEMORY_SHARE = 16, 0.5


def is_wanted(model: nn.Module, stage: Stage) -> bool:
    """If it is asked for, or if the whole would take over half a GPU. Adapters are small, and are never divided."""
    size = _BYTES_A_PARAMETER * sum(own.numel() for own in model.parameters()) / 2**30
    asked = os.environ.get("ACCELERATE_USE_FSDP", "").lower() in ("true", "1")
    possible = all(own.requires_grad for own in model.parameters()) and predicts_next_tokens(model, stage)
    return possible and (asked or 0 < _MEMORY_SHARE * hardware.gpu_gigabytes() < size)


@contextmanager
def sharded(model: nn.Module, stage: Stage) -> Iterator[ShardedUpdater]:
    """It uses `model` up."""
    mesh, losses = init_device_mesh(hardware.device().type, (team.size(),)), _Losses(model)
    stacks = [own for own in model.modules() if isinstance(own, nn.ModuleList)]
    inner = {part for stack in stacks for layer in stack for part in layer.modules()}
    for part in [*(layer for stack in stacks if stack not in inner for layer in stack), losses]:
        fully_shard(part, mesh=mesh, reshard_after_forward=True)
    with whitening(model, stage.whiten) as directions:
        yield ShardedUpdater(model, stage, _ShardedGradient(losses, stage, directions), mesh)


class _Losses(nn.Module):
    """Weights are gathered when a module is called, which an objective need not do."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, objective: Objective[Any, Any, Any], batch: Any) -> Tensor:
        return objective.loss(self.model, batch)


class _ShardedGradient(Gradient):
    def __init__(self, losses: _Losses, stage: Stage, directions: Whitening) -> None:
        super().__init__(losses.model, stage, directions, shared=False)
        self._losses = losses

    def find(self, examples: Examples, step: int, seed: str) -> float:
        self.directions.observe(step, helper=distributed.get_rank() > 0)
        torch._foreach_zero_(self._sums)
        hardware.seed(random.Random(f"{seed}/{distributed.get_rank()}").getrandbits(63))
        total = 0.0
        for task, chosen in zip(self._stage.tasks, examples, strict=True):
            for loss in self._passes(task, chosen, training=True):
                (loss * team.size()).backward()  # FSDP takes the mean of the processes' gradients.
                total += float(loss.detach())
        for product in self.directions.products:
            distributed.all_reduce(product)
        self.directions.refresh()
        return team.totals([total])[0]

    @torch.no_grad()
    def validate(self) -> float:
        tasks = [task for task in self._stage.tasks if task.valid]
        return team.totals([sum(float(loss) for task in tasks for loss in self._passes(task, task.valid, False))])[0]

    def _passes(self, task: Task, examples: Sequence[Any], training: bool) -> Iterator[Tensor]:
        """All the processes must make as many, so one that runs out repeats a batch, for nothing."""
        count, rank = team.size(), distributed.get_rank()
        shares = [self._made(task, examples[i::count], random.Random(0)) for i in range(count)]
        scale, own = task.weight / sum(counted for _, counted in shares), shares[rank][0]
        self._model.train(training)
        for i, spare in enumerate(max(shares, key=lambda share: len(share[0]))[0]):
            with hardware.autocast():
                loss = self._losses(task.objective, own[i] if i < len(own) else spare)
            yield loss * (scale * (i < len(own)))


class ShardedUpdater(Updater):
    def __init__(self, model: nn.Module, stage: Stage, gradient: Gradient, mesh: DeviceMesh) -> None:
        super().__init__(model, stage, gradient)
        self._mesh = mesh

    def update(self, examples: Examples, rate: float, step: int, seed: str) -> float:
        self._tell("update", examples, rate, step, seed)
        try:
            return super().update(examples, rate, step, seed)
        except torch.OutOfMemoryError:
            raise LaliaError(f"{self._stage.name}: a device is out of memory. Start more processes.") from None

    def validate(self) -> float:
        self._tell("validate")
        return super().validate()

    def weights(self) -> dict[str, Tensor]:
        self._tell("weights")
        return _whole(self.parameters)

    def state(self) -> Groups:
        self._tell("state")
        return {name: _whole(group) for name, group in super().state().items()}

    def restore(self, groups: Groups) -> None:
        """The moments come from the first process one at a time, as no device has room for them all."""
        moments = groups["optimizer"]
        shapes = {key: own.to("meta") for key, own in moments.items()}
        self._tell("restore", {"whitening": groups.get("whitening", {}), "optimizer": shapes})
        parts = {}
        for key, own in moments.items():
            own = torch.empty_like(own, device=hardware.device()) if own.is_meta else own.to(hardware.device())
            distributed.broadcast(own, 0)
            like = self.parameters[key.rpartition("/")[0]]
            assert isinstance(like, DTensor)
            parts[key] = distribute_tensor(own, self._mesh, like.placements, src_data_rank=None) if own.ndim else own
        super().restore({**groups, "optimizer": parts})

    def _tell(self, *call: object) -> None:
        if not distributed.get_rank():
            team.tell([call] * (team.size() - 1))


def _whole(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Every process must take part, but only the first keeps them."""
    found = ((name, own.full_tensor() if isinstance(own, DTensor) else own) for name, own in tensors.items())
    return {name: own.detach().cpu() for name, own in found if not distributed.get_rank()}

"""One stage's optimiser, and the state that a checkpoint holds."""

import math

import torch
from torch import Tensor, nn

from lalia import hardware
from lalia.errors import LaliaError
from lalia.models.loading import vocabulary_layers
from lalia.training.checkpoint import Groups
from lalia.training.gradient import Examples, Gradient
from lalia.training.stage import Stage


class Updater:
    def __init__(self, model: nn.Module, stage: Stage, gradient: Gradient) -> None:
        self._stage, self.gradient, self.parameters = stage, gradient, gradient.parameters
        rows = {layer.weight for layer in vocabulary_layers(model)}
        trained = self.parameters.values()
        groups = [
            {"params": [p for p in trained if p.ndim > 1 and p not in rows], "weight_decay": stage.weight_decay},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
            {"params": [p for p in trained if p in rows], "weight_decay": 0.0, "factor": stage.embedding_factor},
        ]
        self._optimizer = torch.optim.AdamW(groups, betas=stage.betas, fused=hardware.device().type in ("cpu", "cuda"))

    def update(self, examples: Examples, rate: float, step: int, seed: str) -> float:
        """Take one step on a batch for each task."""
        if step == 0 and len(self.gradient.directions):
            # Find the directions first: Adam would remember one undamped gradient for many steps.
            self.gradient.find(examples, step, seed)
        loss = self.gradient.find(examples, step, seed)
        norm = nn.utils.clip_grad_norm_(self.parameters.values(), self._stage.clip)
        if hasattr(norm, "full_tensor"):  # The weights are divided among processes.
            norm = norm.full_tensor()
        if not math.isfinite(loss + float(norm)):
            raise LaliaError(
                f"{self._stage.name}: the loss or its gradient is not a number at step {step + 1}. "
                "Lower the learning rate, or choose another base model."
            )
        for group in self._optimizer.param_groups:
            group["lr"] = rate * group.get("factor", 1.0)
        self._optimizer.step()
        return loss

    def validate(self) -> float:
        return self.gradient.validate()

    def weights(self) -> dict[str, Tensor]:
        """Those that are trained, as they are now."""
        return dict(self.parameters)

    def state(self) -> Groups:
        moments = {
            f"{name}/{part}": tensor
            for name, parameter in self.parameters.items()
            for part, tensor in self._optimizer.state.get(parameter, {}).items()
        }
        return {"optimizer": moments, "whitening": self.gradient.directions.state_dict()}

    def restore(self, groups: Groups) -> None:
        for key, tensor in groups["optimizer"].items():
            name, _, part = key.rpartition("/")
            self._optimizer.state[self.parameters[name]][part] = tensor.to(hardware.device())
        self.gradient.directions.load_state_dict(groups.get("whitening", {}))

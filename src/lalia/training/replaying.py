"""A generator's forward and backward pass in a few fixed shapes, each of which a GPU replays as a CUDA graph."""

import os
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lalia import hardware
from lalia.graphs import Graphs, rounded
from lalia.models.replying import ReplyModel
from lalia.models.template import Pair, Window
from lalia.objectives.next_token import NextToken
from lalia.training.stage import Stage

_LEAST_TOKENS, _IGNORED = 16, -100
_FAMILIES = {"bert", "roberta", "xlm-roberta", "camembert", "gpt2", "xglm", "llama", "qwen2", "qwen3", "t5", "mt5"}
"""Their passes never wait for the device."""


def is_wanted() -> bool:
    return hardware.device().type == "cuda" and os.environ.get("LALIA_RUNTIME", "").lower() != "torch"


def predicts_next_tokens(model: nn.Module, stage: Stage) -> bool:
    """Whether every batch takes the same way through the same layers."""
    return isinstance(model, ReplyModel) and all(type(task.objective).loss is NextToken.loss for task in stage.tasks)


class Replays:
    def __init__(self, model: ReplyModel) -> None:
        self._model, self._passes = model, dict[object, tuple[dict[str, Tensor], Callable[[], Tensor]]]()
        self._graphs = Graphs(model.device, "Training")

    @classmethod
    def of(cls, model: nn.Module, stage: Stage) -> Replays | None:
        if is_wanted() and predicts_next_tokens(model, stage):
            assert isinstance(model, ReplyModel)
            return cls(model) if model.network.config.model_type in _FAMILIES else None
        return None

    def backward(self, windows: Sequence[Window], scale: float) -> Tensor:
        """Add to the gradients, which must stay where they are, and give the loss. Both are multiplied by `scale`."""
        inputs = self.inputs(windows, scale)
        if (shape := tuple(own.shape for own in inputs.values())) not in self._passes:
            held = {name: own.clone() for name, own in inputs.items()}
            held["scale"].zero_()  # So that the runs before a capture add nothing.
            self._passes[shape] = held, self._graphs.captured(lambda: self.run(**held))
        held, replay = self._passes[shape]
        for name, own in inputs.items():
            held[name].copy_(own)
        return replay().clone()

    def inputs(self, windows: Sequence[Window], scale: float) -> dict[str, Tensor]:
        """Rows that count for nothing are added, and are so long that every size becomes a round one."""
        model, end = self._model, self._model.template.end

        def filler(lengths: list[int]) -> list[int]:
            return [end] * max(*lengths, min(rounded(max(*lengths, _LEAST_TOKENS)), model.template.max_tokens))

        ids, sources = filler([len(own.ids) for own in windows]), [w.source for w in windows if isinstance(w, Pair)]
        labelled = [False] + [True] * (len(ids) - 1)
        spare = Pair(ids, labelled, filler([*map(len, sources)])) if sources else Window(ids, labelled)
        wanted, inputs = model.laid_out([*windows, *[spare] * (rounded(len(windows), 4) + 1 - len(windows))])
        true = [token for window in windows for token in window.targets]
        wanted[len(windows) :] = False
        targets = torch.full_like(wanted, _IGNORED, dtype=torch.long)
        targets.masked_scatter_(wanted, torch.tensor(true, dtype=torch.long, device=model.device))
        return {**inputs, "targets": targets, "scale": torch.tensor(scale, device=model.device)}

    def run(self, targets: Tensor, scale: Tensor, **inputs: Tensor) -> Tensor:
        with hardware.autocast(cached=False):
            logits = self._model.network(**inputs, use_cache=False).logits.flatten(0, 1)
        logits = logits.float() * self._model.template.sharpness
        loss = cross_entropy(logits, targets.flatten(), ignore_index=_IGNORED, reduction="sum") * scale
        loss.backward()
        return loss.detach()

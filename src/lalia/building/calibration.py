"""Taking back the overconfidence that passing over a small data set leaves."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch.nn.functional import cross_entropy

from lalia import hardware
from lalia.batching import by_length
from lalia.models.replying import ReplyModel
from lalia.models.template import Window

TOKENS = 4_000
_SHARPNESS = (1.0, 0.97, 0.94, 0.91, 0.88, 0.85, 0.8)


@torch.no_grad()
def calibrate(model: ReplyModel, valid: Sequence[Window]) -> None:
    """Scale the logits by the factor that makes a sample of the validation replies likeliest."""
    sample = valid[:: sum(map(len, valid)) // TOKENS + 1]
    losses = torch.zeros(len(_SHARPNESS))
    for batch in by_length([len(window) for window in sample], 1_024):
        with hardware.autocast():
            logits = model.predict([sample[i] for i in batch])
        true = torch.tensor([token for i in batch for token in sample[i].targets], device=logits.device)
        losses += torch.stack([cross_entropy(logits * factor, true, reduction="sum") for factor in _SHARPNESS]).cpu()
    model.template = replace(model.template, sharpness=model.template.sharpness * _SHARPNESS[int(losses.argmin())])

"""Rows of unequal length as one tensor."""

from collections.abc import Sequence

import torch
from torch import Tensor


def padded(rows: Sequence[Sequence[int]], device: torch.device, left: bool = False) -> tuple[Tensor, Tensor]:
    """The rows filled up with zeros, and a mask that is true where a value is real."""
    lengths = torch.tensor([len(row) for row in rows])
    mask = torch.arange(int(lengths.max())) < lengths[:, None]
    mask = mask.flip(1) if left else mask
    values = torch.zeros(mask.shape, dtype=torch.long)
    values[mask] = torch.tensor([value for row in rows for value in row], dtype=torch.long)
    return values.to(device, non_blocking=True), mask.to(device, non_blocking=True)


def attention_bias(sees: Tensor, dtype: torch.dtype) -> Tensor:
    """From which columns each position of each row may see, to the mask that transformers takes as it is."""
    return (~sees[:, None] * -1e9).to(dtype)

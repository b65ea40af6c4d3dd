"""Several processes, as torchrun and accelerate launch start them. The first runs the command, and alone writes.

The others are helpers, which only do what it tells them. So stopping and resuming need know nothing of them.
"""

import atexit
import io
import os
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

from lalia import hardware

_PATIENCE = timedelta(days=7)
"""Helpers wait through all that the first process does between two stages."""
_BUCKET_NUMBERS = 2**24


def size() -> int:
    return int(os.environ.get("WORLD_SIZE") or 1)


def join() -> bool:
    """Whether this process is a helper."""
    if size() > 1 and not distributed.is_initialized():
        distributed.init_process_group("cpu:gloo" + ",cuda:nccl" * torch.cuda.is_available(), timeout=_PATIENCE)
        if distributed.get_rank() == 0:
            atexit.register(distributed.destroy_process_group)
    return size() > 1 and distributed.get_rank() > 0


def tell(messages: Sequence[Any]) -> None:
    """One for each helper."""
    packed = [b""]
    for message in messages:
        torch.save(message, stream := io.BytesIO())
        packed.append(stream.getvalue())
    distributed.scatter_object_list([None], packed)


def hear() -> Any:
    """The next message, or None once the first process has ended."""
    received: list[Any] = [None]
    try:
        distributed.scatter_object_list(received)
    except RuntimeError:
        return None
    # What the first process had on its GPU goes to this one's.
    return torch.load(io.BytesIO(received[0]), {"cuda:0": str(hardware.device())}, weights_only=False)


def totals(numbers: Sequence[float]) -> list[float]:
    """Over all the processes."""
    distributed.all_reduce(summed := torch.tensor(numbers, dtype=torch.float64))
    return summed.tolist()


@torch.no_grad()
def hand_out(tensors: Sequence[Tensor]) -> None:
    """Every process gets the first one's values."""
    for bucket in _buckets(tensors):
        distributed.broadcast(flat := torch.cat([own.flatten() for own in bucket]), 0)
        for own, part in zip(bucket, _parts(flat, bucket), strict=True) if distributed.get_rank() else ():
            own.copy_(part)


def collected(tensors: Sequence[Tensor]) -> list[Tensor]:
    """In the first process, the sums of the helpers' values."""
    sums = []
    for bucket in _buckets(tensors):
        flat = torch.cat([own.flatten() for own in bucket])
        distributed.reduce(flat if distributed.get_rank() else flat.zero_(), 0)
        sums += _parts(flat, bucket)
    return sums


def _buckets(tensors: Sequence[Tensor]) -> list[list[Tensor]]:
    buckets, held = list[list[Tensor]](), _BUCKET_NUMBERS
    for tensor in tensors:
        if (held := held + tensor.numel()) > _BUCKET_NUMBERS:
            buckets.append([])
            held = tensor.numel()
        buckets[-1].append(tensor)
    return buckets


def _parts(flat: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    return [part.view_as(own) for part, own in zip(flat.split([own.numel() for own in like]), like, strict=True)]

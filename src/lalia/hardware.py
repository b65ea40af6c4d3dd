"""The device, its best number format, and how fast it is."""

import ctypes
import os
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from accelerate import PartialState

# PyTorch keeps a compiled CPU kernel for each shape that it meets. Dialogues bring ever new shapes, and at the
# default of 1,024 kernels the heap grows by gigabytes. These are read at the first matrix product.
for _name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_name, "64")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def device() -> torch.device:
    return torch.device(PartialState().device)


@cache
def compute_dtype() -> torch.dtype:
    """bf16 where the hardware multiplies in it, else fp32. Never fp16, whose range many models overflow."""
    kind = device().type
    if kind == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = kind == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def autocast(cached: bool = True) -> torch.autocast:
    return torch.autocast(device().type, torch.bfloat16, compute_dtype() == torch.bfloat16, cached)


def seed(value: int) -> None:
    """torch.manual_seed formats a traceback for each kind of device that is not there, which a small step notices."""
    (torch.default_generator if device().type == "cpu" else torch).manual_seed(value)


@contextmanager
def seeded(value: int) -> Iterator[None]:
    """Around the making of weights. The CPU's random numbers go on afterwards as if nothing had been made."""
    with torch.random.fork_rng(devices=[]):
        seed(value)
        yield


def gpu_gigabytes() -> float:
    """The memory of the GPU in use, or 0."""
    return float(torch.cuda.get_device_properties(device()).total_memory / 2**30) if device().type == "cuda" else 0.0


def flops() -> float:
    """Floating-point operations a second on a matrix product, measured in a moment."""
    size = 768 if device().type == "cpu" else 4096
    matrix = torch.ones(size, size, dtype=compute_dtype(), device=device())
    best = float("inf")
    for _ in range(8):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        best = min(best, time.perf_counter() - start)
    return 2 * size**3 / best


@cache
def reuse_memory() -> None:
    """Stop glibc from handing activations back to the system, only to fault them in again at the next step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)

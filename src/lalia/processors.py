"""What there is to compute on, found out without importing torch where that is possible."""

import os
import platform
import shutil
from functools import cache
from pathlib import Path


def cores() -> int:
    return os.process_cpu_count() or 1


@cache
def integer_sums_overflow() -> bool:
    """An x86 CPU without VNNI adds pairs of 8-bit products in 16 bits, so weights must keep to 7."""
    flags = Path("/proc/cpuinfo")
    return platform.machine() in ("x86_64", "AMD64") and not (flags.exists() and "_vnni" in flags.read_text())


def has_gpu() -> bool:
    if not (shutil.which("nvidia-smi") or shutil.which("rocm-smi")):
        return False
    from lalia import hardware

    return hardware.device().type == "cuda"

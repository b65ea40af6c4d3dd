"""Running the command line as a user would, with its time and peak memory."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float
    gigabytes: float


def lalia(*arguments: object, status: int = 0) -> Run:
    start = time.monotonic()
    with subprocess.Popen([sys.executable, "-m", "lalia", *map(str, arguments)], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read().decode()
        _, ended, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(ended) != status:
        sys.exit(f"lalia {arguments[0]} failed")
    return Run(output, time.monotonic() - start, usage.ru_maxrss * 1024 / 1e9)


def report(name: str, run: Run) -> None:
    print(f"{name}: {run.seconds:.2f} s, {run.gigabytes:.1f} GB", flush=True)


def measure(bot: Path, data: Path, metrics: str, *options: object) -> None:
    run = lalia("eval", bot, data, "--metrics", metrics, "--json", *options)
    result = json.loads(run.output)
    report(f"eval on {data.name}", run)
    for name, found in result["metrics"].items():
        interval = f"{found['low']:.3f} to {found['high']:.3f}"
        print(f"  {name}: {found['value']:.3f} ({interval}), {result['replies'][name]:,} replies", flush=True)

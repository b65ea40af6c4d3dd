"""Running the command line as a user would, with its time and peak memory."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

# A child starts with its parent's peak, so a small process stands between.
_WATCHER = """
import os, sys
_, ended, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    file.write(str(usage.ru_maxrss))
sys.exit(os.waitstatus_to_exitcode(ended))
"""


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float
    gigabytes: float


def lalia(*arguments: object, status: int = 0, typed: str | None = None) -> Run:
    start = time.monotonic()
    with tempfile.NamedTemporaryFile("r") as peak:
        command = [sys.executable, "-S", "-c", _WATCHER, peak.name, sys.executable, "-m", "lalia", *map(str, arguments)]
        done = subprocess.run(command, input=typed, stdout=subprocess.PIPE, encoding="utf-8", check=False)
        if done.returncode != status:
            sys.exit(f"lalia {arguments[0]} failed")
        return Run(done.stdout, time.monotonic() - start, int(peak.read()) * 1024 / 1e9)


def report(name: str, run: Run) -> None:
    print(f"{name}: {run.seconds:.2f} s, {run.gigabytes:.1f} GB", flush=True)


def measure(bot: Path, data: Path, metrics: str, *options: object) -> None:
    run = lalia("eval", bot, data, "--metrics", metrics, "--json", *options)
    result = json.loads(run.output)
    report(f"eval on {data.name}", run)
    for name, found in result["metrics"].items():
        interval = f"{found['low']:.3f} to {found['high']:.3f}"
        print(f"  {name}: {found['value']:.3f} ({interval}), {result['replies'][name]:,} replies", flush=True)

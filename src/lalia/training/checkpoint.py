"""A training run in one safetensors file, replaced atomically."""

import json
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from lalia.errors import LaliaError
from lalia.files import scratch_beside, settle, writing
from lalia.training.stage import History

FORMAT_VERSION = 1
MIN_INTERVAL_SECONDS = 20.0
MAX_TIME_SHARE = 0.025

Groups = Mapping[str, Mapping[str, Tensor]]


class Checkpoints:
    """`identity` names the data and settings. A file that was saved under another is refused."""

    def __init__(self, path: Path | None, identity: str) -> None:
        self._path, self._identity = path, identity
        self._next = time.monotonic() + MIN_INTERVAL_SECONDS

    @property
    def due(self) -> bool:
        return self._path is not None and time.monotonic() >= self._next

    def save(self, histories: list[History], groups: Groups) -> None:
        if self._path is None:
            return
        start = time.monotonic()
        tensors = {f"{g}/{name}": t.detach().contiguous() for g, group in groups.items() for name, t in group.items()}
        record = {"format": FORMAT_VERSION, "identity": self._identity, "stages": [asdict(h) for h in histories]}
        # safetensors has a temporary file of its own, which a kill would leave beside the checkpoint.
        with scratch_beside(self._path) as scratch, writing(self._path):
            save_file(tensors, whole := scratch / self._path.name, {"lalia": json.dumps(record)})
            settle(whole, self._path)
        now = time.monotonic()
        self._next = now + max(MIN_INTERVAL_SECONDS, (now - start) / MAX_TIME_SHARE)

    def load(self) -> tuple[list[History], dict[str, dict[str, Tensor]]]:
        if self._path is None or not self._path.exists():
            return [], {}
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(self._path, "pt") as file:
                record = json.loads(file.metadata()["lalia"])
                if record["format"] > FORMAT_VERSION:
                    raise LaliaError(f"{self._path} was written by a newer Lalia. Upgrade to go on from it.")
                if record["identity"] != self._identity:
                    raise LaliaError(f"{self._path} is from other data or settings. Delete it to start again.")
                for key in file.keys():  # noqa: SIM118 (the file is not iterable)
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except SafetensorError as error:
            raise LaliaError(f"{self._path} is damaged ({error}). Delete it to start again.") from error
        return TypeAdapter(list[History]).validate_python(record["stages"]), groups


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], bool]]:
    """Hold the first Ctrl-C or SIGTERM until the loop asks for it, between two steps. A second acts at once."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt

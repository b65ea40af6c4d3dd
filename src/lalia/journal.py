"""What a long job has been answered so far, so that the same command goes on where it was stopped."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress

from lalia.endpoint import Output
from lalia.files import cache_folder, writing


class Journal:
    """It is kept in the cache folder, readable by its owner alone, until `discard` is called."""

    def __init__(self, identity: object) -> None:
        name = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]
        self._path = cache_folder() / "unfinished" / f"{name}.jsonl"
        self.outputs: dict[str, Output] = {}
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):  # A kill may have torn a line.
                    asked, text, fault = json.loads(line)
                    self.outputs[asked] = Output(text, fault)

    def add(self, answered: Iterable[tuple[str, Output]]) -> None:
        """Each answer is handed to the system as soon as it arrives."""
        with writing(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with open(descriptor, "ab", buffering=0) as file:
            for asked, output in answered:
                self.outputs[asked] = output
                with writing(self._path):
                    file.write(b"\n" + json.dumps([asked, *output]).encode())

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

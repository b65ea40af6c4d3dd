"""Dialogue JSONL that is too large to hold. It is mapped into memory, and a line is read only when it is wanted."""

import json
import mmap
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import xxhash

from lalia.arrays import Integers
from lalia.batching import chunks
from lalia.console import note
from lalia.data.formats.records import holds_messages, to_dialogue
from lalia.data.limits import check_line
from lalia.data.reading import Data, Files, announce_dropped
from lalia.dialogue import Dialogue
from lalia.errors import LaliaError

LEAST_LINES = 150_000
_CHUNK_BYTES, _PEEKED_BYTES, _SHORTEST_LINE = 2**24, 2**20, 12
_PARALLEL = re.compile(rb'"parallel"\s*:\s*("[^"\n]+"|\d+)')


@dataclass
class Losses:
    faults: list[str] = field(default_factory=list)
    """What is wrong with each broken line."""
    dropped: Counter[str] = field(default_factory=Counter)

    def announce(self) -> None:
        announce_dropped(self.dropped)
        if self.faults:
            note(f"Left out {len(self.faults):,} broken lines. The first: {self.faults[0]}")


@dataclass(eq=False)
class Mapped:
    path: str
    starts: Integers
    sizes: Integers
    """Of each line that is not blank."""
    numbers: Integers
    fingerprint: str

    @classmethod
    def of(cls, data: Data) -> Mapped | None:
        """None unless the data is one unpacked UTF-8 file, with a dialogue on each of very many lines."""
        if not (path := _one_path(data)) or os.path.getsize(path) < LEAST_LINES * _SHORTEST_LINE:
            return None
        ends, digest = [np.array([-1])], xxhash.xxh3_128()
        with open(path, "rb") as file:
            if not _has_dialogues(file.read(_PEEKED_BYTES)):
                return None
            file.seek(0)
            for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
                ends.append(np.flatnonzero(np.frombuffer(chunk, np.uint8) == ord("\n")) + (file.tell() - len(chunk)))
                digest.update(chunk)
            breaks = np.concatenate([*ends, [file.tell()]])
        sizes = np.diff(breaks) - 1
        check_line(int(sizes.max()), path, int(sizes.argmax()) + 1)
        if len(kept := np.flatnonzero(sizes >= _SHORTEST_LINE)) < LEAST_LINES:
            return None
        return cls(path, breaks[kept] + 1, sizes[kept], kept + 1, digest.hexdigest())

    def __len__(self) -> int:
        return len(self.starts)

    def sample(self, count: int, seed: int, twins: bool = False) -> tuple[list[Dialogue], Mapped]:
        """So many random dialogues, none of which may be broken, and the other lines in random order.

        With `twins`, lines that have the same `parallel` value follow one another.
        """
        order, losses = np.random.default_rng(abs(seed)).permutation(len(self)), Losses()
        lines = self.part(np.argsort(order[self._first_twins()], kind="stable") if twins else order)
        found = lines.read(range(min(count, len(self))), losses)
        if losses.faults:
            raise LaliaError(f"{losses.faults[0]} Mend the line or remove it.")
        losses.announce()
        note(f"Holding {len(found):,} of the {len(self):,} dialogues of {self.path} in memory.")
        return found, lines.part(slice(count, None))

    def part(self, rows: Integers | slice) -> Mapped:
        return Mapped(self.path, self.starts[rows], self.sizes[rows], self.numbers[rows], self.fingerprint)

    def read(self, rows: Iterable[int], losses: Losses) -> list[Dialogue]:
        """A broken line is passed over, and what is wrong with it is added to `losses`."""
        found = []
        for row in rows:
            start, place = int(self.starts[row]), f"{self.path}, line {self.numbers[row]}"
            try:
                value = json.loads(self._bytes[start : start + int(self.sizes[row])])
                found.append(to_dialogue(value, place, str(self.numbers[row]), losses.dropped))
            except ValueError, RecursionError:
                losses.faults.append(f"{place}: not valid JSON.")
            except LaliaError as error:
                losses.faults.append(str(error))
        self._let_go()
        return found

    def _first_twins(self) -> Integers:
        """For each line, the first with its `parallel` value."""
        firsts, seen = np.arange(len(self)), dict[bytes, int]()
        for span in chunks(len(self), LEAST_LINES):
            starts, sizes = self.starts[span].tolist(), self.sizes[span].tolist()
            for row, (start, size) in enumerate(zip(starts, sizes, strict=True), span.start):
                if found := _PARALLEL.search(self._bytes, start, start + size):
                    firsts[row] = seen.setdefault(found[1], row)
            self._let_go()
        return firsts

    def _let_go(self) -> None:
        if hasattr(mmap, "MADV_DONTNEED"):
            self._bytes.madvise(mmap.MADV_DONTNEED)

    @cached_property
    def _bytes(self) -> mmap.mmap:
        with open(self.path, "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _one_path(data: object) -> str | None:
    if isinstance(data, Files):
        return _one_path(data.paths) if data.format is None and data.columns is None else None
    if isinstance(data, list | tuple) and len(data) == 1:
        return _one_path(data[0])
    return os.fspath(data) if isinstance(data, str | os.PathLike) and os.path.isfile(data) else None


def _has_dialogues(start: bytes) -> bool:
    try:
        values = [json.loads(line) for line in start.split(b"\n")[:-1][:50] if line.strip()]
    except ValueError, RecursionError:
        return False
    return bool(values) and all(map(holds_messages, values))

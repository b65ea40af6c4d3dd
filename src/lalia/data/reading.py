"""From whatever a command was given as DATA to dialogues."""

import gc
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

from lalia.console import note
from lalia.data import datasets, formats
from lalia.data.formats.columns import parse_columns
from lalia.data.formats.file import Companion, File, NoDialogues, Options, Records
from lalia.data.formats.jsonl import from_values
from lalia.data.formats.records import to_dialogue
from lalia.data.unpacking import contents
from lalia.dialogue import Dialogue
from lalia.errors import LaliaError, require_choice

SAMPLE = Path(__file__).parent.parent / "samples" / "everyday.el.jsonl"
"""Everyday Greek dialogues, model-written."""


@dataclass(frozen=True)
class Files:
    """Paths, with how to read them."""

    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
    format: str | None = None
    columns: str | Mapping[str, str | int] | None = None
    silence: float | None = None
    """The minutes without a word that end a dialogue in a chat export or in subtitles."""
    keep_private: bool = False

    @property
    def options(self) -> Options:
        if self.format is not None:
            require_choice("--format", self.format.lower(), list(formats.READERS))
        if self.silence is not None and not 0 < self.silence <= math.inf:
            raise LaliaError(f"--silence is {self.silence}. It must be a number of minutes above 0.")
        columns = None if self.columns is None else parse_columns(self.columns)
        return Options(self.format, columns, None if self.silence is None else 60 * self.silence, self.keep_private)


Source = str | os.PathLike[str] | Files | Dialogue | Mapping[str, Any]
Data = Source | Iterable[Source]
"""A path, a dialogue, a record in the form of dialogue JSONL, or several of these."""
Part = tuple[str, list[Dialogue]]


def read(data: Data) -> list[Dialogue]:
    """Read dialogues in any format. `-` is standard input. What is left out is counted on standard error."""
    return [dialogue for _, dialogues in read_parts(data) for dialogue in dialogues]


def read_parts(data: Data) -> list[Part]:
    """The name and the dialogues of each file. A file that has none is an error only if all are like it."""
    single = isinstance(data, str | os.PathLike | Files | Dialogue | Mapping)
    parts: list[Part] = []
    passed: list[NoDialogues] = []
    dropped: Counter[str] = Counter()
    with _no_collection():
        for file, given in _files(cast(Iterable[Source], [data] if single else data), dropped):
            try:
                parts.append((file.name, dialogues_of(file, given, f"{len(parts) + 1}-" if parts else "")))
            except NoDialogues as nothing:
                passed.append(nothing)
            dropped += file.dropped
    last = passed.pop() if passed and not parts else None
    for cause in passed:
        if not isinstance(cause, Companion):
            note(f"Passed over: {cause}")
    announce_dropped(dropped)
    if last:
        raise last
    return parts


def announce_dropped(dropped: Counter[str]) -> None:
    for reason, count in (+dropped).items():
        note(f"Left out {reason}: {count:,}.")


def _files(sources: Iterable[Source], dropped: Counter[str]) -> Iterator[tuple[File, list[Source] | None]]:
    """Each file, and for each run of dialogues and records in memory a stand-in for one, with them."""
    given: list[Source] = []
    neighbours = cache(_neighbours)
    for source in sources:
        if not isinstance(source, str | os.PathLike | Files):
            given.append(source)
            continue
        if given:
            yield File("The data"), given
            given = []
        files = source if isinstance(source, Files) else Files(source)
        options = files.options
        paths = [files.paths] if isinstance(files.paths, str | os.PathLike) else files.paths
        for path in [os.fspath(path) for path in paths]:
            found = False
            for name, content in [(path, b"")] if path.startswith(datasets.PREFIX) else contents(path, dropped):
                file, found = File(name, content, options), True
                file.neighbours = neighbours
                del content
                yield file, None
            if not found:
                raise LaliaError(f"{path} holds no data files. Give a folder that has some.")
    if given:
        yield File("The data"), given


def _neighbours(folder: str) -> list[bytes]:
    try:
        return [content for _, content in contents(folder, Counter())]
    except LaliaError:
        return []


def dialogues_of(file: File, given: list[Source] | None = None, id_prefix: str = "") -> list[Dialogue]:
    records: Records
    if given is None:
        records = datasets.records(file) if file.name.startswith(datasets.PREFIX) else formats.records(file)
    else:
        records = from_values(((f"Record {number}", source) for number, source in enumerate(given, 1)), file)
    dialogues = [
        record if isinstance(record, Dialogue) else to_dialogue(record, place, f"{id_prefix}{number}", file.dropped)
        for number, (place, record) in enumerate(records, 1)
    ]
    if not dialogues:
        raise NoDialogues(f"{file.name} holds no exchange: nothing in it is a message with an answer.")
    return dialogues


@contextmanager
def _no_collection() -> Iterator[None]:
    """Reading makes millions of objects and no cycles, so the garbage collector would only double the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()

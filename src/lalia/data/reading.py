"""From whatever a command was given as DATA to dialogues."""

import gzip
import lzma
import os
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from io import BufferedIOBase
from pathlib import Path
from typing import Any, cast

from lalia.console import note
from lalia.data.formats.jsonl import json_records
from lalia.data.formats.records import to_dialogue
from lalia.dialogue import Dialogue
from lalia.errors import LaliaError

Source = str | os.PathLike[str] | Dialogue | Mapping[str, Any]
Data = Source | Iterable[Source]
"""A path, a dialogue, a record in the form of dialogue JSONL, or several of these."""

SAMPLE = Path(__file__).parent.parent / "samples" / "everyday.el.jsonl"
"""Everyday Greek dialogues, model-written."""

MAX_LINE_BYTES = 64 * 2**20
MAX_FILE_BYTES = 2 * 2**30


def read(data: Data) -> list[Dialogue]:
    """Read dialogues. `-` is standard input. What is left out is counted on standard error."""
    single = isinstance(data, str | os.PathLike | Dialogue | Mapping)
    dialogues: list[Dialogue] = []
    dropped: Counter[str] = Counter()
    for source in cast(Iterable[Source], [data] if single else data):
        number = len(dialogues) + 1
        if isinstance(source, Dialogue):
            dialogues.append(source)
        elif isinstance(source, str | os.PathLike):
            dialogues += _read_file(os.fspath(source), dropped)
        else:
            dialogues.append(to_dialogue(source, f"Record {number}", number, dropped))
    for reason, count in dropped.items():
        note(f"Left out {count:,} {reason}.")
    return dialogues


def _read_file(path: str, dropped: Counter[str]) -> list[Dialogue]:
    name = "standard input" if path == "-" else path
    records = enumerate(json_records(_lines(path, name), name), 1)
    dialogues = [to_dialogue(record, origin, number, dropped) for number, (origin, record) in records]
    if not dialogues:
        raise LaliaError(f"{name} holds no dialogues. Give a file with one JSON dialogue on each line.")
    return dialogues


def _lines(path: str, name: str) -> Iterator[str]:
    number = size = 0
    try:
        with _open(path) as file:
            while line := file.readline(MAX_LINE_BYTES + 1):
                number, size = number + 1, size + len(line)
                if len(line) > MAX_LINE_BYTES:
                    raise LaliaError(f"{name}, line {number}: over {MAX_LINE_BYTES >> 20} MB. Put one dialogue a line.")
                if size > MAX_FILE_BYTES:
                    raise LaliaError(f"{name}: over {MAX_FILE_BYTES >> 30} GB of text. Split it into several files.")
                yield line.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise LaliaError(f"{name}, line {number}: not UTF-8 text. Save the file as UTF-8 dialogue JSONL.") from None
    except (EOFError, lzma.LZMAError, gzip.BadGzipFile, zlib.error) as error:
        raise LaliaError(f"{name}: cannot be unpacked ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise LaliaError(f"{name}: {error.strerror}. Give the path of a dialogue JSONL file.") from None


def _open(path: str) -> AbstractContextManager[BufferedIOBase]:
    if path == "-":
        return nullcontext(cast(BufferedIOBase, sys.stdin.buffer))
    suffix = Path(path).suffix.lower()
    return gzip.open(path) if suffix == ".gz" else lzma.open(path) if suffix == ".xz" else open(path, "rb")

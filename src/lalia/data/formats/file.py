"""What every reader is given, and what it gives back."""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import chardet

from lalia.errors import LaliaError

Records = Iterator[tuple[str, Any]]
"""Records in the form of dialogue JSONL, each with the place where it starts."""

MAX_DEPTH = 100
_HEAD_CHARACTERS, _HEAD_LINES = 200_000, 200


class NoDialogues(LaliaError):
    """A file that is not broken, but has nothing to give. Among other files, it is passed over with a note."""


class Companion(NoDialogues):
    """A file that other files of its corpus refer to. Among them, it is passed over without a note."""


@dataclass(frozen=True)
class Options:
    format: str | None = None
    columns: Mapping[str, str] | None = None
    silence: float | None = None
    """The seconds without a word that end a dialogue in a chat export or in subtitles."""
    keep_private: bool = False


class File:
    def __init__(self, name: str, data: bytes = b"", options: Options | None = None) -> None:
        self.name, self.data, self.options = name, data, options or Options()
        self.dropped: Counter[str] = Counter()
        self.neighbours: Callable[[str], list[bytes]] = lambda folder: []
        """The content of each file in a folder, which may be inside an archive."""

    @cached_property
    def text(self) -> str:
        """With every line break as a newline. The bytes are let go."""
        data, self.data = self.data, b""
        encoding = chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=True)["encoding"]
        if encoding is None:
            raise NoDialogues(f"{self.name} is neither text nor a table. Unpack it, or save it as text.")
        try:
            _refuse_damaged_utf8(data, encoding)
            return io.TextIOWrapper(io.BytesIO(data), encoding).read()
        except UnicodeDecodeError as error:
            place = self.place(data.count(b"\n", 0, error.start) + 1)
            raise LaliaError(f"{place}: not {error.encoding} text, as the rest is. Save the file as UTF-8.") from None

    @cached_property
    def head(self) -> list[str]:
        """The first lines that are not blank."""
        return [line for line in self.text[:_HEAD_CHARACTERS].split("\n") if line.strip()][:_HEAD_LINES]

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number, one at a time."""
        text, start, number = self.text, 0, 1
        while start < len(text):
            end = text.find("\n", start)
            end = len(text) if end < 0 else end
            yield number, text[start:end]
            start, number = end + 1, number + 1

    def place(self, line: int) -> str:
        return f"{self.name}, line {line}"


def _refuse_damaged_utf8(data: bytes, encoding: str) -> None:
    """One stray byte makes chardet name a code page, which would garble all the rest without a sign."""
    if not encoding.lower().startswith("utf"):
        text = data.decode(errors="replace")
        if 5 * text.count("\ufffd") < len(text) - len(text.encode("ascii", "ignore")):
            data.decode()

"""Data for choosing replies: a label, the turns and a reply on each line, and the Ubuntu corpus's tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from lalia.data.formats.file import File, Records
from lalia.data.formats.headings import plain
from lalia.errors import LaliaError

_LINE = re.compile(r"[01]\t[^\t]*\t")
_MARK = re.compile(r"\s*__eo[ut]__\s*")

Row = tuple[str, bool, list[str], str]
"""A place, whether the reply is true, the turns, and the reply."""


def fits(file: File) -> bool:
    lines = file.head
    if not lines or not all(map(_LINE.match, lines[:-1] or lines)):
        return False
    # Without a wrong reply or a longer history, the first column may as well number the dialogues.
    return len({line[0] for line in lines}) > 1 or any(line.count("\t") > 2 for line in lines)


def read(file: File) -> Records:
    def rows() -> Iterator[Row]:
        for number, line in file.lines():
            if line.strip():
                if not _LINE.match(line):
                    raise LaliaError(
                        f"{file.place(number)}: expected 0 or 1, the turns and a reply, with tabs between."
                    )
                label, *turns, reply = line.rstrip("\t ").split("\t") if line.count("\t") > 2 else line.split("\t")
                yield file.place(number), label == "1", turns, reply

    return _grouped(rows())


def from_table(entries: Iterable[tuple[str, dict[str, str], dict[str, Any]]]) -> Records:
    def rows() -> Iterator[Row]:
        for place, own, extra in entries:
            if own:
                turns = [turn for part in own["question"].split("__eot__") if (turn := _unmarked(part))]
                yield place, own.get("label", "1").removesuffix(".0") == "1", turns, _unmarked(own["answer"])
                wrong = (cell for name, cell in extra.items() if plain(name).startswith("distractor"))
                yield from ((place, False, turns, _unmarked(str(cell))) for cell in wrong)

    return _grouped(rows())


def _unmarked(text: str) -> str:
    return _MARK.sub(" ", text).strip()


def _grouped(rows: Iterable[Row]) -> Records:
    """Neighbouring rows with the same turns are one dialogue. If several replies are true, `labels` says which."""
    for turns, own in groupby(rows, lambda row: row[2]):
        places, labels, _, replies = zip(*own, strict=True)
        yield places[0], with_labels({"messages": turns, "candidates": list(replies)}, labels)


def with_labels(record: dict[str, Any], labels: Sequence[bool]) -> dict[str, Any]:
    record["answer"] = labels.index(True) if any(labels) else None
    return record if sum(labels) == 1 else record | {"labels": list(map(int, labels))}

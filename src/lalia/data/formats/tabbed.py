"""Two corpora of tab-separated lines without a header: MS MARCO's triples, and turns with their rewritten forms."""

from collections.abc import Iterator

from lalia.data.formats.file import File, Records
from lalia.errors import LaliaError
from lalia.text.garbling import mended


def is_triples(file: File) -> bool:
    """Only the name tells them from any other table of three columns."""
    return "triples" in file.name.lower() and all(line.count("\t") == 2 for line in file.head[:20])


def read_triples(file: File) -> Records:
    for place, (query, *passages) in _fields(file, "\t", 3, "a query, its passage and a wrong one"):
        yield place, {"messages": [query], "candidates": [mended(text) for text in passages], "answer": 0}


def is_rewrites(file: File) -> bool:
    rows = [line.strip().split("\t\t") for line in file.head[:20]]
    return bool(rows) and all(len(row) == 4 and "\t" not in "".join(row) for row in rows)


def read_rewrites(file: File) -> Records:
    for place, (*turns, rewrite) in _fields(file, "\t\t", 4, "three turns and the last one in full"):
        yield place, {"messages": turns, "rewrite": rewrite}


def _fields(file: File, separator: str, count: int, what: str) -> Iterator[tuple[str, list[str]]]:
    for number, line in file.lines():
        if line.strip():
            if len(fields := line.split(separator)) != count:
                raise LaliaError(f"{file.place(number)}: expected {what}, with tabs between. Mend or remove the line.")
            yield file.place(number), fields

"""CSV and TSV, with any of the usual separators."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from lalia.data.formats import table
from lalia.data.formats.columns import Layout
from lalia.data.formats.file import File, Records
from lalia.errors import LaliaError

_SEPARATORS = "\t,;|"
_HINT = re.compile(r'"?sep=(.)"?$', re.IGNORECASE)
_LARGEST_CELL = 2**30


def has_header(file: File) -> bool:
    layout = _best(file)[1]
    return layout is not None and not layout.guessed and len(layout.header) > 1


def has_columns(file: File) -> bool:
    _, layout, regular = _best(file)
    return regular or (layout is not None and not layout.guessed)


def read(file: File) -> Records:
    separator, layout, _ = _best(file)
    return table.from_rows(_rows(file, separator, layout), file, file.name)


def rows(file: File) -> Iterator[table.Row]:
    """Of any table."""
    return _rows(file, _best(file)[0], None)


def rows_under(file: File, is_header: Callable[[list[str]], bool]) -> Iterator[table.Row]:
    """All the rows of a table of something else than dialogues, by the separator that shows its header."""
    shows = (own for own in _SEPARATORS if any(map(is_header, _peeked(file, own))))
    return _rows(file, separator, None) if (separator := next(shows, None)) else iter(())


def _peeked(file: File, separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows += ([cell.strip() for cell in row] for row in islice(_reader(file, separator, False), table.PEEKED))
    return rows


def _reader(file: File, separator: str, strict: bool, quoted: bool = True) -> Iterator[list[str]]:
    lines = ("\n" if number == 1 and _HINT.match(line) else f"{line}\n" for number, line in file.lines())
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict, quoting=quoting)


def _best(file: File) -> tuple[str, Layout | None, bool]:
    """The separator that shows a header, or else the most regular columns; its layout; and whether they are."""
    found = []
    for separator in _SEPARATORS:
        rows = _peeked(file, separator)
        width, count = (Counter(len(row) for row in rows if len(row) > 1).most_common(1) or [(1, 0)])[0]
        share = count / max(sum(map(any, rows)), 1)
        layout = table.layout_of(rows, file)
        named = len(layout.parts) if layout and layout.header and not layout.guessed else 0
        # In prose a comma is followed by a space. Between the cells of a table it seldom is.
        spaced = separator != "\t" and all(line.count(separator) == line.count(f"{separator} ") for line in file.head)
        regular = share >= 0.7 and not spaced
        found.append(((named, regular, share, width > 1), (separator, layout, regular)))
    return max(found, key=lambda option: option[0])[1]


def _is_well_quoted(file: File) -> bool:
    try:
        return '"' not in file.text or all(True for _ in _reader(file, "\t", True))
    except csv.Error:
        return False


def _rows(file: File, separator: str, layout: Layout | None) -> Iterator[table.Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _LARGEST_CELL))
    # Many tools write TSV without any quoting, so that a quotation mark there is just text.
    quoted = separator != "\t" or _is_well_quoted(file)
    reader, line = _reader(file, separator, True, quoted), 1
    width = len(layout.header) if layout else 0
    try:
        for number, row in enumerate(reader):
            if layout and number >= layout.start and 0 < width < len(row) and any(map(str.strip, row[width:])):
                raise LaliaError(
                    f"{file.place(line)}: {len(row)} cells under a header of {width}. "
                    f"Put quotation marks around a text that holds {separator!r}."
                )
            yield file.place(line), row
            line = reader.line_num + 1  # type: ignore[attr-defined]
    except csv.Error:
        raise LaliaError(
            f"{file.place(line)}: a cell's quotation marks do not close where it ends. Double those inside it."
        ) from None

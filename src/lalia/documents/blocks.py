"""A document as paragraphs, each under its heading."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lalia.text.garbling import mended
from lalia.text.normalise import clean

_HEADING_CHARACTERS = 200
_UNPRINTED = dict.fromkeys([*range(9), *range(14, 32), 0x7F, 0xAD, 0xFEFF, 0xFFFE, 0xFFFF])


class Unreadable(Exception):
    """Why a file gives no text."""


@dataclass(frozen=True)
class Block:
    text: str
    heading: str = ""
    is_answer: bool = False
    """Its heading is a question, which it answers as a whole."""
    lang: str | None = None


@dataclass(frozen=True)
class Document:
    name: str
    blocks: list[Block]


def under_headings(parts: Iterable[tuple[str, bool]]) -> Iterator[Block]:
    """From texts, each with whether it is a heading. A heading with nothing under it is kept as text."""
    heading, used = "", True
    for raw, is_heading in parts:
        if not (text := tidied(raw)):
            continue
        if is_heading and len(text) <= _HEADING_CHARACTERS:
            yield from () if used else [Block(heading)]
            heading, used = text, False
        else:
            yield Block(text, heading)
            used = True
    yield from () if used else [Block(heading)]


def table_rows(rows: Iterable[Iterable[str]], headed: bool) -> Iterator[str]:
    """Each row as one line, in which a cell follows its column's heading."""
    cells = [own for row in rows if any(own := [tidied(cell) for cell in row])]
    header = cells.pop(0) if headed and len(cells) > 1 else []
    for row in cells:
        names = [*header, *[""] * len(row)]
        yield ", ".join(f"{name}: {cell}" if name else cell for name, cell in zip(names, row, strict=False) if cell)


def tidied(text: str) -> str:
    return " ".join(clean(mended(text)).translate(_UNPRINTED).split())

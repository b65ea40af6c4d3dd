"""JSON records: one a line, spread over several lines, or in one array."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from lalia.errors import LaliaError

_SPACE = re.compile(r"\s*")


def json_records(lines: Iterable[str], name: str) -> Iterator[tuple[str, Any]]:
    """Yield each record with the place where it starts."""
    text = "".join(lines)
    decoder = json.JSONDecoder()
    line, counted, end = 1, 0, 0
    while (start := _skip_space(text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        place = f"{name}, line {line}"
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise LaliaError(f"{name}, {_fault(text, start, line, error)}. Mend the line or remove it.") from None
        except (RecursionError, ValueError):
            raise LaliaError(f"{place}: nested too deeply, or holds a huge number. Remove the line.") from None
        if isinstance(value, list):
            yield from ((f"{place}, item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield place, value


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _fault(text: str, start: int, line: int, error: json.JSONDecodeError) -> str:
    # The parser notices a line that stops short only when it reads the next one.
    if text[start] == "{" and not text[start + 1 : text.find("\n", start) + 1].isspace() and error.lineno > line:
        return f"line {line}: not valid JSON (the line ends before its brackets close)"
    return f"line {error.lineno}: not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"

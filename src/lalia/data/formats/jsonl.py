"""JSON: records one a line, spread over several lines, in one array, or in an object that wraps an array."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

from lalia.data.formats import corpora, table, telegram
from lalia.data.formats.file import MAX_DEPTH, File, Records
from lalia.data.formats.records import holds_messages
from lalia.errors import LaliaError

_SPACE = re.compile(r"[\s\ufeff]*")
_OPENING = re.compile(r'\s*(\{|\[\s*[\[\]{"])')
_WRAPPERS = ("train", "data", "dialogues", "conversations", "rows", "items", "examples", "faq", "faqs")
_PEEKED = 50


def fits(file: File) -> bool:
    return bool(_OPENING.match(file.text)) or 2 * sum(line.startswith('{"') for line in file.head) > len(file.head)


def read(file: File) -> Records:
    return from_values(values(file), file)


def from_values(found: Records, file: File) -> Records:
    """Values that hold whole dialogues pass through. Flat ones are the rows of a table."""
    first = list(islice(found, _PEEKED))
    found = chain(first, found)
    if first and telegram.is_export(first[0][1]):
        yield from telegram.read(found, file)
    elif first and corpora.fits(first[0][1]):
        yield from corpora.read(found, file)
    elif any(holds_messages(value) for _, value in first) or not all(isinstance(v, Mapping) for _, v in first):
        yield from found
    elif first:
        yield from table.from_mappings(list(found), file)


def values(file: File) -> Records:
    text, decoder = file.text, json.JSONDecoder()
    line, counted, end, first = 1, 0, 0, _skip_space(text, 0)
    while (start := _skip_space(text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        place = file.place(line)
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise LaliaError(f"{file.name}, {_fault(text, start, line, error)}. Mend the line or remove it.") from None
        except RecursionError:
            raise LaliaError(f"{place}: nested too deeply, past {MAX_DEPTH} levels. Remove the line.") from None
        except ValueError:
            raise LaliaError(f"{place}: holds a huge number. Remove the line.") from None
        items = _wrapped(value, file) if start == first and _skip_space(text, end) == len(text) else None
        if items is None and isinstance(value, list) and not _is_turns(value):
            items = value
        yield from [(place, value)] if items is None else _numbered(place, items)


def _numbered(place: str, items: list[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"{place}, item {number}", item) for number, item in enumerate(items, 1))


def _is_turns(value: list[Any]) -> bool:
    """Whether a list is one dialogue: bare texts, or OpenAI messages."""
    return bool(value) and all(
        isinstance(v, str) or (isinstance(v, dict) and set(v) == {"role", "content"}) for v in value
    )


def _wrapped(value: Any, file: File) -> list[Any] | None:
    """The records in {"data": [...]}. Of several splits, only the training one is taken."""
    if not isinstance(value, dict):
        return None
    lists = {name.lower(): items for name, items in value.items() if isinstance(items, list) and items}
    name = next((name for name in _WRAPPERS if name in lists), None)
    if name is None or (holds_messages(value) and not holds_messages(lists[name][0])):
        return None
    for other, items in lists.items():
        if other != name and isinstance(items[0], dict):
            file.dropped[f'records under "{other}", as only those under "{name}" are read'] += len(items)
    return lists[name]


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _fault(text: str, start: int, line: int, error: json.JSONDecodeError) -> str:
    # The parser notices a line that stops short only when it reads the next one.
    if text[start] == "{" and not text[start + 1 : text.find("\n", start) + 1].isspace() and error.lineno > line:
        return f"line {line}: not valid JSON (the line ends before its brackets close)"
    return f"line {error.lineno}: not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"

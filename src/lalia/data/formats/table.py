"""Tables with a row for each turn, or for each question and its answer, whatever file they came in."""

import datetime
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from lalia.console import note
from lalia.data.formats import labelled
from lalia.data.formats.columns import REMEDY, Layout, from_content, from_header
from lalia.data.formats.file import File, NoDialogues, Records
from lalia.data.formats.headings import QUESTION, plain
from lalia.data.formats.records import KEYS, MESSAGE_KEYS
from lalia.data.formats.speakers import Cast, Turn
from lalia.errors import LaliaError

PEEKED = 200
Row = tuple[str, Sequence[Any]]
"""A place and its cells."""
_FALSE = {"", "0", "false", "no", "n", "ψευδεσ", "οχι"}


def from_mappings(values: Sequence[tuple[str, Any]], file: File) -> Records:
    """Flat JSON records, whose keys are the header."""
    for place, value in values:
        if not isinstance(value, Mapping):
            raise LaliaError(f"{place}: expected a JSON object, like those before it. Mend the line or remove it.")
    spellings = {name: plain(name) or name for _, value in values for name in value}
    header = {word: name for name, word in reversed(spellings.items())}
    header = {word: header[word] for word in spellings.values()}
    layout = from_header([list(header.values())], file.options.columns)
    if layout is None:
        raise NoDialogues(
            f'{values[0][0]}: no list of "messages", and no question or text among its keys '
            f"({', '.join(islice(header.values(), 12))}). {REMEDY}."
        )
    rows = ((place, {spellings[name]: cell for name, cell in value.items()}) for place, value in values)
    return _records(((place, [row.get(word) for word in header]) for place, row in rows), layout, file)


def from_rows(rows: Iterator[Row], file: File, name: str) -> Records:
    top = list(islice(rows, PEEKED))
    cells = [[text_of(cell) for cell in row] for _, row in top]
    if not any(map(any, cells)):
        raise NoDialogues(f"{name} holds no dialogues: it is empty.")
    layout = layout_of(cells, file)
    if layout is None:
        widest = max(cells[:10], key=lambda row: sum(map(bool, row)))
        listed = ", ".join(repr(cell[:30]) for cell in widest[:12] if cell)
        asked = "--columns does not fit" if file.options.columns else "cannot tell what is in"
        raise NoDialogues(f"{name}: {asked} its columns ({listed}). {REMEDY}; a NAME may be a number, from 1.")
    if layout.guessed:
        header = "its first row as a header, and " if layout.header else ""
        note(f"{name} has no header that Lalia knows. Reading {header}{layout.describe()}; --columns changes that.")
    file.dropped["rows above a table's header"] += sum(map(any, cells[: layout.start - bool(layout.header)]))
    return _records(chain(top[layout.start :], rows), layout, file)


def layout_of(cells: Sequence[Sequence[str]], file: File) -> Layout | None:
    """A lone known word is more often a title than a header, if the rows below it are wider."""
    named = from_header(cells, file.options.columns)
    if named and (sum(map(bool, named.header)) > 1 or all(sum(map(bool, row)) <= 1 for row in cells)):
        return named
    return from_content(cells, file.options.columns)


def text_of(cell: Any) -> str:
    """A cell as a spreadsheet shows it."""
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, datetime.time | datetime.datetime) and not cell.second:
        return str(cell).replace(f"{cell:%H:%M}:00", f"{cell:%H:%M}")
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _records(rows: Iterable[Row], layout: Layout, file: File) -> Records:
    words = [plain(cell) for cell in layout.header]
    for part, i in layout.parts.items():
        if words and words.count(words[i]) > 1 and part in ("question", "answer", "text"):
            raise LaliaError(f"{file.name}: two columns are called {layout.header[i]!r}. Rename or remove one.")
    entries = _entries(rows, layout, file)
    if "label" in layout.parts or "distractor 0" in words:
        return labelled.from_table(entries)
    return _turns(entries, layout, file) if "text" in layout.parts else _pairs(entries, layout, file)


def _entries(rows: Iterable[Row], layout: Layout, file: File) -> Iterator[tuple[str, dict[str, str], dict[str, Any]]]:
    """Each row's place, its parts, and its other cells by heading. A blank row has no parts."""
    parts, header = layout.parts.items(), layout.header
    others = [(i, name) for i, name in enumerate(header) if name and i not in layout.parts.values()]
    headings = {part: header[i] for part, i in parts} if header else None
    width = max(len(header), max(layout.parts.values()) + 1)
    for place, row in rows:
        cells = row if len(row) >= width else [*row, *[None] * (width - len(row))]
        for part, i in parts:
            if isinstance(cells[i], list | dict):
                raise LaliaError(f"{place}: the {part} must be one text, not a list or an object.")
        own = {part: text_of(cells[i]) for part, i in parts}
        extra = {name: cells[i] for i, name in others if cells[i] not in (None, "")}
        if own == headings and len(own) > 1:
            file.dropped["repeats of a table's header"] += 1
        else:
            yield place, own if extra or any(own.values()) else {}, extra


def _pairs(entries: Iterable[tuple[str, dict[str, str], dict[str, Any]]], layout: Layout, file: File) -> Records:
    records: dict[object, tuple[str, dict[str, Any]]] = {}
    unanswered, dialogue = [], ""
    for place, own, extra in entries:
        dialogue = own.get("dialogue") or dialogue
        if not own.get("question"):
            file.dropped["rows without a question"] += bool(own)
            continue
        # Alpaca keeps earlier pairs of a dialogue in "history".
        earlier = extra.pop("history") if isinstance(extra.get("history"), list) else []
        question = "\n\n".join(filter(None, (own["question"], own.get("input"))))
        said = [text for pair in earlier if isinstance(pair, list) for text in pair] + [question]
        said += [own["answer"]] if own.get("answer") else []
        messages = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(said)]
        if dialogue in records:
            records[dialogue][1]["messages"] += messages
            continue
        system = [{"role": "system", "content": own["system"]}] if own.get("system") else []
        record = {"id": dialogue or own.get("id") or None, "lang": own.get("lang"), "messages": system + messages}
        record |= _free(extra, KEYS - {"documents"})
        if dialogue or own.get("answer"):
            records[dialogue or len(records)] = place, record
        else:
            unanswered.append((place, record))
    if records:
        file.dropped["questions without an answer"] += len(unanswered)
    return iter(records.values() or unanswered)


def _turns(entries: Iterable[tuple[str, dict[str, str], dict[str, Any]]], layout: Layout, file: File) -> Records:
    rows = [(place, own, _free(extra, MESSAGE_KEYS)) for place, own, extra in entries]
    # A plain "id" numbers the dialogues if it repeats, and the rows if not.
    ids = [own["id"] for _, own, _ in rows if own.get("id")]
    by = "dialogue" if "dialogue" in layout.parts else "id" if len(set(ids)) < len(ids) else None
    cast = Cast({own.get("role") or own.get("speaker") or "" for _, own, _ in rows})
    marked = by or "start" in layout.parts
    # Where nothing else marks a dialogue's end, a blank row does. A list of questions has one in each row.
    heading = plain(layout.header[layout.parts["text"]]) if layout.header else ""
    lone = heading.partition(" ")[0] in QUESTION and layout.parts.keys() <= {"text", "id", "lang"} and not by
    groups: dict[tuple[str, int], tuple[str, str | None, list[tuple[str, Turn]]]] = {}
    dialogue, starts = "", 0
    for place, own, extra in rows:
        dialogue = own.get("id" if lone else by or "") or dialogue
        starts += lone or plain(own.get("start", "")) not in _FALSE or not (own or marked)
        if own.get("text"):
            turn = {"name": own.get("role") or own.get("speaker") or None, "content": own["text"], **extra}
            groups.setdefault((dialogue, starts), (place, own.get("lang"), []))[2].append((own.get("turn", ""), turn))
        else:
            file.dropped["rows without text"] += bool(own)
    del rows
    for (dialogue, _), (place, lang, turns) in groups.items():
        if all(number.isdecimal() for number, _ in turns) and by:
            turns.sort(key=lambda turn: float(turn[0]))
        yield place, {"id": dialogue or None, "lang": lang, "messages": cast.with_roles([turn for _, turn in turns])}


def _free(extra: Mapping[str, Any], taken: set[str]) -> dict[str, Any]:
    """Other cells are kept under their heading, or under another if dialogue JSONL uses that one."""
    return {
        f"{name}_column" if name.strip().lower() in taken and not isinstance(cell, list) else name: (
            cell if isinstance(cell, int | list | dict) else text_of(cell)
        )
        for name, cell in extra.items()
    }

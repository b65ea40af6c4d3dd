"""Finding a table's header, and what each of its columns holds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from lalia.data.formats import headings as known
from lalia.data.formats.headings import plain
from lalia.errors import LaliaError, require_choice

PARTS = ("question", "answer", "input", "system", "text", "speaker", "role", "dialogue", "start", "turn", "lang")
REMEDY = "Name them with --columns question=NAME,answer=NAME or --columns text=NAME,speaker=NAME,dialogue=NAME"

_SHARED = {"dialogue": known.DIALOGUE, "turn": known.TURN, "lang": known.LANGUAGE, "id": ["id"]}
_PAIR = {
    "answer": [*known.ANSWER, *known.ASSISTANT, "ground truth utterance"],
    "question": [*known.QUESTION, *known.USER, "input", "context", *known.TEXT],
    "input": ["input"],
    "system": known.SYSTEM,
} | _SHARED
_TURN = {
    "text": [*known.TEXT, *known.QUESTION, *known.TALK],
    "role": known.ROLE,
    "speaker": [*known.SPEAKER, *known.USER],
    "start": known.START,
} | _SHARED
_LABELLED = {"question": ["context"], "answer": ["utterance", "response"], "label": ["label"]}
_HEADER_WITHIN = 30

Cells = Sequence[str]


@dataclass(frozen=True)
class Layout:
    parts: dict[str, int]
    """The column of each part."""
    header: Cells
    """Empty if the table has none."""
    start: int
    """How many rows stand above the data, the header among them."""
    guessed: bool = False

    def describe(self) -> str:
        return ",".join(f"{part}={self.header[i] if self.header else i + 1}" for part, i in self.parts.items())


def parse_columns(given: str | Mapping[str, str | int]) -> dict[str, str]:
    """From `question=Q,answer=A`. Two bare names are the question and the answer."""
    if isinstance(given, str):
        items = [item.partition("=") for item in given.split(",") if item.strip()]
        bare = len(items) == 2 and not any(sign for _, sign, _ in items)
        given = {"question": items[0][0], "answer": items[1][0]} if bare else {part: name for part, _, name in items}
    columns = {part.strip().lower(): str(name).strip() for part, name in given.items()}
    for part in columns:
        require_choice("part in --columns", part, PARTS)
    if not all(columns.values()) or {"text", "answer"} <= set(columns):
        raise LaliaError(f"--columns does not say what the columns hold. {REMEDY}.")
    return columns


def from_header(rows: Sequence[Cells], given: Mapping[str, str] | None) -> Layout | None:
    """The layout that the likeliest header among the first rows gives."""
    found = [Layout(_named(row, given or {}), row, i + 1) for i, row in enumerate(rows[:_HEADER_WITHIN])]
    return max((layout for layout in found if layout.parts), key=lambda layout: len(layout.parts), default=None)


def from_content(rows: Sequence[Cells], given: Mapping[str, str] | None) -> Layout | None:
    """For a table with no known header: the columns that --columns numbers, or else what the cells look like."""
    widths = [sum(map(bool, row)) for row in rows]
    usual = Counter(filter(None, widths)).most_common(1)
    if not usual or (given and not all(name.isdecimal() and int(name) > 0 for name in given.values())):
        return None
    start = next(i for i, width in enumerate(widths) if width >= usual[0][0])
    body = [row for row, width in zip(rows[start:], widths[start:], strict=True) if width]
    columns = {i: cells for i in range(len(body[0])) if (cells := [r[i] for r in body if i < len(r) and r[i]])}
    parts = {part: int(name) - 1 for part, name in given.items()} if given else _guessed(columns)
    if not ({"text", "question"} & set(parts) and set(parts.values()) <= set(columns)):
        return None
    if _opens_with_header(parts, columns):
        return Layout(parts, body[0], start + 1, guessed=not given)
    return Layout(parts, [], start, guessed=not given)


def _named(row: Cells, given: Mapping[str, str]) -> dict[str, int]:
    names = [plain(cell) for cell in row]
    numbered = {part: int(name) - 1 for part, name in given.items() if name.isdecimal() and 0 < int(name) <= len(row)}
    fixed = {
        part: names.index(plain(name)) for part, name in given.items() if part not in numbered and plain(name) in names
    }
    # Numbers alone do not show which row is the header.
    if given and not (fixed and len(fixed | numbered) == len(given)):
        return {}
    fixed |= numbered
    if not given and len(labelled := _assigned(names, _LABELLED, {})) == len(_LABELLED):
        return labelled
    # A heading such as "Question (in Greek)" counts only where no exact one does.
    openings = [name if name in _EXACT else _opening(cell) for name, cell in zip(names, row, strict=True)]
    for table, needed in ((_PAIR, {"question", "answer"}), (_TURN, {"text"})):
        for words in (names, openings):
            parts = _assigned(words, table, fixed)
            if needed <= set(parts) and not {"text", "answer"} <= set(parts):
                return parts
    return fixed if "question" in fixed else {}


def _opening(cell: str) -> str:
    words = plain(cell.partition("(")[0]).split()
    named = [word for word in words if word in _EXACT and len(word) > 1]
    return named[0] if named and len(words) <= 2 and cell[-1] not in ".?!;" and words[-1] != "id" else ""


def _assigned(names: Sequence[str], table: Mapping[str, list[str]], fixed: Mapping[str, int]) -> dict[str, int]:
    parts = dict(fixed)
    for part, words in table.items():
        free = {name: i for i, name in reversed(list(enumerate(names))) if i not in parts.values()}
        if part not in parts and (word := next((word for word in words if word in free), None)):
            parts[part] = free[word]
    return parts


def _guessed(columns: Mapping[int, list[str]]) -> dict[str, int]:
    kinds: dict[str, list[int]] = {"dialogue": [], "speaker": [], "text": []}
    for i, cells in columns.items():
        below = cells[1:] or cells
        repeats = len(set(below)) <= 0.7 * len(below)
        if not any(map(str.isalpha, "".join(below))):
            kinds["dialogue"] += [i] if repeats else []
        else:
            kinds["speaker" if repeats and fmean(map(_is_label, below)) > 0.9 else "text"].append(i)
    if len(kinds["text"]) == 2 and not kinds["speaker"] and not kinds["dialogue"]:
        return dict(zip(("question", "answer"), kinds["text"], strict=True))
    if len(columns) > 1 and all(len(found) <= 1 for found in kinds.values()):
        return {part: found[0] for part, found in kinds.items() if found}
    return {}


def _opens_with_header(parts: Mapping[str, int], columns: Mapping[int, list[str]]) -> bool:
    if repeating := [columns[parts[part]] for part in ("dialogue", "speaker") if part in parts]:
        return all(cells[0] not in cells[1:] and _is_label(cells[0]) for cells in repeating)
    texts = [columns[i] for i in parts.values()]
    below = [cell for cells in texts for cell in cells[1:]]
    return all(_is_label(cells[0]) for cells in texts) and 2 * sum(map(_is_label, below)) < len(below)


def _is_label(cell: str) -> bool:
    return len(cell.split()) <= 2 and len(cell) <= 30 and (cell[-1].isalnum() or cell[-1] in "):")


_EXACT = {word for table in (_PAIR, _TURN) for words in table.values() for word in words}

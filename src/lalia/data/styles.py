"""The text that shows a style: plain text, or pairs of plain and styled sentences. Nothing here imports torch."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import PurePath

from lalia.data import plain
from lalia.data.formats import delimited, jsonl, workbooks
from lalia.data.formats.file import File
from lalia.data.formats.table import text_of
from lalia.data.unpacking import contents
from lalia.errors import LaliaError
from lalia.text.normalise import clean, key
from lalia.text.sentences import sentences

MIN_SENTENCES, MAX_SENTENCES = 20, 200_000
_HELD_SHARE, _MOST_HELD = 0.2, 2_000
_SENTENCE_CHARACTERS = 160
_NAME = re.compile(r"\w[\w .-]{0,39}")
_TABLES, _RECORDS = {".csv", ".tsv"}, {".json", ".jsonl"}
_PLAIN_HEADINGS = {"plain", "neutral", "source", "input", "modern", "normal", "απλο", "ουδετερο"}

Pair = tuple[str, str]
"""A plain sentence, which is empty if there is none, and a styled one."""


@dataclass(frozen=True)
class StyleText:
    name: str
    learned: list[Pair]
    held: list[Pair]
    """Nothing that a bot says is trained on these, so classifiers that are can measure it."""

    @property
    def styled(self) -> list[str]:
        return [styled for _, styled in self.learned]

    @property
    def pairs(self) -> list[Pair]:
        return [pair for pair in self.learned if pair[0]]

    @classmethod
    def read(cls, name: str, paths: plain.Text, code: str) -> StyleText:
        if not _NAME.fullmatch(name := clean(name)):
            raise LaliaError(f"{name!r} cannot name a style. Use up to 40 letters, digits, spaces and hyphens.")
        named = plain.paths_of(paths)
        files = (File(*own) for path in named for own in contents(path, Counter()))
        pairs = list({key(pair[1]): pair for file in files for pair in _pairs(file, name, code)}.values())
        if len(pairs) < MIN_SENTENCES:
            raise LaliaError(
                f"{', '.join(named)}: {len(pairs)} different sentences are too few to learn the style {name} from. "
                f"Give {MIN_SENTENCES} or more; some hundreds work better."
            )
        pairs = random.Random(0).sample(pairs, min(len(pairs), MAX_SENTENCES))
        held = min(round(_HELD_SHARE * len(pairs)), _MOST_HELD)
        return cls(name, pairs[held:], pairs[:held])


def _pairs(file: File, name: str, code: str) -> Iterator[Pair]:
    rows = [[plain.respaced(" ".join(clean(cell).split())) for cell in row] for row in _rows(file)]
    full = [row for row in rows if sum(map(bool, row)) > 1]
    if 2 * len(full) <= sum(map(any, rows)):
        for line in plain.unwrapped(" ".join(row).strip() for row in rows):
            yield from (
                ("", part.strip())
                for part in (sentences(line, code) if len(line) > _SENTENCE_CHARACTERS else [line])
                if part.strip()
            )
        return
    columns = zip_longest(*full, fillvalue="")
    rows = [*map(list, zip(*(own for own in columns if any(map(str.isalpha, "".join(own[1:])))), strict=True))]
    first, second = 0, min(len(rows[0]) - 1, 1) if rows else 1
    if rows and all(" " not in cell and cell[-1:].isalnum() for cell in rows[0]):
        header = [key(cell) for cell in rows.pop(0)]
        styled = next((i for i, own in enumerate(header) if own in (key(name), "styled")), None)
        first = next(
            (i for i, own in enumerate(header) if own in _PLAIN_HEADINGS and i != styled), second * (styled == 0)
        )
        second = second * (first == 0) if styled is None else styled
    elif any(len(row) > 2 for row in rows):
        raise LaliaError(f"{file.name}: cannot tell which columns hold the pairs. Head them plain and styled.")
    yield from ((row[first] * (first != second), row[second]) for row in rows if row[second])


def _rows(file: File) -> Sequence[Sequence[str]]:
    """JSON records give their keys as the first row."""
    if workbooks.is_workbook(file):
        return [[text_of(cell) for cell in row] for _, sheet in workbooks.sheets(file) for row in sheet]
    if _RECORDS.intersection(PurePath(file.name.lower()).suffixes):
        values = [value for _, value in jsonl.values(file)]
        keys = list(values[0]) if values and isinstance(values[0], dict) else []
        cells = (
            [value.get(own) for own in keys]
            if isinstance(value, dict)
            else value
            if isinstance(value, list)
            else [value]
            for value in values
        )
        return [keys] * (len(keys) > 1) + [[text_of(cell) for cell in row] for row in cells]
    if _TABLES.intersection(PurePath(file.name.lower()).suffixes) and delimited.has_columns(file):
        return [[cell.strip() for cell in row] for _, row in delimited.rows(file)]
    return [[cell.strip() for cell in line.split("\t")] for _, line in file.lines()]

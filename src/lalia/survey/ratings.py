"""Ratings, from a survey or from a table."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from lalia.console import note
from lalia.data.formats import delimited, table, workbooks
from lalia.data.unpacking import one_file
from lalia.errors import LaliaError
from lalia.evaluation.tables import from_cell
from lalia.survey.store import Store
from lalia.text.normalise import clean

COLUMNS = ("rater", "item", "system", "criterion", "score")
MAX_NAMES = 100
_BLANK = {"", "na", "n/a", "nan", "null", "none", "-"}
_LARGEST_SCORE = 1e9


class Rating(NamedTuple):
    rater: str
    item: str
    system: str
    criterion: str
    score: float
    against: str = ""
    """In a pair, the other system. The score is then 1 for a win, 0.5 for a tie and 0 for a loss."""
    model: str = ""
    """The model that gave it, if no person did."""


class Known(NamedTuple):
    reply: str
    reference: str
    history: Sequence[str]


@dataclass
class Collected:
    ratings: list[Rating]
    known: dict[tuple[str, str], Known]
    """By item and system."""
    failed: int = 0
    """Raters who failed an attention check."""
    ages: Counter[str] = field(default_factory=Counter)
    comments: list[tuple[str, str, str]] = field(default_factory=list)


def from_survey(store: Store, keep_failed: bool) -> Collected:
    joined = "pages JOIN raters ON raters.id = rater"
    query = f"""SELECT rater, item, system, criterion, score, against, coalesce(model, '')
        FROM ratings JOIN ({joined}) ON pages.id = page WHERE ? OR NOT failed ORDER BY rater, number, ratings.rowid"""
    names = [item.name for item in store.items]
    ratings = [Rating(str(rater), names[item], *rest) for rater, item, *rest in store.rows(query, keep_failed)]
    systems = list(store.items[0].replies)
    ratings.sort(key=lambda own: (store.design.criteria.index(own.criterion), systems.index(own.system)))
    known = {
        (item.name, system): Known(
            text, item.reference or "", [text for role, text in item.history if role != "system"]
        )
        for item in store.items
        for system, text in item.replies.items()
    }
    people, raters = {own.rater for own in ratings if not own.model}, store.rows("SELECT id, age, failed FROM raters")
    ages = Counter(age for rater, age, _ in raters if age and str(rater) in people)
    comments = store.rows("SELECT rater, item, comment FROM pages WHERE comment != '' ORDER BY rater, number")
    written = [(str(rater), names[item], text) for rater, item, text in comments]
    return Collected(ratings, known, sum(failed for *_, failed in raters), ages, written)


def from_table(path: str) -> Collected:
    """Names of systems and of criteria that differ only in letter case are the same."""
    found, spellings, blank = Collected([], {}), dict[tuple[bool, str], str](), 0
    for place, cells in _records(path):
        if cells["score"].lower() in _BLANK:
            blank += 1
            continue
        if missing := [name for name in COLUMNS if not cells[name]]:
            raise LaliaError(f"{place}: the {missing[0]} is empty. Fill it in on every row.")
        system, against, criterion = (
            spellings.setdefault((name == "criterion", _folded(cells.get(name, ""))), cells.get(name, ""))
            for name in ("system", "against", "criterion")
        )
        score = _score(cells["score"], place)
        if against and (against == system or not 0 <= score <= 1):
            raise LaliaError(f"{place}: a pair needs two systems, and a score of 1 (won), 0.5 or 0 (lost).")
        if found.ratings and bool(against) != bool(found.ratings[0].against):
            raise LaliaError(f"{place}: only some rows have an against. Keep pairs and scales in two files.")
        if len(spellings) > MAX_NAMES:
            raise LaliaError(f"{place}: more than {MAX_NAMES} systems and criteria. Check the order of the columns.")
        item, model = cells["item"], cells.get("model_judge", "")
        found.ratings.append(Rating(cells["rater"], item, system, criterion, score, against, model))
        if "reply" in cells and (item, system) not in found.known:
            history = [line for line in cells.get("history", "").split("\n") if line.strip()]
            found.known[item, system] = Known(cells["reply"], cells.get("reference", ""), history)
    if blank:
        note(f"Left out {blank:,} rows with no score.")
    if repeated := len(found.ratings) - len({own._replace(score=0) for own in found.ratings}):
        note(f"{repeated:,} rows rate again what their rater has already rated. All are counted.")
    return found


def _records(path: str) -> Iterator[tuple[str, dict[str, str]]]:
    file, any_header = one_file(path), False
    if workbooks.is_workbook(file):
        tables = [rows for _, rows in workbooks.sheets(file)]
    else:
        tables = [delimited.rows_under(file, lambda row: _header(row) is not None)]
    for rows in tables:
        top = next((row for _, row in islice(rows, table.PEEKED) if _header(row)), ())
        header = _header(top)
        any_header |= header is not None
        for place, row in rows if header else ():
            cells = [from_cell(clean(table.text_of(cell))) for cell in row]
            if header and any(cells) and row != top:
                if any(cells[max(header.values()) + 1 :]):
                    raise LaliaError(
                        f"{place}: more cells than headings. Put quotation marks around a number like 3,5."
                    )
                yield place, {name: cells[i] if i < len(cells) else "" for name, i in header.items()}
    if not any_header:
        raise LaliaError(f"{file.name} has no header with the columns {', '.join(COLUMNS)}. Name them so.")


def _header(row: Sequence[object]) -> dict[str, int] | None:
    names = {"_".join(str(cell).lower().split()): i for i, cell in enumerate(row) if cell}
    return names if names.keys() >= set(COLUMNS) else None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _score(text: str, place: str) -> float:
    try:
        score = float(_folded(text).replace(",", ".").replace("−", "-"))
    except ValueError:
        score = math.nan
    if not abs(score) <= _LARGEST_SCORE:
        raise LaliaError(f"{place}: the score {text[:40]!r} is not a number. Write it in digits, or leave it empty.")
    return score

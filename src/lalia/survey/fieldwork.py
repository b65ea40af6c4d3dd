"""Raters, the pages that they are given, and their answers."""

import hashlib
import json
import random
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lalia.survey.design import PAIRS, TIE
from lalia.survey.store import Store

MAX_RATERS = 10_000
HELD_SECONDS = 1_800
"""A page that has been open for longer is taken for abandoned, and its task is given out again."""
_SHARES = {"1": 1.0, TIE: 0.5, "2": 0.0}


@dataclass(frozen=True)
class Page:
    id: str
    rater: int
    number: int
    item: int
    shown: Sequence[str | None]
    """Systems, in the order of their replies. None is an attention check, which asks for `expected`."""
    expected: str | None
    is_open: bool


class Fieldwork:
    def __init__(self, store: Store) -> None:
        self._store, self._design, self._chance = store, store.design, random.Random()

    def rater(self, token: str) -> int | None:
        found = self._store.rows("SELECT id FROM raters WHERE token_hash = ?", _hashed(token))
        return found[0][0] if found else None

    def enrol(self, token: str, age: str | None) -> bool:
        """False if the survey is full. The same token enrols once."""
        with self._store.transaction():
            if self.rater(token) is None:
                if (self._store.rows("SELECT max(id) FROM raters")[0][0] or 0) >= MAX_RATERS:
                    return False
                added = "INSERT INTO raters (token_hash, age) VALUES (?, ?) RETURNING id"
                self._assign(self._store.rows(added, _hashed(token), age)[0][0], 1)
        return True

    def open_page(self, rater: int) -> Page | None:
        return self._page("rater = ? AND opened IS NOT NULL", rater)

    def page(self, rater: int, page: str) -> Page | None:
        """Only one of that rater's own."""
        return self._page("rater = ? AND id = ?", rater, page)

    def submit(self, page: Page, answers: Mapping[str, str], comment: str) -> None:
        """A page that has been answered stays as it is."""
        with self._store.transaction():
            if self._record(page, answers, comment) and page.number < self._design.length:
                self._assign(page.rater, page.number + 1)

    def judged(self, model: str) -> set[int]:
        query = "SELECT task FROM pages JOIN raters ON raters.id = rater WHERE model = ?"
        return {task for (task,) in self._store.rows(query, model)}

    def submit_for_model(self, model: str, task: int, shown: Sequence[str], answers: Mapping[str, str]) -> None:
        with self._store.transaction():
            self._store.rows("INSERT OR IGNORE INTO raters (model) VALUES (?)", model)
            ((rater,),) = self._store.rows("SELECT id FROM raters WHERE model = ?", model)
            if not self._page("rater = ? AND number = ?", rater, task):
                self._record(self._add(rater, task, task, self._store.tasks[task][0], shown, None), answers, "")

    def _record(self, page: Page, answers: Mapping[str, str], comment: str) -> bool:
        closing = "UPDATE pages SET opened = NULL, comment = ? WHERE id = ? AND opened IS NOT NULL RETURNING id"
        if not self._store.rows(closing, comment, page.id):
            return False
        paired = self._design.form == PAIRS
        for name, (place, criterion) in self._design.fields(len(page.shown)).items():
            if None not in (page.shown if paired else [page.shown[place]]):
                against, score = (page.shown[1], _SHARES[answers[name]]) if paired else ("", int(answers[name]))
                rating = page.id, page.shown[place], against, criterion, score
                self._store.rows("INSERT INTO ratings VALUES (?, ?, ?, ?, ?)", *rating)
            elif answers[name] != page.expected:
                self._store.rows("UPDATE raters SET failed = 1 WHERE id = ?", page.rater)
        return True

    def _assign(self, rater: int, number: int) -> None:
        design = self._design
        checked = random.Random(f"{self._store.link}/{rater}").sample(range(1, design.length + 1), design.checks)
        task: int | None = (chosen := self._next_task(rater))
        item, systems = self._store.tasks[chosen]
        shown, expected = self._chance.sample(systems, len(systems)), None
        if number in checked and design.form == PAIRS:
            task, item, place = None, self._chance.randrange(len(self._store.items)), self._chance.randrange(2)
            shown[place], expected = None, str(place + 1)
        elif number in checked:
            shown.insert(self._chance.randrange(len(shown) + 1), None)
            expected = self._chance.choice(design.choices)
        self._add(rater, number, task, item, shown, expected)

    def _next_task(self, rater: int) -> int:
        """Tasks are filled one after another to the overlap, and then again, so that agreement shows from the start."""
        query = """SELECT task, count(*) FROM pages JOIN raters ON raters.id = rater
            WHERE model IS NULL AND NOT failed AND (opened IS NULL OR opened > ?) GROUP BY task"""
        counts, overlap = dict(self._store.rows(query, time.time() - HELD_SECONDS)), self._design.overlap
        seen = {i for (i,) in self._store.rows("SELECT item FROM pages WHERE rater = ? AND task IS NOT NULL", rater)}
        tasks = self._store.tasks
        return min(range(len(tasks)), key=lambda task: (tasks[task][0] in seen, counts.get(task, 0) // overlap))

    def _add(
        self, rater: int, number: int, task: int | None, item: int, shown: Sequence[str | None], expected: str | None
    ) -> Page:
        page = Page(secrets.token_hex(12), rater, number, item, shown, expected, True)
        values = page.id, rater, number, task, item, json.dumps(shown), expected, int(time.time())
        self._store.rows("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?, '')", *values)
        return page

    def _page(self, condition: str, *values: object) -> Page | None:
        query = f"SELECT id, rater, number, item, shown, expected, opened FROM pages WHERE {condition}"
        for page, rater, number, item, shown, expected, opened in self._store.rows(query, *values):
            return Page(page, rater, number, item, json.loads(shown), expected, opened is not None)
        return None


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()

"""A survey's folder, and the SQLite database in it."""

import json
import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from lalia.errors import LaliaError
from lalia.survey.design import Design, Item

FILE = "survey.sqlite"
FORMAT_VERSION = 1
_SCHEMA = f"""
CREATE TABLE survey (link TEXT NOT NULL, design TEXT NOT NULL);
CREATE TABLE items (id INTEGER PRIMARY KEY, content TEXT NOT NULL);
CREATE TABLE tasks (id INTEGER PRIMARY KEY, item INTEGER NOT NULL REFERENCES items, systems TEXT NOT NULL);
CREATE TABLE raters (
    id INTEGER PRIMARY KEY, token_hash TEXT UNIQUE, age TEXT, model TEXT UNIQUE, failed INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE pages (
    id TEXT PRIMARY KEY, rater INTEGER NOT NULL REFERENCES raters, number INTEGER NOT NULL,
    task INTEGER REFERENCES tasks, item INTEGER NOT NULL REFERENCES items, shown TEXT NOT NULL, expected TEXT,
    opened INTEGER, comment TEXT NOT NULL DEFAULT '', UNIQUE (rater, number)
);
CREATE TABLE ratings (
    page TEXT NOT NULL REFERENCES pages, system TEXT NOT NULL, against TEXT NOT NULL, criterion TEXT NOT NULL,
    score REAL NOT NULL, PRIMARY KEY (page, system, criterion)
);
PRAGMA user_version = {FORMAT_VERSION};
"""
"""A page's `opened` is a time until it is answered, and then null. In `shown`, null stands for an attention check."""


class Store:
    def __init__(self, folder: Path) -> None:
        if not (folder / FILE).is_file():
            raise LaliaError(f"{folder} is not a survey. Give a folder that lalia survey create wrote.")
        self.folder = folder
        with self._failures():
            self._database = sqlite3.connect(folder / FILE, timeout=30, isolation_level=None, check_same_thread=False)
            if self.rows("PRAGMA user_version")[0][0] > FORMAT_VERSION:
                raise LaliaError(f"{folder} was written by a newer Lalia. Upgrade to open it.")
            self._database.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
        ((self.link, design),) = self.rows("SELECT link, design FROM survey")
        self.design, item = TypeAdapter(Design).validate_json(design), TypeAdapter(Item)
        self.items = [item.validate_json(own) for (own,) in self.rows("SELECT content FROM items ORDER BY id")]
        self.tasks = [(i, json.loads(own)) for i, own in self.rows("SELECT item, systems FROM tasks ORDER BY id")]

    @staticmethod
    def write(folder: Path, design: Design, items: Sequence[Item]) -> None:
        tasks = design.tasks(len(items), list(items[0].replies))
        with closing(sqlite3.connect(folder / FILE)) as database:
            database.executescript(_SCHEMA)
            database.execute("INSERT INTO survey VALUES (?, ?)", (secrets.token_hex(8), _json(asdict(design))))
            database.executemany("INSERT INTO items VALUES (?, ?)", enumerate(_json(asdict(own)) for own in items))
            rows = ((i, item, _json(systems)) for i, (item, systems) in enumerate(tasks))
            database.executemany("INSERT INTO tasks VALUES (?, ?, ?)", rows)
            database.commit()
            database.execute("PRAGMA journal_mode = WAL")

    def rows(self, statement: str, *values: object) -> list[Any]:
        with self._failures():
            return self._database.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Once it ends, all of it is on disk."""
        with self._failures(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise LaliaError(f"Cannot use {self.folder / FILE}: {error}. Check the file and the free space.") from None


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)

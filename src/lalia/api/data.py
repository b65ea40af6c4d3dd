"""The functions of `lalia data`. They are reached as `lalia.data.check` and so on."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from lalia.console import note
from lalia.data import writing
from lalia.data.reading import Data, read, read_parts
from lalia.dialogue import Dialogue
from lalia.endpoint import Endpoint
from lalia.errors import LaliaError

if TYPE_CHECKING:
    from lalia.checking.report import Report
    from lalia.journal import Journal
    from lalia.translation.translating import Sorted

Name = str | os.PathLike[str]
Out = Name | TextIO | None
"""A file to write dialogue JSONL to, or an open stream. With None, the dialogues are only returned."""


@dataclass(frozen=True)
class Split:
    train: list[Dialogue]
    valid: list[Dialogue]
    test: list[Dialogue]


def import_(
    data: Data, out: Out = None, *, mend: bool = False, unique: bool = False, overwrite: bool = False
) -> list[Dialogue]:
    """Read any format. `mend` mends garbled text, and `unique` keeps the first of each family of near copies."""
    output = _Output(out, None, overwrite)
    dialogues = read(data)
    if not any(dialogue.has_exchange for dialogue in dialogues):
        note("The data holds no exchange: no message in it has an answer.")
    if mend:
        from lalia.data import mending

        dialogues = mending.mend(dialogues)
    if unique and dialogues:
        from lalia.data.copies import distinct

        dialogues = distinct(dialogues)
    output.write(dialogues)
    return dialogues


def check(data: Data) -> Report:
    """Measure the data, and say what to do about its faults. Each file counts as a split."""
    parts = read_parts(data)
    if not parts:
        raise LaliaError("There are no dialogues to check.")
    from lalia.checking.measuring import measure
    from lalia.checking.report import Report

    return Report.of(measure(parts))


def split(
    data: Data,
    out: Name | None = None,
    *,
    valid: float = 0.1,
    test: float = 0.1,
    seed: int = 0,
    overwrite: bool = False,
) -> Split:
    """Divide the data without leaks. `valid` and `test` are shares, or from 1 up numbers of dialogues."""
    wanted = {"valid": valid, "test": test}
    for name, size in wanted.items():
        if not 0 <= size < 1e12:
            raise LaliaError(f"--{name} is {size}. Give a share such as 0.1, or a number of dialogues.")
    names = ["train", *(name for name, size in wanted.items() if size)]
    paths = {} if out is None else {name: Path(out) / f"{name}.jsonl" for name in names}
    for path in paths.values():
        writing.require_free(path, overwrite)
    if out is not None and (stale := [n for n in wanted if n not in names and (Path(out) / f"{n}.jsonl").exists()]):
        raise LaliaError(f"{out} has a {stale[0]}.jsonl, which the new split would leak into. Remove it.")
    dialogues = read(data)
    sizes = [int(size) if size >= 1 or not size else max(round(size * len(dialogues)), 1) for size in wanted.values()]
    if sum(sizes) >= len(dialogues):
        raise LaliaError(f"--valid and --test would take all of the {len(dialogues):,} dialogues. Lower them.")
    from lalia.data.splitting import divide

    result = Split(*divide(dialogues, sizes, seed))
    for name, path in paths.items():
        _save(path, getattr(result, name))
    return result


def translate(
    data: Data,
    to: str,
    out: Out = None,
    *,
    source: str | None = None,
    model: Name | None = None,
    endpoint: str | Endpoint | None = None,
    beams: int = 2,
    rejects: Name | None = None,
    overwrite: bool = False,
) -> Sorted:
    """Translate dialogues. The same call resumes one that was interrupted."""
    from lalia.text.language import language_code
    from lalia.translation.request import Engine, Request

    codes = None if source is None else language_code(source), language_code(to)
    engine = Engine.of(model, endpoint, beams)
    output = _Output(out, rejects, overwrite)
    request = Request(read(data), *codes, engine)
    return output.finish([], filter(None, request.run()), [request.journal])


def augment(
    data: Data = (),
    out: Out = None,
    *,
    noise: str | Sequence[str] | None = None,
    copies: int = 1,
    paraphrase: bool = False,
    via: str | None = None,
    model: Name | None = None,
    back_model: Name | None = None,
    teacher: Name | None = None,
    topics: Sequence[str] = (),
    count: int = 100,
    endpoint: str | Endpoint | None = None,
    lang: str | None = None,
    seed: int = 0,
    only_new: bool = False,
    rejects: Name | None = None,
    overwrite: bool = False,
) -> Sorted:
    """The dialogues, then new ones. If no way to make them is named, it is every kind of typing noise."""
    from lalia.augmenting.plan import Plan
    from lalia.translation.request import Engine

    engines = Engine.of(model, endpoint), Engine.of(back_model or model, endpoint)
    name = None if teacher is None else os.fspath(teacher)
    plan = Plan.of(noise, copies, paraphrase, via, engines, name, topics, count, lang, seed)
    output = _Output(out, rejects, overwrite)
    dialogues = read(data)
    journals: list[Journal] = []
    return output.finish([] if only_new else dialogues, plan.run(dialogues, journals), journals)


def _save(path: Path, dialogues: Sequence[Dialogue]) -> None:
    writing.write(path, dialogues)
    note(f"Wrote {len(dialogues):,} dialogues to {path}.")


class _Output:
    """Where dialogues and rejects go, checked before the work starts."""

    def __init__(self, out: Out, rejects: Name | None, overwrite: bool) -> None:
        self._out = Path(out) if isinstance(out, str | os.PathLike) else out
        self._rejects = None if rejects is None else Path(rejects)
        paths = [path for path in (self._out, self._rejects) if isinstance(path, Path)]
        if len({path.resolve() for path in paths}) < len(paths):
            raise LaliaError(f"--out and --rejects are both {paths[0]}. Give each its own file.")
        for path in paths:
            writing.require_free(path, overwrite)

    def write(self, dialogues: Sequence[Dialogue]) -> None:
        if isinstance(self._out, Path):
            _save(self._out, dialogues)
        elif self._out is not None:
            self._out.writelines(writing.lines(dialogues))
            self._out.flush()

    def finish(self, originals: Sequence[Dialogue], made: Iterable[Dialogue], journals: Sequence[Journal]) -> Sorted:
        from lalia.translation.translating import Sorted, sort

        result = sort(made)
        result.announce()
        if result.rejects and (path := self._rejects or self._free_name()):
            writing.write(path, result.rejects)
            note(f"They are in {path}, with the reasons.")
        everything = [*originals, *result.dialogues]
        self.write(everything)
        for journal in journals:
            journal.discard()
        return Sorted(everything, result.rejects)

    def _free_name(self) -> Path | None:
        """Beside the output, or for a stream in the working folder."""
        if self._out is None:
            return None
        stem = self._out.with_name(self._out.name.split(".jsonl")[0] + ".") if isinstance(self._out, Path) else ""
        names = (Path(f"{stem}rejects{f'-{n}' if n > 1 else ''}.jsonl") for n in itertools.count(1))
        return next(path for path in names if not os.path.lexists(path))

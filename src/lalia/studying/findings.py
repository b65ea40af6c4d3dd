"""A study's finished runs, joined over their seeds. Nothing here imports torch."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from lalia.building.streaming import everything
from lalia.console import note
from lalia.data.seen import Seen
from lalia.evaluation.intervals import Estimate, Resampled, resampled
from lalia.evaluation.judge import Judge
from lalia.evaluation.results import AS_GIVEN, CLEAN, FOLDED
from lalia.evaluation.tables import Table, shown
from lalia.studying.plan import Plan, Run
from lalia.studying.store import SOURCE_AFTER, SOURCE_BEFORE, Outcome, Store
from lalia.systems.corpus import K

SOURCE_METRIC = "bits_per_char"


@dataclass(frozen=True)
class Cell:
    """One model, approach and k."""

    model: str
    approach: str
    k: K
    outcomes: list[Outcome]
    values: dict[str, dict[str, list[Resampled]]]
    """By view and metric, one for each seed."""

    @property
    def size(self) -> float:
        return math.inf if self.k == "all" else self.k

    @property
    def label(self) -> tuple[str, str, str]:
        return self.model, self.approach, str(self.k)

    def mean(self, name: str, view: str = AS_GIVEN) -> Resampled | None:
        runs = self.values.get(view, {}).get(name)
        return Resampled.over_seeds(runs) if runs else None

    def estimate(self, name: str, view: str = AS_GIVEN) -> Estimate | None:
        return found.estimate if (found := self.mean(name, view)) else None

    def spread(self, name: str, view: str = AS_GIVEN) -> float | None:
        """The standard deviation over the seeds."""
        runs = self.values[view][name]
        return float(np.std([run.value for run in runs], ddof=1)) if len(runs) > 1 else None

    @property
    def forgetting(self) -> Resampled | None:
        before, after = (self.mean(SOURCE_METRIC, view) for view in (SOURCE_BEFORE, SOURCE_AFTER))
        return after - before if before and after else None


@dataclass(frozen=True)
class Findings:
    plan: Plan
    folder: Path
    cells: list[Cell]
    missing: list[Run]
    leaked: int
    """How many test dialogues have a copy in the training data."""

    @classmethod
    def of(cls, plan: Plan, store: Store) -> Findings:
        grouped: defaultdict[tuple[str, str, K], list[Outcome]] = defaultdict(list)
        for run in filter(store.has, plan.runs):
            grouped[run.model, run.approach, run.recipe.k].append(store.load(run))
        corpus = plan.corpus
        learned = chain(
            everything(corpus.train + corpus.valid, corpus.rest), everything(corpus.source, corpus.source_rest)
        )
        leaked = set(np.flatnonzero(Seen.of(learned).has(corpus.test)).tolist())
        if leaked:
            note(
                f"Warning: {len(leaked):,} of the {len(corpus.test):,} test dialogues, or near copies, are in the "
                f"training data. The scores without them are under {CLEAN!r}."
            )
        fold = plan.testing.fold or any(outcome.uncased for own in grouped.values() for outcome in own)
        cells = [Cell(*key, own, _values(own, plan.judge.metrics, leaked, fold)) for key, own in grouped.items()]
        models, approaches = (list(dict.fromkeys(key[axis] for key in grouped)) for axis in (0, 1))
        cells.sort(key=lambda cell: (models.index(cell.model), approaches.index(cell.approach), cell.size))
        return cls(plan, store.folder, cells, [run for run in plan.runs if not store.has(run)], len(leaked))

    def table(self, title: str, names: Sequence[str], view: str = AS_GIVEN, remark: str = "") -> Table:
        rows = [
            (*cell.label, str(len(cell.outcomes)), *(shown(cell.estimate(name, view)) for name in names))
            for cell in self.cells
        ]
        return Table(title, ("model", "approach", "k", "seeds", *names), rows, remark)

    def __str__(self) -> str:
        missing = [f"Missing: {run}" for run in self.missing[:10]] + ["..."] * (len(self.missing) > 10)
        found = [str(self.table("", self.plan.judge.metrics[:2])), f"\nRead the rest: {self.folder / 'report.html'}"]
        return "\n".join(missing + found * bool(self.cells))


def _values(
    outcomes: Sequence[Outcome], names: Sequence[str], leaked: set[int], fold: bool
) -> dict[str, dict[str, list[Resampled]]]:
    values: dict[str, dict[str, list[Resampled]]] = {}
    for outcome in outcomes:
        views, given = dict(outcome.views), outcome.views[AS_GIVEN]
        if leaked:
            views[CLEAN] = given.without(leaked)
        if fold and FOLDED not in views:
            views[FOLDED] = Judge(()).folded(given.answers)
        for view, seen in views.items():
            for name, found in resampled(seen, _measured(view, names)).items():
                values.setdefault(view, {}).setdefault(name, []).append(found)
    return values


def _measured(view: str, names: Sequence[str]) -> Sequence[str]:
    return [SOURCE_METRIC] if view in (SOURCE_BEFORE, SOURCE_AFTER) else names

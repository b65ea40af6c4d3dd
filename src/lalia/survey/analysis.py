"""What one group's ratings say: the people's, or a model's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu

from lalia.arrays import Flags, Integers, labels_of
from lalia.evaluation.intervals import holm
from lalia.survey import statistics
from lalia.survey.ratings import Rating
from lalia.survey.statistics import LEVEL, Uncertain


@dataclass(frozen=True)
class Mean:
    system: str
    criterion: str
    value: float
    low: float | None
    high: float | None
    ratings: int


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    criterion: str
    difference: float
    """Of the means. In pairs, a's win rate less a half."""
    low: float | None
    high: float | None
    ratings: int
    """Of the one that has fewer."""
    paired_p: float
    mann_whitney_u: float | None = None
    mann_whitney_p: float | None = None
    win_rate: float | None = None
    paired_p_holm: float = 1.0
    mann_whitney_p_holm: float | None = None
    more_ratings: int | None = None
    """For each of the two. None if no number would do."""


@dataclass(frozen=True)
class Agreement:
    criterion: str
    fleiss_kappa: float | None
    krippendorff_alpha: float | None
    """Ordinal."""
    krippendorff_alpha_interval: float | None


@dataclass(frozen=True)
class Correlation:
    metric: str
    criterion: str
    replies: int
    pearson: float
    spearman: float
    spearman_p: float


@dataclass
class Analysis:
    paired: bool
    raters: int
    items: int
    ratings: int
    means: list[Mean] = field(default_factory=list)
    """In pairs, the win rates."""
    comparisons: list[Comparison] = field(default_factory=list)
    bradley_terry: list[Mean] = field(default_factory=list)
    agreement: list[Agreement] = field(default_factory=list)
    correlations: list[Correlation] = field(default_factory=list)

    @classmethod
    def of(cls, ratings: Sequence[Rating]) -> Analysis:
        raters, items = (len({own[part] for own in ratings}) for part in (0, 1))
        found, groups = cls(any(own.against for own in ratings), raters, items, len(ratings)), dict[str, list[Rating]]()
        for own in ratings:
            groups.setdefault(own.criterion, []).append(own)
        tests: list[tuple[Comparison, Uncertain]] = []
        for part in map(_Criterion, groups.values()):
            found.means += part.means()
            found.bradley_terry += part.strengths() if found.paired else []
            found.agreement.append(part.agreement())
            tests += part.comparisons()
        found.comparisons = list(_corrected(tests))
        return found


class _Criterion:
    """One criterion's ratings, as arrays. A pair has the system that is named first on its left."""

    def __init__(self, ratings: Sequence[Rating]) -> None:
        self._name, self._paired = ratings[0].criterion, bool(ratings[0].against)
        names = [own.system for own in ratings] + [own.against or own.system for own in ratings]
        self._systems, sides = list(dict.fromkeys(names)), labels_of(names).reshape(2, -1)
        self._raters, self._items = (labels_of(own[part] for own in ratings) for part in (0, 1))
        scores = np.array([own.score for own in ratings])
        self._left, self._right, self._scores = (
            sides.min(0),
            sides.max(0),
            np.where(sides[0] > sides[1], 1 - scores, scores),
        )

    def means(self) -> Iterator[Mean]:
        least, most = (0, 1) if self._paired else (self._scores.min(), self._scores.max())
        for i, system in enumerate(self._systems):
            own = (self._left == i) | (self._right == i)
            found = Uncertain.mean(np.where(self._left == i, self._scores, 1 - self._scores)[own], *self._groups(own))
            low, high = np.clip(found.interval, least, most).tolist() if found.interval else (None, None)
            yield Mean(system, self._name, found.value, low, high, int(own.sum()))

    def strengths(self) -> Iterator[Mean]:
        found = statistics.bradley_terry(self._left, self._right, self._scores, self._raters, self._items)
        for i, own in enumerate(found or ()):
            low, high = own.interval or (None, None)
            yield Mean(
                self._systems[i], self._name, own.value, low, high, int(((self._left == i) | (self._right == i)).sum())
            )

    def agreement(self) -> Agreement:
        units = (self._items * len(self._systems) + self._left) * len(self._systems) + self._right
        alphas = (statistics.krippendorff_alpha(units, self._scores, ordinal) for ordinal in (True, False))
        return Agreement(self._name, statistics.fleiss_kappa(units, self._scores), *alphas)

    def comparisons(self) -> Iterator[tuple[Comparison, Uncertain]]:
        for (i, a), (j, b) in combinations(enumerate(self._systems), 2):
            own = (self._left == i) & (self._right == j) if self._paired else (self._left == i) | (self._left == j)
            scores, first, more = self._scores[own], self._left[own] == i, dict[str, Any]()
            if not own.any():
                continue
            if self._paired:
                gap, count = Uncertain.mean(scores - 0.5, *self._groups(own)), len(scores)
                more["win_rate"] = gap.value + 0.5
            else:
                gap = statistics.difference(scores, first, *self._groups(own))
                count = int(min(first.sum(), (~first).sum()))
                u, p = mannwhitneyu(scores[first], scores[~first], alternative="two-sided")
                more |= {"mann_whitney_u": float(u), "mann_whitney_p": 1.0 if math.isnan(p) else float(p)}
            low, high = gap.interval or (None, None)
            yield replace(Comparison(a, b, self._name, gap.value, low, high, int(count), gap.p), **more), gap

    def _groups(self, own: Flags) -> tuple[Integers, Integers]:
        return self._raters[own], self._items[own]


def _corrected(tests: Sequence[tuple[Comparison, Uncertain]]) -> Iterator[Comparison]:
    paired, ranked = holm([own.paired_p for own, _ in tests]), holm([own.mann_whitney_p or 0 for own, _ in tests])
    for (own, gap), p, other in zip(tests, paired, ranked, strict=True):
        growth = 1.0 if p < LEVEL else gap.growth(LEVEL / len(tests))
        more = None if growth is None else math.ceil(own.ratings * (growth - 1))
        corrected = None if own.mann_whitney_p is None else other
        yield replace(own, paired_p_holm=p, mann_whitney_p_holm=corrected, more_ratings=more)

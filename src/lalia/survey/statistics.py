"""Statistics for ratings, where each rater rates several items and each item has several raters."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from lalia.arrays import Flags, Floats, Integers

LEVEL, POWER = 0.05, 0.8
_GROWTHS = 1.01 ** np.arange(1, 1_000)
_NEWTON_STEPS = 40


@dataclass(frozen=True)
class Uncertain:
    """An estimate with a standard error that is clustered by rater and by item (Cameron, Gelbach and Miller 2011)."""

    value: float
    error: float
    groups: int
    """The fewer of the raters and the items. If it is 1, the error is unknown."""

    @classmethod
    def of(cls, value: float, pulls: Floats, raters: Integers, items: Integers) -> Uncertain:
        """`pulls` are how far each rating moves the estimate. A lone rater, or a lone item, is taken as fixed."""
        (by_rater, many_raters), (by_item, many_items), (by_both, _) = (
            _variance(pulls, groups) for groups in (raters, items, raters * (items.max() + 1) + items)
        )
        variance = max(by_rater + by_item - by_both, by_rater, by_item)
        return cls(value, math.sqrt(variance), min((n for n in (many_raters, many_items) if n > 1), default=1))

    @classmethod
    def mean(cls, scores: Floats, raters: Integers, items: Integers) -> Uncertain:
        return cls.of(float(scores.mean()), (scores - scores.mean()) / len(scores), raters, items)

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.groups < 2:
            return None
        reach = float(stats.t.isf(LEVEL / 2, self.groups - 1)) * self.error
        return self.value - reach, self.value + reach

    @property
    def p(self) -> float:
        """Two-sided, against 0. Where the groups do not vary at all, it is that of a sign test."""
        if abs(self.value) < 1e-12:
            return 1.0
        if self.error < 1e-12:
            return 2.0 ** (1 - self.groups)
        return float(2 * stats.t.sf(abs(self.value) / self.error, self.groups - 1))

    def growth(self, level: float) -> float | None:
        """By what factor raters and items must grow for a true difference of this size to show with `POWER`."""
        if self.groups < 2 or abs(self.value) < 1e-12:
            return None
        freedom = self.groups * _GROWTHS - 1
        reach = (stats.t.isf(level / 2, freedom) + stats.t.ppf(POWER, freedom)) * self.error / np.sqrt(_GROWTHS)
        enough = (reach <= abs(self.value)) & (2.0**-freedom <= level)
        return float(_GROWTHS[enough.argmax()]) if enough.any() else None


def difference(scores: Floats, first: Flags, raters: Integers, items: Integers) -> Uncertain:
    """The mean of the `first` scores less that of the rest. What both get from a rater or an item cancels."""
    ours, theirs = scores[first], scores[~first]
    pulls = np.where(first, (scores - ours.mean()) / len(ours), (theirs.mean() - scores) / len(theirs))
    return Uncertain.of(float(ours.mean() - theirs.mean()), pulls, raters, items)


def fleiss_kappa(units: Integers, scores: Floats) -> float | None:
    """Units may have different numbers of ratings."""
    units, scores, sizes = _pairable(units, scores)
    values, kinds, totals = np.unique(scores, return_inverse=True, return_counts=True)
    if len(values) < 2:
        return None
    cells, counts = np.unique(units * len(values) + kinds, return_counts=True)
    agreement = np.bincount(cells // len(values), counts * (counts - 1)) / (sizes * (sizes - 1))
    by_chance = np.square(totals / len(scores)).sum()
    return float((agreement.mean() - by_chance) / (1 - by_chance))


def krippendorff_alpha(units: Integers, scores: Floats, ordinal: bool) -> float | None:
    """The ordinal distance between two scores is the distance between their mean ranks."""
    units, scores, sizes = _pairable(units, scores)
    if len(np.unique(scores)) < 2:
        return None
    values = stats.rankdata(scores) if ordinal else scores
    within = np.bincount(units, np.square(values - (np.bincount(units, values) / sizes)[units]))
    return float(1 - (within * sizes / (sizes - 1)).sum() / len(values) / values.var(ddof=1))


def bradley_terry(
    first: Integers, second: Integers, wins: Floats, raters: Integers, items: Integers
) -> list[Uncertain] | None:
    """Each system's strength in log odds, with a mean of 0. None if some systems are not linked by any pair.

    Where one never wins or never loses, which no finite strength fits, each pair is given one more tie.
    """
    count = int(max(first.max(), second.max())) + 1
    won = np.zeros((count, count))
    np.add.at(won, (first, second), wins)
    np.add.at(won, (second, first), 1 - wins)
    if connected_components(won, connection="weak")[0] > 1:
        return None
    if connected_components(won, connection="strong")[0] > 1:
        won += 0.5 * (won + won.T > 0)
    games, strengths = won + won.T, np.zeros(count)
    for _ in range(_NEWTON_STEPS):
        chances = expit(strengths[:, None] - strengths)
        weights = games * chances * chances.T
        inverse = np.linalg.pinv(np.diag(weights.sum(1)) - weights, 1e-10)
        strengths += inverse @ (won - games * chances).sum(1)
    surprises = wins - expit(strengths[first] - strengths[second])
    pulls = ((row[first] - row[second]) * surprises for row in inverse)
    return [Uncertain.of(own, pull, raters, items) for own, pull in zip(strengths.tolist(), pulls, strict=True)]


def _variance(pulls: Floats, groups: Integers) -> tuple[float, int]:
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], pulls)
    return float(np.square(sums).sum()) * len(sums) / (len(sums) - 1) if len(sums) > 1 else 0.0, len(sums)


def _pairable(units: Integers, scores: Floats) -> tuple[Integers, Floats, Integers]:
    """The ratings of units that have at least two, with those units numbered anew, and their sizes."""
    _, places, sizes = np.unique(units, return_inverse=True, return_counts=True)
    kept = sizes[places] > 1
    _, places, sizes = np.unique(units[kept], return_inverse=True, return_counts=True)
    return places, scores[kept], sizes

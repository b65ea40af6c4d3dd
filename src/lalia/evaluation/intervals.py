"""95% intervals and paired tests, by resampling dialogues and, where there are several runs, their seeds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lalia.evaluation.metrics import METRICS, metric
from lalia.evaluation.observations import Observations

RESAMPLES = 1_000
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference(Estimate):
    p: float
    """How often chance alone would give a difference this large, either way."""


@dataclass(frozen=True)
class Resampled:
    """A value, and its value in each resample. Two of these from the same cases have the same resamples."""

    value: float
    values: NDArray[np.float64]

    @classmethod
    def over_seeds(cls, runs: Sequence[Resampled]) -> Resampled:
        """The mean. Each resample also draws the runs anew."""
        drawn = np.random.default_rng(1).integers(len(runs), size=(len(runs), RESAMPLES))
        values = np.take_along_axis(np.stack([run.values for run in runs]), drawn, 0).mean(0)
        return cls(float(np.mean([run.value for run in runs])), values)

    @property
    def estimate(self) -> Estimate:
        low, high = np.quantile(self.values, [0.025, 0.975])
        return Estimate(self.value, float(min(low, self.value)), float(max(high, self.value)))

    def __sub__(self, other: Resampled) -> Resampled:
        return Resampled(self.value - other.value, self.values - other.values)

    def minus(self, other: Resampled) -> Difference:
        """The paired bootstrap test: the resampled differences, moved to a mean of 0, stand for chance."""
        gap = self - other
        as_large = np.count_nonzero(np.abs(gap.values - gap.values.mean()) >= abs(gap.value) - 1e-12)
        return Difference(**vars(gap.estimate), p=(1 + int(as_large)) / (1 + RESAMPLES))


def estimates(seen: Observations, names: Iterable[str] = METRICS) -> dict[str, Estimate]:
    return {name: found.estimate for name, found in resampled(seen, names).items()}


def resampled(seen: Observations, names: Iterable[str]) -> dict[str, Resampled]:
    """Those of the named metrics for which there are observations."""
    wanted = {name: own for name in names if getattr(seen, (own := metric(name)).needs)}
    found = {}
    for needs, make in dict.fromkeys((own.needs, own.statistics) for own in wanted.values()):
        examples = getattr(seen, needs)
        sharing = {name: own for name, own in wanted.items() if own.statistics is make}
        sums = _sums(make(examples).T, [example.group for example in examples])
        values = np.array([[own.reduce(row) for own in sharing.values()] for row in sums]).T
        for (name, own), (value, *rest) in zip(sharing.items(), values.tolist(), strict=True):
            moved = np.clip(np.array(rest) + value - np.mean(rest), 0, 1) if own.counts_kinds else np.array(rest)
            found[name] = Resampled(value, moved)
    return {name: found[name] for name in wanted}


def corrected(tests: Sequence[Difference]) -> list[Difference]:
    return [replace(test, p=p) for test, p in zip(tests, holm([test.p for test in tests]), strict=True)]


def holm(chances: Sequence[float]) -> list[float]:
    """Holm's correction, for the p values of tests that are read together."""
    result, highest = list(chances), 0.0
    for rank, i in enumerate(sorted(range(len(chances)), key=chances.__getitem__)):
        result[i] = highest = max(highest, min((len(chances) - rank) * chances[i], 1.0))
    return result


def _sums(statistics: Any, groups: Sequence[int]) -> Iterator[NDArray[np.float64]]:
    """The statistics summed over all the examples, then over each resample."""
    distinct, group_of = np.unique(groups, return_inverse=True)
    count, rng = len(distinct), np.random.default_rng(0)
    yield statistics @ np.ones(len(groups))
    at_once = max(_CELLS_AT_ONCE // max(statistics.shape), 1)
    for done in range(0, RESAMPLES, at_once):
        draws = rng.integers(count, size=(min(at_once, RESAMPLES - done), count))
        cells = draws + count * np.arange(len(draws))[:, None]
        weights = np.bincount(cells.ravel(), minlength=draws.size).reshape(draws.shape)[:, group_of]
        yield from np.ascontiguousarray((statistics @ weights.T.astype(float)).T)

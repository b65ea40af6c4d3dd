"""Metrics with 95% intervals, by resampling dialogues."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lalia.evaluation.metrics import METRICS, Metric, Observations

RESAMPLES = 1_000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def estimates(seen: Observations, names: Iterable[str] = METRICS) -> dict[str, Estimate]:
    """Those of the named metrics for which there are observations."""
    return {name: _estimate(METRICS[name], seen) for name in names if getattr(seen, METRICS[name].needs)}


def _estimate(metric: Metric, seen: Observations) -> Estimate:
    examples = getattr(seen, metric.needs)
    statistics = metric.statistics(examples).T
    groups, group_of = np.unique([example.group for example in examples], return_inverse=True)
    value = metric.reduce(statistics @ np.ones(len(examples)))
    rng = np.random.default_rng(0)
    counts = (np.bincount(rng.integers(len(groups), size=len(groups)), minlength=len(groups)) for _ in range(RESAMPLES))
    values = np.array([metric.reduce(statistics @ count[group_of]) for count in counts])
    if metric.counts_kinds:
        values = np.clip(values + value - values.mean(), 0, 1)
    low, high = np.quantile(values, [0.025, 0.975])
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))

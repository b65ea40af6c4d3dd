"""A report's figures and tables. A model's ratings are never mixed with people's."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from lalia.evaluation.intervals import Difference, Estimate
from lalia.evaluation.judge import Judge
from lalia.evaluation.tables import Table, shown
from lalia.survey.analysis import Analysis, Comparison, Mean
from lalia.survey.correlating import correlations, mean_ratings, measured
from lalia.survey.ratings import Collected, Rating

if TYPE_CHECKING:
    from lalia.bot.bot import Bot

_INTERVALS = "With 95% intervals that allow for raters and items."
_TESTS = (
    "The paired test allows for raters and items. Mann-Whitney takes all ratings as independent. Holm's correction is "
    "over the whole table. More ratings: how many more each system needs for a true difference of this size to show "
    "four times in five."
)


@dataclass(frozen=True)
class Findings:
    people: Analysis
    model_labelled: dict[str, Analysis]
    collected: Collected
    failed_kept: bool

    @classmethod
    def of(cls, collected: Collected, judge: Judge, bot: Bot | None, failed_kept: bool) -> Findings:
        groups: dict[str, list[Rating]] = {"": []}
        for own in collected.ratings:
            groups.setdefault(own.model, []).append(own)
        means = {name: mean_ratings(own) for name, own in groups.items()}
        analyses, people = {name: Analysis.of(own) for name, own in groups.items()}, means.pop("")
        rated = {key: collected.known[key] for own in people.values() for key in own if key in collected.known}
        for name, values in measured(rated, judge, bot).items():
            for criterion, theirs in people.items():
                analyses[""].correlations += correlations(name, values, criterion, theirs)
        for model, criteria in means.items():
            for criterion, values in criteria.items():
                analyses[model].correlations += correlations(model, values, criterion, people.get(criterion, {}))
        return cls(analyses.pop(""), analyses, collected, failed_kept)

    @property
    def groups(self) -> dict[str, Analysis]:
        """By what goes before their titles."""
        return {"": self.people} | {f"Model-labelled by {name}: ": own for name, own in self.model_labelled.items()}

    @property
    def summary(self) -> str:
        people, failed = self.people, self.collected.failed
        text = f"Ratings by people: {people.ratings:,}. Raters: {people.raters:,}. Items: {people.items:,}."
        return text + f" Failed an attention check: {failed:,}, {'kept' if self.failed_kept else 'left out'}." * bool(
            failed
        )

    def tables(self, prefix: str) -> list[Table]:
        return [
            Table(prefix + own.title, own.header, own.rows, own.note)
            for own in _tables(self.groups[prefix])
            if own.rows
        ]

    def to_json(self) -> dict[str, Any]:
        models = {name: asdict(own) for name, own in self.model_labelled.items()}
        raters = {"failed_checks": self.collected.failed, "ages": dict(sorted(self.collected.ages.items()))}
        return asdict(self.people) | raters | {"model_labelled": models}

    def __str__(self) -> str:
        return "\n\n".join([self.summary, *(str(table) for prefix in self.groups for table in self.tables(prefix))])


def _tables(found: Analysis) -> Iterator[Table]:
    if found.paired:
        yield _by_system("Win rates", found.means, f"A tie counts as half. {_INTERVALS}")
        yield _by_system("Bradley-Terry strengths", found.bradley_terry, f"In log odds. {_INTERVALS}")
    else:
        yield _by_system("Means", found.means, _INTERVALS)
    header = ["criterion", "a", "b", "a's win rate − ½" if found.paired else "a − b", "paired p", "Holm"]
    header += ["Mann-Whitney p", "Holm"] * (not found.paired) + ["more ratings"]
    yield Table("Comparisons", header, [_compared(own) for own in found.comparisons], _TESTS)
    rows = [[own.criterion, *map(_number, list(vars(own).values())[1:])] for own in found.agreement]
    header = ["criterion", "Fleiss' kappa", "Krippendorff's alpha", "alpha for equal steps"]
    yield Table(
        "Agreement between raters", header, [row for row in rows if any(row[1:])], "0 is chance, and 1 is perfect."
    )
    rows = [
        [own.criterion, own.metric, f"{own.replies:,}", _number(own.pearson), _number(own.spearman), _p(own.spearman_p)]
        for own in sorted(found.correlations, key=lambda own: (own.criterion, -own.spearman))
    ]
    header = ["criterion", "measure", "replies", "Pearson", "Spearman", "p"]
    yield Table("Correlation with people", header, rows, "Each reply's measure against its mean rating.")


def _by_system(title: str, means: Sequence[Mean], note: str) -> Table:
    cells = {(own.system, own.criterion): _estimate(own.value, own.low, own.high, False) for own in means}
    systems, criteria = (list(dict.fromkeys(key[part] for key in cells)) for part in (0, 1))
    counts = {system: max(own.ratings for own in means if own.system == system) for system in systems}
    rows = [
        [system, *(cells.get((system, name), "") for name in criteria), f"{counts[system]:,}"] for system in systems
    ]
    return Table(title, ["system", *criteria, "ratings"], rows, note)


def _compared(own: Comparison) -> list[str]:
    tests = (own.paired_p, own.paired_p_holm, own.mann_whitney_p, own.mann_whitney_p_holm)
    more = "" if own.more_ratings is None else f"{own.more_ratings:,}"
    gap = _estimate(own.difference, own.low, own.high, True)
    return [own.criterion, own.a, own.b, gap, *(_p(p) for p in tests if p is not None), more]


def _estimate(value: float, low: float | None, high: float | None, signed: bool) -> str:
    if low is None or high is None:
        return _number(value)
    return shown(Difference(value, low, high, 1) if signed else Estimate(value, low, high))


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _p(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"

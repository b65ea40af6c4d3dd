"""What `eval`, `score` and `compare` give back. Nothing here imports torch."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from lalia.evaluation.intervals import Difference, Estimate, corrected, estimates, resampled
from lalia.evaluation.metrics import metric
from lalia.evaluation.observations import Observations
from lalia.evaluation.tables import Table, shown

AS_GIVEN, FOLDED, CLEAN = "", "folded", "clean"
SIGNIFICANT = 0.05
Views = Mapping[str, Observations]
"""The test as it was given, and its variants by name."""


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Estimate]
    replies: dict[str, int]
    """How many replies each metric rests on."""
    signatures: dict[str, str]
    variants: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    """The metrics on retyped input, on folded text, and on the dialogues that training had not seen."""
    seen_in_training: int | None = None
    forgetting: dict[str, float] | None = None
    """Bits per character in the source language, before and after training on the bot's own."""

    @classmethod
    def of(cls, views: Views, names: Sequence[str]) -> Evaluation:
        seen, metrics = views[AS_GIVEN], estimates(views[AS_GIVEN], names)
        return cls(
            metrics,
            {name: seen.count(metric(name).needs) for name in metrics},
            {name: metric(name).signature(seen) for name in metrics},
            {variant: estimates(own, names) for variant, own in views.items() if variant != AS_GIVEN},
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        rows = [
            (name, shown(own), f"{self.replies[name]:,}", self.signatures[name]) for name, own in self.metrics.items()
        ]
        parts: list[object] = [Table("", ("metric", "value (95% interval)", "replies", "signature"), rows)]
        if self.variants:
            parts.append(_side_by_side("", {"as given": self.metrics, **self.variants}))
        if self.forgetting:
            scores = ", ".join(f"{value:.3f} {when}" for when, value in self.forgetting.items())
            parts.append(f"Bits per character in the source language: {scores} training on the bot's own.")
        return "\n\n".join(map(str, parts))


@dataclass(frozen=True)
class Comparison:
    bots: dict[str, Evaluation]
    differences: dict[str, dict[str, Difference]]
    """Each later bot minus the first. With several, `p` is corrected for their number."""
    samples: list[dict[str, Any]]
    """A few histories, with each bot's reply."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"bots": {name: own.to_json() for name, own in self.bots.items()}}

    def __str__(self) -> str:
        parts: list[object] = [_side_by_side("", {name: own.metrics for name, own in self.bots.items()})]
        for variant in dict.fromkeys(name for own in self.bots.values() for name in own.variants):
            parts.append(
                _side_by_side(variant, {name: own.variants.get(variant, {}) for name, own in self.bots.items()})
            )
        for bot, tests in self.differences.items():
            rows = [(name, shown(own), f"{own.p:.3f}", _verdict(name, own)) for name, own in tests.items()]
            parts.append(Table(f"{bot} against {next(iter(self.bots))}", ("metric", "difference", "p", ""), rows))
        for sample in self.samples:
            replies = [("true reply", sample["reference"]), *sample["replies"].items()]
            parts.append(Table("", ("said", sample["history"][-1]), replies))
        return "\n\n".join(map(str, parts))


def differences(bots: Mapping[str, Observations], names: Sequence[str]) -> dict[str, dict[str, Difference]]:
    first, *others = (resampled(seen, names) for seen in bots.values())
    tests = {name: corrected([other[name].minus(own) for other in others]) for name, own in first.items()}
    return {bot: {name: own[i] for name, own in tests.items()} for i, bot in enumerate(list(bots)[1:])}


def _side_by_side(title: str, columns: Mapping[str, Mapping[str, Estimate]]) -> Table:
    names = dict.fromkeys(name for own in columns.values() for name in own)
    return Table(title, ("metric", *columns), [(n, *(shown(own.get(n)) for own in columns.values())) for n in names])


def _verdict(name: str, test: Difference) -> str:
    if name == "perplexity":
        return "compares only equal vocabularies"
    if test.p >= SIGNIFICANT:
        return ""
    if not (gain := metric(name).better * test.value):
        return "higher" if test.value > 0 else "lower"
    return "better" if gain > 0 else "worse"

"""report.html: one file, with no scripts and nothing loaded from elsewhere."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from lalia.bot.bot import Bot
from lalia.building.tuning import Findings
from lalia.console import clock, note
from lalia.evaluation.intervals import estimates
from lalia.evaluation.metrics import metric
from lalia.evaluation.observations import Observations
from lalia.files import write_text
from lalia.pages import render
from lalia.training import History
from lalia.vocabulary.fit import Savings

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 410, 12, 190
_POINTS = 80
_SAMPLES = 12


@dataclass(frozen=True)
class Chart:
    """A loss curve in the coordinates of its SVG."""

    history: History
    line: list[tuple[float, float]]
    dots: list[tuple[float, float, float]]
    ticks: list[tuple[float, float]]

    @classmethod
    def of(cls, history: History) -> Chart:
        width = max(history.step // _POINTS, 1)
        parts = [(start, history.losses[start : start + width]) for start in range(0, history.step, width)]
        means = [(start + len(part), statistics.fmean(part)) for start, part in parts]
        checked = [loss for _, loss in history.validations]
        # The first steps can be far above the rest, and would flatten it.
        high = max([loss for _, loss in means[len(means) // 16 :]] + checked)
        low = min([loss for _, loss in means] + checked)
        margin = max(0.08 * (high - low), 0.01)
        low, high = low - margin, high + margin

        def x(step: int) -> float:
            return round(_LEFT + (_RIGHT - _LEFT) * step / history.step, 1)

        def y(loss: float) -> float:
            return round(_BOTTOM - (_BOTTOM - _TOP) * (loss - low) / (high - low), 1)

        line = [(x(step), y(loss)) for step, loss in means]
        dots = [(x(step), y(loss), loss) for step, loss in history.validations]
        return cls(history, line, dots, [(y(level), level) for level in (low + (high - low) * i / 4 for i in range(5))])


def write_report(
    bot: Bot, name: str, savings: Savings | None, histories: Sequence[History], findings: Findings | None
) -> None:
    """A bot that was built from documents alone has no findings."""
    seen = findings.bot if findings else Observations()
    own, baseline = estimates(seen), estimates(findings.baseline) if findings else {}
    counts = {name: seen.count(metric(name).needs) for name in own}
    samples = list(zip(findings.answered, findings.chosen, strict=True))[:_SAMPLES] if findings else []
    authors = getattr(bot.generator.model, "authors", None) if "generator" in bot.manifest.parts else None
    page = render(
        "building/report.html.jinja",
        name=name,
        manifest=bot.manifest,
        indexed=len(bot.index.texts) if findings else 0,
        styles=list(bot.styles),
        savings=savings,
        charts=[Chart.of(history) for history in histories],
        clock=clock,
        own=own,
        baseline=baseline,
        counts=counts,
        findings=findings,
        samples=[
            (case, reply, authors(case.history, reply.text) if authors and reply.generated else None)
            for case, reply in samples
        ],
        has_experts=bool(authors),
    )
    write_text(bot.folder / "report.html", page)
    if shown := [name for name in ("bits_per_char", "r@1") if name in own]:
        headlines = [f"{name} {own[name].value:.3f} (n = {counts[name]:,})" for name in shown]
        note(f"Validation: {', '.join(headlines)}.")

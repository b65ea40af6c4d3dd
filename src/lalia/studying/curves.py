"""A metric over k, as SVG: a panel for each model, a line for each approach."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lalia.evaluation.metrics import metric
from lalia.evaluation.plotting import COLOURS, svg
from lalia.studying.findings import Cell, Findings

_MARKERS = "osD^v"
_COLUMNS = 2


def curves(findings: Findings, name: str) -> str:
    """Bars are 95% intervals. An approach with one k is a point, and one with k = 0 a level line."""
    cells = [cell for cell in findings.cells if cell.mean(name)]
    models, approaches = (list(dict.fromkeys(cell.label[axis] for cell in cells)) for axis in (0, 1))
    columns = min(len(models), _COLUMNS)
    rows = -(-len(models) // columns)

    def draw(figure: Figure) -> None:
        handles: dict[str, Any] = {}
        for number, model in enumerate(models, 1):
            axes = figure.add_subplot(rows, columns, number)
            _panel(axes, [cell for cell in cells if cell.model == model], approaches, name, findings.plan.corpus.size)
            handles |= dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
        figure.legend(
            [handles[own] for own in map(_label, approaches)], approaches, loc="outside right center", frameon=False
        )

    return svg(draw, 4.2 * columns + 2, 3.4 * rows)


def _panel(axes: Axes, cells: Sequence[Cell], approaches: Sequence[str], name: str, everything: int) -> None:
    places = {cell.k: min(cell.size, everything) for cell in cells if cell.k}
    for i, approach in enumerate(approaches):
        style: dict[str, Any] = {"color": COLOURS[i % len(COLOURS)], "label": _label(approach)}
        own = {cell.k: found for cell in cells if cell.approach == approach and (found := cell.estimate(name))}
        if level := own.pop(0, None):
            axes.axhline(level.value, linestyle="--", linewidth=1, **style)
        if own:
            aside = 1.025 ** (i - (len(approaches) - 1) / 2)
            values, lows, highs = zip(
                *((e.value, e.value - e.low, e.high - e.value) for e in own.values()), strict=True
            )
            marks: dict[str, Any] = {
                "marker": _MARKERS[i % len(_MARKERS)],
                "markersize": 4,
                "linewidth": 1.3,
                "elinewidth": 0.8,
            }
            axes.errorbar([aside * places[k] for k in own], values, (lows, highs), **style, **marks)
    axes.set_xscale("log")
    axes.set_xlim(min(places.values(), default=1) / 1.3, max(places.values(), default=1) * 1.3)
    axes.set_xticks(list(places.values()), [str(k) for k in places])
    axes.set_xticks([], minor=True)
    direction = {1: " (higher is better)", -1: " (lower is better)", 0: ""}[metric(name).better]
    axes.set(title=cells[0].model, xlabel="k, dialogues in the target language", ylabel=name + direction)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)


def _label(approach: str) -> str:
    """Matplotlib leaves out a label that starts with an underscore."""
    return f" {approach}"

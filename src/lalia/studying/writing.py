"""A study's tables as Markdown, CSV and LaTeX, and its page: one file, with no scripts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lalia.batching import chunks
from lalia.console import clock
from lalia.evaluation.metrics import metric
from lalia.evaluation.plotting import data_address
from lalia.evaluation.results import AS_GIVEN, CLEAN, FOLDED
from lalia.evaluation.tables import Table, as_csv, shown
from lalia.files import write_text
from lalia.pages import render
from lalia.studying import claims
from lalia.studying.curves import curves
from lalia.studying.findings import SOURCE_METRIC, Cell, Findings
from lalia.studying.store import SOURCE_AFTER, SOURCE_BEFORE

_METRICS_A_TABLE = 4
_INTERVALS = "Means over the seeds, with 95% intervals from resampling the test dialogues and the seeds."
_VIEWS = {
    AS_GIVEN: "Results",
    CLEAN: "Without the test dialogues that training had seen",
    FOLDED: "Without capitals and accents",
}


def write(findings: Findings, folder: Path) -> None:
    names = [name for name in findings.plan.judge.metrics if any(cell.mean(name) for cell in findings.cells)]
    tables = [table for table in _tables(findings, names) if table.rows]
    plots = {name: curves(findings, name) for name in names}
    write_text(folder / "results.md", "\n".join(table.markdown() for table in tables))
    write_text(folder / "results.tex", "\n".join(table.latex() for table in tables))
    write_text(folder / "results.csv", as_csv(_rows(findings)))
    for name in names[:1]:
        write_text(folder / "curves.svg", plots[name])
    page = render(
        "studying/report.html.jinja",
        findings=findings,
        corpus=findings.plan.corpus,
        tables=tables,
        plots={name: data_address(svg) for name, svg in plots.items()},
    )
    write_text(folder / "report.html", page)


def _tables(findings: Findings, names: list[str]) -> Iterator[Table]:
    cells = findings.cells
    for view in dict.fromkeys(view for cell in cells for view in cell.values):
        own = [name for name in names if any(cell.mean(name, view) for cell in cells)]
        spans = [] if view in (SOURCE_BEFORE, SOURCE_AFTER) else list(chunks(len(own), _METRICS_A_TABLE))
        title = _VIEWS.get(view, f"On {view.replace('_', '-')} input")
        for number, span in enumerate(spans, 1):
            part = f", {number} of {len(spans)}" if len(spans) > 1 else ""
            yield findings.table(title + part, own[span], view, _INTERVALS if number == 1 else "")
    for name in names[:1]:
        yield claims.table(claims.tests(cells, name), name)
    yield from (_forgetting(cells), _first_seeds(cells))
    seen = cells[0].outcomes[0].views[AS_GIVEN]
    signatures = [(n, f"{seen.count(metric(n).needs):,}", metric(n).signature(seen)) for n in names if cells[0].mean(n)]
    yield Table("Signatures", ("metric", "replies", "signature"), signatures, "Of the first run. results.csv has each.")
    yield claims.PUBLISHED


def _forgetting(cells: list[Cell]) -> Table:
    rows = []
    for cell in cells:
        before, after = (cell.estimate(SOURCE_METRIC, view) for view in (SOURCE_BEFORE, SOURCE_AFTER))
        rise = cell.forgetting if cell.k else None
        if after:
            rows.append((*cell.label, shown(before), shown(after), shown(rise.estimate if rise else None)))
    remark = "Bits per character in the source language, before and after the target language's own stage."
    return Table("Forgetting", ("model", "approach", "k", "before", "after", "rise"), rows, remark)


def _first_seeds(cells: list[Cell]) -> Table:
    rows, remark = [], "Steps and minutes include the shared stages."
    for cell in cells:
        own = cell.outcomes[0]
        reply = "".join(answer.text for answer in own.views[AS_GIVEN].answers[:1])
        rows.append((*cell.label, f"{own.parameters / 1e6:,.1f}", f"{own.steps:,}", clock(own.seconds), reply))
    for answer in cells[0].outcomes[0].views[AS_GIVEN].answers[:1]:
        remark += f" The true reply was: {answer.references[0]}"
    header = ("model", "approach", "k", "million weights", "steps", "training", "a reply")
    return Table("The first seed of each", header, rows, remark)


def _rows(findings: Findings) -> Iterator[Sequence[object]]:
    yield "model", "approach", "k", "seeds", "view", "metric", "value", "low", "high", "seed_sd", "signature"
    for cell in findings.cells:
        views = cell.outcomes[0].views
        for view, name in ((view, name) for view, own in cell.values.items() for name in own):
            found, signature = cell.estimate(name, view), metric(name).signature(views.get(view, views[AS_GIVEN]))
            assert found
            numbers = (
                "" if own is None else float(f"{own:.6g}") for own in (*vars(found).values(), cell.spread(name, view))
            )
            yield *cell.label, len(cell.outcomes), view or "test", name, *numbers, signature

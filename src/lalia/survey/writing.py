"""A report's folder: a page with plots, CSV and LaTeX."""

import os
from collections.abc import Sequence
from dataclasses import astuple, fields
from pathlib import Path

from matplotlib.figure import Figure

from lalia.console import note
from lalia.errors import LaliaError
from lalia.evaluation.plotting import COLOURS, data_address, svg
from lalia.evaluation.tables import as_csv
from lalia.files import write_text, writing
from lalia.pages import render
from lalia.survey.analysis import Agreement, Analysis, Comparison, Correlation, Mean
from lalia.survey.findings import Findings
from lalia.survey.ratings import COLUMNS

PAGE = "report.html"
_MARK = '<meta name="generator" content="Lalia survey report">'
_FOR_SPREADSHEETS = "\ufeff"
"""Without it, Excel reads UTF-8 as the local code page."""
_KINDS = {"means": Mean, "comparisons": Comparison, "bradley_terry": Mean, "agreement": Agreement}
_COLUMNS, _LABEL_CHARACTERS = 3, 36


def _check_folder(folder: Path, source: Path) -> None:
    with writing(folder):
        ours = (folder / PAGE).is_file() and _MARK.encode() in (folder / PAGE).read_bytes()
        if source.resolve().parent == folder.resolve() or (folder.exists() and not ours and os.listdir(folder)):
            raise LaliaError(f"{folder} holds something that is not a report. Give --out a new or empty folder.")


def write(findings: Findings, source: Path, folder: Path) -> None:
    _check_folder(folder, source)
    groups, collected = findings.groups, findings.collected
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    plots = {prefix: data_address(_plot(own)) for prefix, own in groups.items() if own.means}
    write_text(
        folder / PAGE,
        render("survey/report.html.jinja", name=source.resolve().name, findings=findings, plots=plots, mark=_MARK),
    )
    write_text(
        folder / "tables.tex", "\n".join(table.latex() for prefix in groups for table in findings.tables(prefix))
    )
    analyses = {"": findings.people} | findings.model_labelled
    sheets: dict[str, list[Sequence[object]]] = {
        part: [
            [*(own.name for own in fields(kind)), "model_judge"],
            *([*astuple(row), model] for model, own in analyses.items() for row in getattr(own, part)),
        ]
        for part, kind in (_KINDS | {"correlations": Correlation}).items()
    }
    sheets["comments"] = [("rater", "item", "comment"), *collected.comments]
    sheets["ratings"] = [
        (*COLUMNS, "against", "model_judge", *("reply", "reference", "history") * bool(collected.known))
    ]
    for own in collected.ratings:
        known = collected.known.get((own.item, own.system))
        sheets["ratings"].append((*own, known.reply, known.reference, "\n".join(known.history)) if known else own)
    for part, rows in sheets.items():
        if len(rows) > 1 or (folder / f"{part}.csv").exists():
            write_text(folder / f"{part}.csv", _FOR_SPREADSHEETS + as_csv(rows))
    note(f"The report is {folder / PAGE}.")


def _plot(found: Analysis) -> str:
    """A panel for each criterion, with a dot and an interval for each system."""
    systems, criteria = (list(dict.fromkeys(astuple(own)[part] for own in found.means)) for part in (0, 1))
    columns = min(len(criteria), _COLUMNS)
    rows = -(-len(criteria) // columns)

    def draw(figure: Figure) -> None:
        panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
        for spare in panels[len(criteria) :]:
            spare.remove()
        for own in found.means:
            axes, row = panels[criteria.index(own.criterion)], systems.index(own.system)
            if own.low is not None and own.high is not None:
                axes.plot([own.low, own.high], [row, row], color=COLOURS[0], linewidth=1.5)
            axes.plot(own.value, row, "o", color=COLOURS[0])
        for axes, criterion in zip(panels, criteria, strict=False):
            axes.set_yticks(range(len(systems)), [system[:_LABEL_CHARACTERS] for system in systems])
            axes.set(title=criterion, xlabel="win rate" if found.paired else "mean", ylim=(len(systems) - 0.5, -0.5))
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="x", alpha=0.25)

    return svg(draw, 2 + 2.8 * columns, rows * (1 + 0.3 * len(systems)))

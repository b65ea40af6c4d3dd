"""The published study's figures, and its claims as paired tests. Nothing here imports torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lalia.evaluation.intervals import Difference, Resampled, corrected
from lalia.evaluation.metrics import metric
from lalia.evaluation.results import SIGNIFICANT
from lalia.evaluation.tables import Table, shown
from lalia.studying.findings import Cell

PUBLISHED = Table(
    "As published (Koukounas 2025)",
    ("model", "approach", "k", "perplexity", "B-1", "BLEU", "Distinct-1", "Distinct-2", "BERTScore F1"),
    [
        ("GPT2-Greek", "native", "all", "12.47", "25.93", "6.93", "23.13", "51.28", "71.37"),
        ("XGLM", "prompted-multitask", "128", "11.31", "25.07", "5.00", "16.91", "38.31", "69.12"),
    ],
    "Measured on that study's own Greek translation of DailyDialog, so not comparable with the figures above. "
    "B-1 is bleu_precision_1; the last three columns are in percent.",
)
_STUDIED = ("zero-shot", "cross-lingual", "multitask", "prompted-cross-lingual", "prompted-multitask")
_FUTURE_WORK = dict.fromkeys(("lora", "soft-prompt", "few-shot", "distilled"), "cross-lingual")
_FUTURE_WORK["continued-pretraining"] = "native"


@dataclass(frozen=True)
class Test:
    """The claim is that `first` is better than `second`."""

    claim: str
    first: Cell
    second: Cell
    difference: Difference
    better: int

    @property
    def verdict(self) -> str:
        if self.difference.p >= SIGNIFICANT:
            return "no clear difference"
        return "held" if self.better * self.difference.value > 0 else "reversed"


def tests(cells: Sequence[Cell], name: str) -> list[Test]:
    """On the metric `name`. Each claim's tests for one model are corrected for their number."""
    found = []
    for model in dict.fromkeys(cell.model for cell in cells):
        own = [cell for cell in cells if cell.model == model and cell.mean(name)]
        for claim, pairs in _pairs(own, name).items():
            forgets = "forgetting" in claim
            values = [[_value(cell, name, forgets) for cell in pair] for pair in pairs]
            results = corrected([first.minus(second) for first, second in values])
            better = -1 if forgets else metric(name).better
            found += [Test(claim, *pair, result, better) for pair, result in zip(pairs, results, strict=True)]
    return found


def table(found: Sequence[Test], name: str) -> Table:
    rows = [
        (
            t.claim,
            t.first.model,
            *(f"{c.approach}, {c.k}" for c in (t.first, t.second)),
            shown(t.difference),
            f"{t.difference.p:.3f}",
            t.verdict,
        )
        for t in found
    ]
    remark = (
        f"The first minus the second in {name}; for forgetting, in the rise of the source language's bits per "
        "character. Paired bootstrap over dialogues and seeds, with Holm's correction within a claim and a model."
    )
    return Table("Claims", ("claim", "model", "first", "second", "difference", "p", "verdict"), rows, remark)


def _value(cell: Cell, name: str, forgets: bool = False) -> Resampled:
    found = cell.forgetting if forgets else cell.mean(name)
    assert found
    return found


def _pairs(cells: Sequence[Cell], name: str) -> dict[str, list[tuple[Cell, Cell]]]:
    def against(first: str, second: str) -> list[tuple[Cell, Cell]]:
        return [(a, b) for a in cells for b in cells if (a.approach, b.approach, a.k) == (first, second, b.k)]

    def best_rivals() -> Iterator[tuple[Cell, Cell]]:
        for native in (cell for cell in cells if cell.approach == "native"):
            if rivals := [cell for cell in cells if cell.approach in _STUDIED and cell.size <= native.size]:
                yield native, max(rivals, key=lambda cell: metric(name).better * _value(cell, name).value)

    curves = ([c for c in cells if c.approach == own and c.k] for own in dict.fromkeys(c.approach for c in cells))
    prompted = against("prompted-cross-lingual", "cross-lingual")
    return {
        "native is best": list(best_rivals()),
        "multitask beats cross-lingual": against("multitask", "cross-lingual"),
        "prompts help": prompted + against("prompted-multitask", "multitask"),
        "prompts lessen forgetting": [(a, b) for a, b in prompted if a.k and a.forgetting and b.forgetting],
        "more k helps": [(curve[-1], curve[0]) for curve in curves if len(curve) > 1],
        "its future work helps": [pair for own, plain in _FUTURE_WORK.items() for pair in against(own, plain)],
    }

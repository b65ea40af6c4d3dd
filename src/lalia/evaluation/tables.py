"""A table of text, in the forms that people paste: plain, Markdown, CSV and LaTeX. Whatever a cell holds stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lalia.evaluation.intervals import Difference, Estimate

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)")
_FORMULA = re.compile(r"\s*'*[=+\-@]")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"} | {c: "\\" + c for c in "&%$#_{}"}


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)
        return "\n".join(filter(None, (self.title, *body, self.note)))

    def markdown(self) -> str:
        def escaped(text: str) -> str:
            return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))

        header, *rows = ("| " + " | ".join(map(escaped, line)) + " |" for line in (self.header, *self.rows))
        body = "\n".join([header, "|" + "---|" * len(self.header), *rows])
        return "\n\n".join(filter(None, (f"## {escaped(self.title)}", escaped(self.note), body))) + "\n"

    def latex(self) -> str:
        """It needs the booktabs and adjustbox packages."""

        def escaped(text: str) -> str:
            return " ".join(text.split()).translate(str.maketrans(_LATEX))

        header, *rows = (" & ".join(map(escaped, line)) + r" \\" for line in (self.header, *self.rows))
        return "\n".join(
            [
                r"\begin{table}[htbp]\centering",
                rf"\caption{{{escaped(f'{self.title}. {self.note}')}}}",
                r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.8\textheight}",
                rf"\begin{{tabular}}{{{'l' * len(self.header)}}}",
                *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
                r"\end{tabular}\end{adjustbox}",
                "\\end{table}\n",
            ]
        )


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    text = io.StringIO()
    cells = ([f"'{own}" if isinstance(own, str) and _FORMULA.match(own) else own for own in row] for row in rows)
    csv.writer(text).writerows(cells)
    return text.getvalue()


def from_cell(text: str) -> str:
    """Without the apostrophe of `as_csv`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def shown(found: Estimate | None) -> str:
    """A value with its interval."""
    if found is None:
        return ""
    size = max(abs(found.low), abs(found.high))
    form = f"{'+' if isinstance(found, Difference) else ''}.{3 if size < 10 else 2 if size < 100 else 0}f"
    return f"{found.value:{form}} ({found.low:{form}} to {found.high:{form}})"

"""The commands that measure bots and replies."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import lalia
from lalia.cli.options import Columns, Data, Format, Style
from lalia.cli.use import Bot, Mode, printable

if TYPE_CHECKING:
    from lalia.evaluation.results import Comparison, Evaluation
    from lalia.survey.findings import Findings

Metrics = Annotated[str | None, Option(help="Names with commas, or all. Default: those that need no other model.")]
Json = Annotated[bool, Option("--json", help="Print JSON, not a table.")]
Sample = Annotated[int, Option(help="How many replies to write and to rank among drawn ones. 0 is all.")]
Seed = Annotated[int, Option(help="Decides the sample, the wrong candidates and the retyping.")]
Candidates = Annotated[int, Option(help="Among how many drawn replies the true one is ranked.")]
Inputs = Annotated[str | None, Option(help="Also test on all, or some of unaccented,transliterated,code_switched.")]
Fold = Annotated[bool, Option("--fold", help="Also score the text without capitals and accents.")]
Model = Annotated[str | None, Option(help="BERTScore's encoder. Default: multilingual BERT.")]
Layer = Annotated[int | None, Option(help="The layer that it reads. Default: three quarters of the way up.")]
Vectors = Annotated[str | None, Option(metavar="FILE", help="Word vectors for the embedding metrics, as text.")]


def eval(
    bot: Bot,
    data: Data,
    metrics: Metrics = None,
    as_json: Json = False,
    mode: Mode = "auto",
    style: Style = None,
    sample: Sample = 300,
    seed: Seed = 0,
    candidates: Candidates = 10,
    inputs: Inputs = None,
    fold: Fold = False,
    bertscore_model: Model = None,
    bertscore_layer: Layer = None,
    vectors: Vectors = None,
    format_: Format = None,
    columns: Columns = None,
) -> None:
    """Measure a bot on test dialogues."""
    show(lalia.eval(**_with_files(locals())), as_json)


def compare(
    bots: Annotated[list[Path], Argument(help="Two or more bots. The others are tested against the first.")],
    data: Annotated[list[str], Option(metavar="FILE", help="The test dialogues.")],
    metrics: Metrics = None,
    as_json: Json = False,
    mode: Mode = "auto",
    sample: Sample = 300,
    seed: Seed = 0,
    candidates: Candidates = 10,
    inputs: Inputs = None,
    fold: Fold = False,
    bertscore_model: Model = None,
    bertscore_layer: Layer = None,
    vectors: Vectors = None,
    format_: Format = None,
    columns: Columns = None,
) -> None:
    """Measure bots side by side, with paired significance."""
    show(lalia.compare(**_with_files(locals())), as_json)


def score(
    hypotheses: Annotated[str, Argument(metavar="HYP", help="A reply on each line.")],
    references: Annotated[list[str], Argument(metavar="REF...", help="The true reply on the same line.")],
    lang: Annotated[str | None, Option(help="The language, such as el. Detected if not given.")] = None,
    metrics: Metrics = None,
    as_json: Json = False,
    fold: Fold = False,
    bertscore_model: Model = None,
    bertscore_layer: Layer = None,
    vectors: Vectors = None,
) -> None:
    """Score replies from anywhere against references."""
    options = {name: value for name, value in locals().items() if name not in ("hypotheses", "references", "as_json")}
    show(lalia.score(hypotheses, *references, **options), as_json)


def _with_files(options: dict[str, Any]) -> dict[str, Any]:
    files = lalia.Files(options["data"], options["format_"], options["columns"])
    return {name: value for name, value in options.items() if name not in ("as_json", "format_", "columns")} | {
        "data": files
    }


def show(result: Evaluation | Comparison | Findings, as_json: bool) -> None:
    print(json.dumps(result.to_json(), ensure_ascii=False) if as_json else printable(str(result)))

"""`lalia survey`: human evaluation."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import lalia
from lalia.cli.data import Concurrency, Rate
from lalia.cli.measure import Json, Metrics, Model, Vectors, show
from lalia.cli.options import Columns, Data, Format
from lalia.cli.use import Mode

Survey = Annotated[Path, Argument(help="A folder that lalia survey create wrote.")]
_LISTS = ("bots", "replies", "models")

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Have people rate replies, and compare the systems.")


@app.command()
def create(
    data: Data,
    out: Annotated[Path, Option(metavar="SURVEY", help="A new folder.")],
    bots: Annotated[list[str] | None, Option("--bot", metavar="[NAME=]BOT", help="A bot to rate.")] = None,
    replies: Annotated[
        list[str] | None, Option(metavar="[NAME=]FILE", help="Replies that were written before.")
    ] = None,
    models: Annotated[
        list[str] | None, Option("--model", metavar="[NAME=]MODEL", help="A model at --endpoint.")
    ] = None,
    endpoint: Annotated[list[str] | None, Option(help="One OpenAI-compatible address, or one for each model.")] = None,
    truth: Annotated[bool, Option(help="Have the data's own replies rated too.")] = True,
    items: Annotated[int, Option(help="How many dialogues to take.")] = 50,
    form: Annotated[str, Option(help="scales, or pairs to choose between.")] = "scales",
    criteria: Annotated[str, Option(help="Also relevance, consistency, style, or your own.")] = "fluency,coherence",
    scale: Annotated[int, Option(help="The highest score.")] = 5,
    pages: Annotated[int | None, Option(help="For each rater. Default: 5 of scales, or 15 pairs.")] = None,
    overlap: Annotated[int, Option(help="How many raters get a page before the next is begun.")] = 3,
    checks: Annotated[int, Option(help="Attention checks for each rater.")] = 1,
    age: Annotated[bool, Option(help="Ask for an age band.")] = True,
    lang: Annotated[str | None, Option(help="The dialogues' language. Detected if not given.")] = None,
    text: Annotated[str | None, Option(metavar="en|el|FILE", help="What raters read. Default: by language.")] = None,
    mode: Mode = "auto",
    seed: Annotated[int, Option(help="Decides the sample.")] = 0,
    format_: Format = None,
    columns: Columns = None,
    requests_per_minute: Rate = None,
    concurrency: Concurrency = 4,
) -> None:
    """Make a survey from bots, files of replies, endpoints and the true replies."""
    options: dict[str, Any] = {
        name: () if value is None and name in _LISTS else value for name, value in locals().items()
    }
    options["data"] = lalia.Files(data, options.pop("format_"), options.pop("columns"))
    pace = options.pop("requests_per_minute"), options.pop("concurrency")
    options["endpoint"] = [lalia.Endpoint(own, *pace) for own in endpoint or ()]
    print(f"Serve it:  lalia survey serve {shlex.quote(str(lalia.survey.create(**options)))}")


@app.command()
def serve(
    survey: Survey,
    host: Annotated[str, Option(help="0.0.0.0 lets other devices in.")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes any free one.")] = 8001,
) -> None:
    """Serve a survey at one link."""
    lalia.survey.serve(survey, host=host, port=port)


@app.command()
def judge(
    survey: Survey,
    model: Annotated[str, Option(help="Its name at the endpoint.")],
    endpoint: Annotated[str, Option(help="An OpenAI-compatible address. Its key is in LALIA_API_KEY.")],
    requests_per_minute: Rate = None,
    concurrency: Concurrency = 4,
) -> None:
    """Have a model fill in the survey. Its scores are always shown apart."""
    pages = lalia.survey.judge(survey, model=model, endpoint=lalia.Endpoint(endpoint, requests_per_minute, concurrency))
    print(f"{model} has filled in {pages:,} pages.")


@app.command()
def report(
    source: Annotated[Path, Argument(help="A survey, or a table with rater, item, system, criterion and score.")],
    out: Annotated[Path | None, Option(help="The report's folder. Default: SURVEY/report, or NAME-report.")] = None,
    as_json: Json = False,
    metrics: Metrics = None,
    bot: Annotated[Path | None, Option(help="Also correlate this bot's scorer with the ratings.")] = None,
    keep_failed: Annotated[bool, Option("--keep-failed", help="Count raters who failed an attention check.")] = False,
    bertscore_model: Model = None,
    vectors: Vectors = None,
) -> None:
    """Means, tests, agreement and correlations, as HTML, CSV and LaTeX."""
    if out is None and not as_json:
        out = source / "report" if source.is_dir() else Path(f"{source.stem.strip('-') or 'ratings'}-report")
    findings = lalia.survey.report(
        source,
        out=out,
        metrics=metrics,
        bot=bot,
        keep_failed=keep_failed,
        bertscore_model=bertscore_model,
        vectors=vectors,
    )
    show(findings, as_json)

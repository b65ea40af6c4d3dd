"""The `lalia` program: its commands, and how it ends."""

import io
import os
import sys
from typing import Annotated

import typer

import lalia
from lalia.cli import build, data, deploy, measure, research, survey, use
from lalia.errors import LaliaError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(build.build, build.docs, use.chat, use.reply, use.rank, deploy.serve, deploy.export),
    *(measure.eval, measure.score, measure.compare, research.train, research.study, build.demo),
):
    app.command()(command)
app.add_typer(data.app, name="data")
app.add_typer(survey.app, name="survey")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"lalia {lalia.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Build chatbots for languages and domains with little data."""


def main() -> None:
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="lalia")
    except LaliaError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)

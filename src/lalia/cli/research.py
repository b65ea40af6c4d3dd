"""The commands that run a published system, once or as a study."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import lalia
from lalia.cli.build import Out, Overwrite, next_steps
from lalia.cli.data import resumable
from lalia.cli.use import printable

Folder = Annotated[Path | None, Option(metavar="FOLDER", help="Where the file's paths start. Default: beside it.")]
Set = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change a value of the file.")]


def train(
    recipe: Annotated[str, Argument(metavar="RECIPE.toml", help="A model, an approach, the data and any settings.")],
    out: Out,
    data: Folder = None,
    changes: Set = None,
    overwrite: Overwrite = False,
) -> None:
    """Train one published system into a bot. The same command resumes."""
    with resumable():
        lalia.train(recipe, out, data=data, set=changes or (), overwrite=overwrite)
    print(next_steps(out))


def study(
    file: Annotated[str, Argument(metavar="STUDY.toml", help="Models, approaches, k, seeds and the data.")],
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Gets the results. Default: STUDY-results.")] = None,
    data: Folder = None,
    changes: Set = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Do share I of N, counted from 1.")] = None,
    run: Annotated[bool, Option(help="--no-run only lists what is missing, and writes the tables.")] = True,
) -> None:
    """Run a grid of experiments, to tables and curves. The same command resumes."""
    with resumable():
        print(printable(str(lalia.study(file, out, data=data, set=changes or (), shard=shard, run=run))))

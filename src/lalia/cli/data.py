"""The commands that prepare data."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TextIO

from typer import Argument, Option, Typer

import lalia
from lalia.cli.options import Address, Columns, Data, Format, KeepPrivate, Silence

Out = Annotated[Path | None, Option(metavar="FILE", help="The file to write. Default: standard output.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
Rejects = Annotated[Path | None, Option(metavar="FILE", help="Where faulty dialogues go. Default: beside --out.")]
Rate = Annotated[float | None, Option(help="The most that an endpoint is sent.")]
Concurrency = Annotated[int, Option(help="How many requests an endpoint gets at once.")]
Model = Annotated[str | None, Option(help="nllb, m2m100, t5, a Hugging Face name or a folder. Default: OPUS-MT.")]

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Import, check, split, translate and augment dialogues.")


@app.command("import")
def import_(
    data: Data,
    out: Out = None,
    format_: Format = None,
    columns: Columns = None,
    silence: Silence = None,
    keep_private: KeepPrivate = False,
    mend: Annotated[bool, Option("--mend", help="Mend text that was once read in the wrong encoding.")] = False,
    unique: Annotated[bool, Option("--unique", help="Keep one of each family of near copies.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Turn any supported format into dialogue JSONL."""
    files = lalia.Files(data, format_, columns, silence, keep_private)
    lalia.data.import_(files, _target(out), mend=mend, unique=unique, overwrite=overwrite)


@app.command()
def check(
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print JSON, not text.")] = False,
    format_: Format = None,
    columns: Columns = None,
) -> None:
    """Report sizes, languages, garbled text, duplicates and leaks between the files, with what to do."""
    report = lalia.data.check(lalia.Files(data, format_, columns))
    print(json.dumps(report.to_json(), ensure_ascii=False) if as_json else report)


@app.command()
def split(
    data: Data,
    out: Annotated[Path, Option(metavar="FOLDER", help="Gets train.jsonl, valid.jsonl and test.jsonl.")],
    valid: Annotated[float, Option(help="A share, or a number of dialogues.")] = 0.1,
    test: Annotated[float, Option(help="A share, or a number of dialogues.")] = 0.1,
    seed: Annotated[int, Option(help="Another seed gives another split.")] = 0,
    format_: Format = None,
    columns: Columns = None,
    overwrite: Overwrite = False,
) -> None:
    """Split dialogues, keeping near copies and translations of one dialogue on one side."""
    lalia.data.split(lalia.Files(data, format_, columns), out, valid=valid, test=test, seed=seed, overwrite=overwrite)


@app.command()
def translate(
    data: Data,
    to: Annotated[str, Option(help="The language to translate into, such as el.")],
    out: Out = None,
    source: Annotated[str | None, Option("--from", help="The language of DATA. Detected if not given.")] = None,
    model: Model = None,
    beams: Annotated[int, Option(help="A local model's beams. More are slower and a little better.")] = 2,
    endpoint: Address = None,
    requests_per_minute: Rate = None,
    concurrency: Concurrency = 4,
    rejects: Rejects = None,
    format_: Format = None,
    columns: Columns = None,
    overwrite: Overwrite = False,
) -> None:
    """Translate dialogues. The same command resumes an interrupted run."""
    with resumable():
        lalia.data.translate(
            lalia.Files(data, format_, columns),
            to,
            _target(out),
            source=source,
            model=model,
            endpoint=None if endpoint is None else lalia.Endpoint(endpoint, requests_per_minute, concurrency),
            beams=beams,
            rejects=rejects,
            overwrite=overwrite,
        )


@app.command()
def augment(
    data: Annotated[list[str] | None, Argument(help="The dialogues to start from, in any format.")] = None,
    out: Out = None,
    noise: Annotated[str | None, Option(help="all, or some of accents,capitals,typos,latin,switch.")] = None,
    copies: Annotated[int, Option(help="How many noisy copies of each dialogue.")] = 1,
    paraphrase: Annotated[bool, Option("--paraphrase", help="Translate the users' turns there and back.")] = False,
    via: Annotated[str | None, Option(help="The language to go through, or to switch words into.")] = None,
    model: Model = None,
    back_model: Annotated[str | None, Option(help="The model for the way back, if it is another.")] = None,
    teacher: Annotated[str | None, Option(help="A chat model that writes new dialogues like those in DATA.")] = None,
    topic: Annotated[list[str] | None, Option(help="What the teacher writes about. Give it once for each.")] = None,
    topics: Annotated[str | None, Option(metavar="FILE", help="A topic on each line.")] = None,
    count: Annotated[int, Option(help="How many dialogues to ask the teacher for.")] = 100,
    endpoint: Address = None,
    requests_per_minute: Rate = None,
    concurrency: Concurrency = 4,
    lang: Annotated[str | None, Option(help="The language of DATA. Detected if not given.")] = None,
    seed: Annotated[int, Option(help="Another seed gives other noise and other examples.")] = 0,
    only_new: Annotated[bool, Option("--only-new", help="Leave the original dialogues out.")] = False,
    rejects: Rejects = None,
    format_: Format = None,
    columns: Columns = None,
    overwrite: Overwrite = False,
) -> None:
    """Add noisy copies, paraphrases or a teacher's dialogues. With none named, it adds every kind of noise."""
    listed = [line for block in lalia.read(lalia.Files(topics, "lines")) for line in block.turns] if topics else []
    with resumable():
        lalia.data.augment(
            lalia.Files(data or [], format_, columns),
            _target(out),
            noise=noise,
            copies=copies,
            paraphrase=paraphrase,
            via=via,
            model=model,
            back_model=back_model,
            teacher=teacher,
            topics=[*(topic or ()), *listed],
            count=count,
            endpoint=None if endpoint is None else lalia.Endpoint(endpoint, requests_per_minute, concurrency),
            lang=lang,
            seed=seed,
            only_new=only_new,
            rejects=rejects,
            overwrite=overwrite,
        )


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("\nStopped. Run the same command to go on.", file=sys.stderr)
        raise


def _target(out: Path | None) -> Path | TextIO:
    return sys.stdout if out is None or out == Path("-") else out

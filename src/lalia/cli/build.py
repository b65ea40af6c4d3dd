"""The commands that make a bot."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import lalia
from lalia.cli.data import resumable
from lalia.cli.options import Address, Columns, Format, KeepPrivate, Silence
from lalia.cli.use import Bot

Out = Annotated[Path, Option(metavar="BOT", help="The folder to write the bot to.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the bot, or the unfinished build, that is in --out.")]
NoAnswer = Annotated[str | None, Option(metavar="TEXT", help="What to say when no document answers a question.")]
Reader = Annotated[str | None, Option(help="The cross-encoder that picks sentences: a name or a folder.")]

_DEMO_TURNS = ("Γεια σου! Τι κάνεις;", "Πάμε για έναν καφέ το απόγευμα;", "Τι ώρα σε βολεύει;", "Ωραία, τα λέμε!")


def build(
    out: Out,
    data: Annotated[list[str] | None, Argument(help="Dialogues: files, folders or - for standard input.")] = None,
    lang: Annotated[str | None, Option(help="The language, such as el. Detected if not given.")] = None,
    valid: Annotated[str | None, Option(help="Validation dialogues. Set aside from DATA if not given.")] = None,
    source: Annotated[list[str] | None, Option(metavar="FILE", help="Dialogues in a richer language.")] = None,
    text: Annotated[list[str] | None, Option(metavar="FILE", help="Plain text in the bot's language.")] = None,
    docs: Annotated[
        list[str] | None, Option(metavar="PATH", help="Documents to answer from: a file or folder.")
    ] = None,
    no_answer: NoAnswer = None,
    reader: Reader = None,
    style: Annotated[list[str] | None, Option(metavar="NAME=FILE", help="Text or pairs in a style.")] = None,
    base: Annotated[str | None, Option(help="A preset such as tiny, a Hugging Face name or a folder.")] = None,
    minutes: Annotated[float | None, Option(help="The limit on the whole build, downloads aside. Default: 10.")] = None,
    steps: Annotated[int | None, Option(help="Train the generator this many steps: a repeatable build.")] = None,
    encoder: Annotated[str | None, Option(help="The sentence encoder to retrieve with: a name or a folder.")] = None,
    vocabulary: Annotated[str, Option(help="auto, keep, trim, or extend (which also trims).")] = "auto",
    rate: Annotated[float | None, Option(help="The generator's peak learning rate.")] = None,
    blanks: Annotated[bool, Option(help="An encoder as base writes by filling in a blank: slower, better.")] = True,
    seed: Annotated[int, Option(help="Decides the split and the order of the data.")] = 0,
    translate: Annotated[bool, Option("--translate", help="Translate DATA into --lang first.")] = False,
    translator: Annotated[str | None, Option(help="nllb, m2m100, t5, a name or a folder. Default: OPUS-MT.")] = None,
    endpoint: Address = None,
    format_: Format = None,
    columns: Columns = None,
    silence: Silence = None,
    keep_private: KeepPrivate = False,
    overwrite: Overwrite = False,
) -> None:
    """Build a bot from dialogues, documents or both. The same command resumes an interrupted build."""
    with resumable():
        lalia.build(
            lalia.Files(data, format_, columns, silence, keep_private) if data else None,
            out,
            lang=lang,
            valid=None if valid is None else lalia.Files(valid, format_, columns, silence, keep_private),
            source=lalia.Files(source, silence=silence, keep_private=keep_private) if source else None,
            text=text,
            docs=docs,
            no_answer=no_answer,
            reader=reader,
            style=_styles(style or []),
            base=base,
            encoder=encoder,
            minutes=minutes,
            steps=steps,
            rate=rate,
            vocabulary=vocabulary,
            blanks=blanks,
            seed=seed,
            overwrite=overwrite,
            translate=translate,
            translator=translator,
            endpoint=endpoint,
        )
    print(next_steps(out))


def docs(
    bot: Bot,
    documents: Annotated[list[str], Argument(metavar="PATH...", help="Files or folders.")],
    no_answer: NoAnswer = None,
    reader: Reader = None,
    minutes: Annotated[float | None, Option(help="The limit on indexing. Default: 10.")] = None,
) -> None:
    """Replace a bot's documents, or give it some, without training."""
    lalia.docs(bot, documents, no_answer=no_answer, reader=reader, minutes=minutes)


def _styles(given: list[str]) -> dict[str, list[str]]:
    styles: dict[str, list[str]] = {}
    for name, _, path in (own.partition("=") for own in given):
        if not path:
            raise lalia.LaliaError(f"--style {name} names no file. Write it as --style formal=formal.txt.")
        styles.setdefault(name.strip(), []).append(os.path.expanduser(path.strip()))
    return styles


def demo(
    out: Out = Path("demo-bot"),
    minutes: Annotated[float, Option(help="The limit on the build, downloads aside.")] = 2.6,
    overwrite: Overwrite = False,
) -> None:
    """Build a small Greek bot from the bundled sample, and show a short exchange."""
    from lalia.bot.manifest import format_of

    if format_of(out) is not None and not overwrite:
        print(f"{out} is built already. Add --overwrite to build it again.", file=sys.stderr)
        conversation = lalia.chat(out)
    else:
        conversation = lalia.chat(lalia.build(lalia.SAMPLE, out, base="tiny", minutes=minutes, overwrite=overwrite))
    print()
    for turn in _DEMO_TURNS:
        print(f"you> {turn}\nbot> {conversation.say(turn)}", flush=True)
    print(f"\n{next_steps(out)}\nBuild your own:   {_program()} build dialogues.jsonl --out bot")


def next_steps(out: Path) -> str:
    return f"Talk to it:       {_program()} chat {shlex.quote(str(out))}\nRead its report:  {out / 'report.html'}"


def _program() -> str:
    """How to start Lalia again: `make demo` runs it from an environment that is not on the PATH."""
    started = Path(sys.argv[0])
    return shlex.quote(str(started)) if started.name == "lalia" and not started.is_absolute() else "lalia"

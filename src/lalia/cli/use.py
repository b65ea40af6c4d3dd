"""The commands that use a bot."""

import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import lalia
from lalia.cli.options import Address, Columns, Data, Format, Style, Translator

Bot = Annotated[Path, Argument(help="A folder that lalia build wrote.")]
Mode = Annotated[str, Option(help="auto, generate or retrieve.")]
Temperature = Annotated[float | None, Option(help="How freely to sample. 0 is greedy.")]
TopP = Annotated[float | None, Option(help="Sample from the likeliest tokens that add up to this share.")]
Beams = Annotated[int | None, Option(help="Search with this many beams instead of sampling.")]
Samples = Annotated[int | None, Option(help="How many sampled replies the scorer chooses from.")]
Penalty = Annotated[float | None, Option(help="Divides the odds of a token that the reply already has.")]
MaxTokens = Annotated[int | None, Option(help="The longest generated reply.")]
Seed = Annotated[int | None, Option(help="Another seed gives other replies.")]


def chat(
    bot: Bot,
    mode: Mode = "auto",
    style: Style = None,
    temperature: Temperature = None,
    top_p: TopP = None,
    beams: Beams = None,
    samples: Samples = None,
    repetition_penalty: Penalty = None,
    max_tokens: MaxTokens = None,
    seed: Seed = None,
    translator: Translator = None,
    endpoint: Address = None,
) -> None:
    """Talk to a bot. /reset starts again; /quit or Ctrl-D leaves."""
    conversation = lalia.chat(**_given(locals()))
    typed = sys.stdin.isatty()
    if typed:
        with suppress(ImportError):
            import readline  # noqa: F401 (importing it gives input() editing and history)
        print(
            f"Write in {conversation.bot.manifest.language.name}. /reset starts again; /quit leaves.", file=sys.stderr
        )
    with suppress(EOFError):
        while (text := input("you> " if typed else "").strip()) not in ("/quit", "/exit"):
            if text == "/reset":
                conversation.reset()
            elif text:
                print(("bot> " if typed else "") + printable(conversation.say(text)), flush=True)
                if names := ", ".join(dict.fromkeys(source["document"] for source in conversation.sources)):
                    # Piped output has one line for each reply.
                    print(f"     [{printable(names)}]", file=sys.stdout if typed else sys.stderr, flush=True)


def reply(
    bot: Bot,
    data: Data,
    mode: Mode = "auto",
    style: Style = None,
    temperature: Temperature = None,
    top_p: TopP = None,
    beams: Beams = None,
    samples: Samples = None,
    repetition_penalty: Penalty = None,
    max_tokens: MaxTokens = None,
    seed: Seed = None,
    translator: Translator = None,
    endpoint: Address = None,
    format_: Format = None,
    columns: Columns = None,
) -> None:
    """Answer each dialogue's last message, one JSON line each."""
    options = locals() | {"data": lalia.Files(data, format_, columns), "format_": None, "columns": None}
    _print_lines(lalia.reply(**_given(options)))


def rank(bot: Bot, data: Data, format_: Format = None, columns: Columns = None) -> None:
    """Score each dialogue's candidates, one JSON line each."""
    _print_lines(lalia.rank(bot, lalia.Files(data, format_, columns)))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """Options that were left out keep the bot's own settings."""
    given = {name: value for name, value in options.items() if value is not None}
    if translating := {name: given.pop(name) for name in ("translator", "endpoint") if name in given}:
        given["bot"] = lalia.load(given["bot"], **translating)
    return given


def _print_lines(records: Iterable[Any]) -> None:
    for record in records:
        print(json.dumps({name: own for name, own in asdict(record).items() if own is not None}, ensure_ascii=False))


def printable(text: str) -> str:
    """Training data may hold escape codes, which a terminal would obey."""
    return "".join(c for c in text if c in "\n\t" or not (c < " " or "\x7f" <= c <= "\x9f"))

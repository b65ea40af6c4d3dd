"""The commands that put a bot to work."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import lalia
from lalia.cli.options import Address, Translator
from lalia.cli.use import Bot


def serve(
    bots: Annotated[list[Path], Argument(help="Folders that lalia build wrote. Each is a model of that name.")],
    host: Annotated[str, Option(help="Any but a loopback address needs an API key.")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes any free one.")] = 8000,
    api_key: Annotated[str | None, Option(help="Better set in LALIA_SERVE_KEY, which other users cannot see.")] = None,
    mode: Annotated[str, Option(help="auto, generate or retrieve, for requests that name none.")] = "auto",
    queue: Annotated[int, Option(help="How many replies may wait. More get status 429.")] = 256,
    log: Annotated[Path | None, Option(metavar="FILE", help="Add every conversation to this JSONL file.")] = None,
    translator: Translator = None,
    endpoint: Address = None,
) -> None:
    """Serve bots through an OpenAI-compatible API and a web chat."""
    lalia.serve(
        bots,
        host=host,
        port=port,
        api_key=api_key,
        mode=mode,
        queue=queue,
        log=log,
        translator=translator,
        endpoint=endpoint,
    )


def export(
    bot: Bot,
    out: Annotated[Path, Option(metavar="PATH", help="A new folder or, for gguf, a new file.")],
    format_: Annotated[str, Option("--format", help="hf, onnx or gguf.")] = "hf",
    precision: Annotated[str | None, Option(help="For gguf: q8_0 (the default), f16 or f32.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier export.")] = False,
) -> None:
    """Write a bot's generator for transformers, onnxruntime or llama.cpp."""
    print(lalia.export(bot, out, format=format_, precision=precision, overwrite=overwrite))

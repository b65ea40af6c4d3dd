"""The functions that put a bot to work."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from lalia.api.bots import Folder, folder_of, load, name_of
from lalia.bot.manifest import Manifest
from lalia.console import note
from lalia.errors import LaliaError, require_choice
from lalia.server.settings import KEY_VARIABLE, Settings

if TYPE_CHECKING:
    from lalia.bot.bot import Bot
    from lalia.endpoint import Endpoint
    from lalia.server.running import Server

FORMATS = ("hf", "onnx", "gguf")
PRECISIONS = ("q8_0", "f16", "f32")


def serve(
    bots: Bot | Folder | Sequence[Bot | Folder] | Mapping[str, Bot | Folder],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    api_key: str | None = None,
    mode: str = "auto",
    queue: int = 256,
    log: Folder | None = None,
    translator: Folder | None = None,
    endpoint: str | Endpoint | None = None,
    wait: bool = True,
) -> Server:
    """Serve bots, each under its folder's name or its key in a mapping. Without `wait`, return once it answers."""
    key = api_key or os.environ.get(KEY_VARIABLE) or None
    settings, named = Settings(host, key, mode, queue, None if log is None else Path(log)), _named(bots)
    manifests = [Manifest.load(folder_of(bot)) for bot in named.values()]
    from lalia.server.app import Service
    from lalia.server.records import append
    from lalia.server.running import Server, bound

    if settings.log:
        append(settings.log, "")
    with ExitStack() as undo:
        listener = undo.enter_context(bound(host, port))
        with ThreadPoolExecutor(1) as aside:  # The language identifier takes as long to load as a bot.
            aside.submit(manifests[0].language.matches, manifests[0].neutral_turn)
            opened = {name: load(bot, translator=translator, endpoint=endpoint) for name, bot in named.items()}
        for bot in opened.values():
            bot.mode(mode)
            bot.warm_up()
        service = Service(opened, settings)
        server = Server(service.app(), listener, service.close)
        undo.pop_all()
    note(f"Serving {', '.join(opened)}. Chat at {server.url}, or use the API at {server.url}/v1.")
    if wait:
        server.wait()
    return server


def export(
    bot: Bot | Folder, out: Folder, *, format: str = "hf", precision: str | None = None, overwrite: bool = False
) -> Path:
    """Write a bot's generator for another runtime. `precision` is for GGUF."""
    require_choice("format", format := format.lower(), FORMATS)
    if precision and format != "gguf":
        raise LaliaError("--precision is only for --format gguf. Leave it out.")
    require_choice("precision", precision := (precision or PRECISIONS[0]).lower(), PRECISIONS)
    manifest = Manifest.load(folder := folder_of(bot))
    if "generator" not in manifest.bases or manifest.settings.get("system") == "dual-style":
        raise LaliaError(f"{folder} has no generator that another runtime can run. Use lalia serve.")
    from lalia.exporting.destination import staged

    with staged(Path(out), format, overwrite) as unfinished:
        from lalia.exporting.export import write

        write(folder, manifest, unfinished, format, precision)
    return Path(out)


def _named(bots: Bot | Folder | Sequence[Bot | Folder] | Mapping[str, Bot | Folder]) -> Mapping[str, Bot | Folder]:
    if not bots:
        raise LaliaError("There is no bot to serve. Give the folder of one.")
    if isinstance(bots, Mapping):
        return bots
    named: dict[str, Bot | Folder] = {}
    for bot in bots if isinstance(bots, Sequence) and not isinstance(bots, str) else [bots]:
        if (name := name_of(bot)) in named:
            raise LaliaError(
                f"Two bots are called {name}, after their folders. Rename one, or link to it by another name."
            )
        named[name] = bot
    return named

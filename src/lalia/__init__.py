"""Lalia builds chatbots for languages and domains with little data.

The names below are imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lalia import data, survey
    from lalia.api.bots import Chat, Ranking, Reply, build, chat, docs, load, rank, reply
    from lalia.api.deploying import export, serve
    from lalia.api.measuring import compare, eval, score
    from lalia.api.research import study, train
    from lalia.bot.bot import Bot
    from lalia.data import SAMPLE, Files, read
    from lalia.dialogue import Dialogue, Message
    from lalia.endpoint import Endpoint
    from lalia.errors import LaliaError

__version__ = "0.1.0"
__all__ = [
    "SAMPLE",
    "Bot",
    "Chat",
    "Dialogue",
    "Endpoint",
    "Files",
    "LaliaError",
    "Message",
    "Ranking",
    "Reply",
    "build",
    "chat",
    "compare",
    "data",
    "docs",
    "eval",
    "export",
    "load",
    "rank",
    "read",
    "reply",
    "score",
    "serve",
    "study",
    "survey",
    "train",
]

_HOMES = {
    "Bot": "bot.bot",
    "SAMPLE": "data",
    "read": "data",
    "Files": "data",
    "Endpoint": "endpoint",
    "Dialogue": "dialogue",
    "Message": "dialogue",
    "LaliaError": "errors",
    **dict.fromkeys(("compare", "eval", "score"), "api.measuring"),
    **dict.fromkeys(("export", "serve"), "api.deploying"),
    **dict.fromkeys(("study", "train"), "api.research"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'lalia' has no attribute {name!r}")
    if name in ("data", "survey"):
        return import_module(f"lalia.{name}")
    return getattr(import_module(f"lalia.{_HOMES.get(name, 'api.bots')}"), name)

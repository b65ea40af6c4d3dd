"""The few fixed things that a bot with documents says, and examples of what people say to it. All model-written."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import langcodes

UNKNOWN, FOLLOW_UP = "unknown", "follow_up"
KINDS = (UNKNOWN, "greeting", "thanks", "goodbye", "chat")


def has_phrases(code: str) -> bool:
    return _base(code) in _table("phrases")


def phrase(kind: str, code: str) -> str:
    """In English for a language that has none."""
    return str(_table("phrases")[_base(code) if has_phrases(code) else "en"][KINDS.index(kind)])


def examples() -> dict[str, list[str]]:
    """English messages, by the kind of phrase that answers them if no document does; and follow-up questions."""
    return _table("examples")


def _base(code: str) -> str:
    return langcodes.get(code).language or code


@cache
def _table(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))

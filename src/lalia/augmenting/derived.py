"""The marks on a dialogue that was made from another."""

from dataclasses import replace

from lalia.data.copies import SOURCE, signature
from lalia.dialogue import Dialogue

HOW = "augmented"
"""The key that says how a dialogue was made."""


def derived(new: Dialogue, original: Dialogue, how: dict[str, object], suffix: str) -> Dialogue:
    extra = {**original.extra, HOW: how, SOURCE: signature(original)}
    return replace(new, id=f"{original.id}-{suffix}", extra=extra)


def is_noisy(dialogue: Dialogue) -> bool:
    return isinstance(how := dialogue.extra.get(HOW), dict) and "noise" in how

"""Which writing systems a text uses."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

MINOR_SCRIPT_SHARE = 0.05


@cache
def script_of(character: str) -> str | None:
    """The first word of a letter's Unicode name, such as GREEK or HANGUL. None for what is no letter or mark."""
    if unicodedata.category(character)[0] not in "LM":
        return None
    script = unicodedata.name(character, "UNNAMED").split()[0].split("-")[0]
    return None if script in ("COMBINING", "MODIFIER", "VARIATION") else script


def scripts_of(texts: Iterable[str]) -> list[str]:
    """The scripts that the texts are written in, most used first. A few foreign names do not count."""
    counts: Counter[str] = Counter()
    for character, count in Counter("".join(texts)).items():
        if script := script_of(character):
            counts[script] += count
    return [script for script, count in counts.most_common() if count >= MINOR_SCRIPT_SHARE * counts.total()]

"""Test cases whose histories are typed as people do. Nothing here imports torch."""

import random
from collections.abc import Sequence
from dataclasses import replace

from lalia.augmenting.noise import Typist
from lalia.dialogue import Exchange
from lalia.errors import listed, require_choice

INPUTS = {"unaccented": "accents", "transliterated": "latin", "code_switched": "switch"}


def chosen(names: str | Sequence[str] | None) -> list[str]:
    found = [name.replace("-", "_") for name in listed(names)]
    for name in found:
        require_choice("kind of input", name, ["all", *INPUTS])
    return list(INPUTS if "all" in found else dict.fromkeys(found))


def retyped(cases: Sequence[Exchange], name: str, seed: int) -> list[Exchange]:
    """The user's turns in each history. The reply and the candidates stay clean, so the scores compare."""
    result = []
    for case in cases:
        typist = Typist(random.Random(f"{seed} {case.group}"))
        history = case.history.with_user_turns(getattr(typist, INPUTS[name]))
        messages = (*history.messages, case.dialogue.messages[case.index])
        result.append(replace(case, dialogue=replace(case.dialogue, messages=messages)))
    return result

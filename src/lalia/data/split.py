"""Validation data that the training data does not leak into."""

import random
from collections.abc import Sequence

from lalia.console import note
from lalia.data.copies import EXACT, NEAR, Copies
from lalia.dialogue import Dialogue
from lalia.errors import LaliaError

VALID_SHARE = 0.08
MAX_VALID = 200
_TRIES = 2_000


def hold_out(dialogues: Sequence[Dialogue], seed: int) -> tuple[list[Dialogue], list[Dialogue]]:
    """Split into training and validation dialogues. A dialogue and all its near copies stay on one side."""
    copies = Copies(dialogues)
    wanted = min(max(round(VALID_SHARE * len(dialogues)), 2), MAX_VALID, len(dialogues) // 2)
    order = random.Random(seed).sample(range(len(dialogues)), min(len(dialogues), _TRIES))
    for similarity in (NEAR, EXACT):
        if held := _whole_families(copies, order, similarity, wanted, min(4 * wanted, len(dialogues) // 2)):
            if similarity == EXACT:
                note("The dialogues are all near copies of one another, so validation scores will flatter the bot.")
            return [d for i, d in enumerate(dialogues) if i not in held], [dialogues[i] for i in sorted(held)]
    raise LaliaError(
        f"{dialogues[0].place}: too few different dialogues to set some aside for validation. Add more dialogues."
    )


def without_leaks(valid: Sequence[Dialogue], train: Sequence[Dialogue]) -> list[Dialogue]:
    """The validation dialogues that have no near copy in training; failing any, those with no exact one."""
    copies = Copies([*valid, *train])
    for similarity in (NEAR, EXACT):
        if kept := [d for i, d in enumerate(valid) if max(copies.of(i, similarity)) < len(valid)]:
            if len(kept) < len(valid):
                note(f"Left out {len(valid) - len(kept):,} validation dialogues that copy training dialogues.")
            return kept
    raise LaliaError(
        f"{valid[0].place}: every validation dialogue is also in the training data. "
        "Leave --valid out, and a share of the data is set aside."
    )


def _whole_families(copies: Copies, order: list[int], similarity: float, wanted: int, most: int) -> set[int]:
    """About `wanted` dialogues, in families of at most `most` with no copy outside them."""
    held: set[int] = set()
    too_large: set[int] = set()
    for first in order:
        if len(held) >= wanted:
            break
        family, queue = {first}, [first]
        while queue and len(held | family) <= most and family.isdisjoint(too_large):
            found = copies.of(queue.pop(), similarity) - family
            family |= found
            queue += found
        if queue or len(held | family) > most:
            too_large |= family
        else:
            held |= family
    return held

"""Validation and test data that the training data does not leak into."""

from collections.abc import Iterator, Sequence

import numpy as np

from lalia.arrays import labels_of
from lalia.console import note
from lalia.data.copies import Copies, Labels, joined
from lalia.dialogue import Dialogue
from lalia.errors import LaliaError

VALID_SHARE = 0.08
MAX_VALID = 200
_OVERSHOOT = 4


def hold_out(dialogues: Sequence[Dialogue], seed: int) -> tuple[list[Dialogue], list[Dialogue]]:
    """The training and validation dialogues of a build."""
    wanted = min(max(round(VALID_SHARE * len(dialogues)), 2), MAX_VALID, max(len(dialogues) // 2, 1))
    train, valid = divide(dialogues, [wanted], seed)
    return train, valid


def divide(dialogues: Sequence[Dialogue], sizes: Sequence[int], seed: int) -> list[list[Dialogue]]:
    """The rest, then a part of about each size. Near copies, and versions of one dialogue, stay in one part."""
    room = max(len(dialogues) // 2, min(sum(sizes), len(dialogues) - 1))
    for strict, labels in _families(dialogues):
        sides = _sides(labels, sizes, room, seed)
        if all(side in sides for side, size in enumerate(sizes, 1) if size):
            if not strict:
                note("The dialogues are all near copies of one another, so validation scores will flatter the bot.")
            return [[dialogues[i] for i in np.flatnonzero(sides == side).tolist()] for side in range(len(sizes) + 1)]
    raise LaliaError(
        f"{dialogues[0].place}: too few different dialogues to set some aside for validation. Add more dialogues."
    )


def without_leaks(valid: Sequence[Dialogue], train: Sequence[Dialogue]) -> list[Dialogue]:
    """The validation dialogues that have no near copy in training; failing any, those with no exact one."""
    copies = Copies([*valid, *train])
    for labels in (copies.near, copies.exact):
        leaked = np.isin(labels[: len(valid)], labels[len(valid) :])
        if not leaked.all():
            if leaked.any():
                note(f"Left out {leaked.sum():,} validation dialogues that copy training dialogues.")
            return [valid[i] for i in np.flatnonzero(~leaked).tolist()]
    raise LaliaError(
        f"{valid[0].place}: every validation dialogue is also in the training data. "
        "Leave --valid out, and a share of the data is set aside."
    )


def _families(dialogues: Sequence[Dialogue]) -> Iterator[tuple[bool, Labels]]:
    """Ever looser ways to keep dialogues together, each with whether it is free of leaks."""
    copies = Copies(dialogues)
    # Translations share their id. So do all the dialogues of a file whose ids mean nothing.
    ids = labels_of((i,) if dialogue.id == "" else str(dialogue.id) for i, dialogue in enumerate(dialogues))
    yield True, joined(copies.near, ids)
    yield True, copies.near
    yield False, copies.with_origins(copies.exact)


def _sides(labels: Labels, sizes: Sequence[int], room: int, seed: int) -> Labels:
    """For each dialogue the number of its part. A family that would overfill one goes there only if no other can."""
    labels = labels_of(labels.tolist())
    counts = np.bincount(labels).tolist()
    order = np.random.default_rng(abs(seed)).permutation(len(counts)).tolist()
    sides = [0] * len(counts)
    for side, size in enumerate(sizes, 1):
        held = 0
        for most in (size, _OVERSHOOT * size):
            for family in order if 2 * held < size else ():
                if held >= size:
                    break
                if not sides[family] and counts[family] <= min(most - held, room):
                    sides[family], held, room = side, held + counts[family], room - counts[family]
    return np.array(sides)[labels]

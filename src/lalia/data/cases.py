"""Test cases cut from dialogues: histories to answer, and true replies among wrong ones."""

import random
from collections.abc import Sequence
from dataclasses import replace

from lalia.dialogue import Dialogue, Exchange, exchanges
from lalia.errors import LaliaError
from lalia.text.normalise import key

CANDIDATES = 10
_DRAWS_A_CANDIDATE = 6


def cases(dialogues: Sequence[Dialogue]) -> list[Exchange]:
    """Every reply with its history. A dialogue that has `candidates` and an `answer` gives that one reply."""
    found: list[Exchange] = []
    for group, dialogue in enumerate(dialogues):
        if dialogue.answer is None:
            found += (replace(exchange, group=group) for exchange in exchanges([dialogue]))
        else:
            whole = replace(dialogue, messages=dialogue.answered().messages)
            found.append(Exchange(whole, len(dialogue.messages), group))
    return found


def true_candidates(dialogue: Dialogue) -> set[int]:
    """Its `answer`, and any more that it lists under `answers` or marks under `labels`."""
    more, labels = dialogue.extra.get("answers", []), dialogue.extra.get("labels")
    if not more and isinstance(labels, list) and len(labels) == len(dialogue.candidates):
        more = [i for i, label in enumerate(labels) if label == 1]
    indexes = isinstance(more, list) and all(type(i) is int for i in more)
    if indexes and not all(0 <= i < len(dialogue.candidates) for i in more):
        raise LaliaError(f'{dialogue.place}: "answers" names a candidate that is not there. Count them from 0.')
    return set() if dialogue.answer is None else {dialogue.answer, *(more if indexes else ())}


def wrong_replies(dialogues: Sequence[Dialogue]) -> dict[tuple[str, ...], list[str]]:
    """The candidates that are not true, by the last turn and its true reply."""
    found: dict[tuple[str, ...], list[str]] = {}
    for dialogue in dialogues:
        if dialogue.answer is not None:
            true = true_candidates(dialogue)
            wrong = (text for i, text in enumerate(dialogue.candidates) if i not in true)
            found.setdefault(tuple(dialogue.answered().turns[-2:]), []).extend(wrong)
    return found


def shuffled(found: Sequence[Exchange], seed: int) -> list[Exchange]:
    return random.Random(seed).sample(found, len(found))


def with_candidates(
    found: Sequence[Exchange], pool: Sequence[Exchange], seed: int, count: int = CANDIDATES
) -> list[Dialogue]:
    """Each case as a dialogue with candidates: its own, or the true reply among replies of other dialogues."""
    rng = random.Random(seed)
    questions = []
    for case in found:
        candidates, answer, extra = case.dialogue.candidates, case.dialogue.answer, case.dialogue.extra
        if answer is None:
            distinct = {key(case.reply): case.reply}
            for other in rng.sample(pool, min(len(pool), _DRAWS_A_CANDIDATE * count)):
                if other.dialogue is not case.dialogue and len(distinct) < count:
                    distinct.setdefault(key(other.reply), other.reply)
            candidates, answer, extra = tuple(distinct.values()), 0, {}
        questions.append(replace(case.history, candidates=candidates, answer=answer, extra=extra))
    return questions

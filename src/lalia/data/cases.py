"""Test cases cut from dialogues: histories to answer, and true replies among wrong ones."""

import random
from collections.abc import Sequence
from dataclasses import replace

from lalia.dialogue import Dialogue, Exchange, exchanges
from lalia.text.normalise import key

CANDIDATES = 10
_DRAWS = 60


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


def shuffled(found: Sequence[Exchange], seed: int) -> list[Exchange]:
    return random.Random(seed).sample(found, len(found))


def with_candidates(found: Sequence[Exchange], pool: Sequence[Exchange], seed: int) -> list[Dialogue]:
    """Each case as a dialogue with candidates: its own, or nine replies of other dialogues beside the true one."""
    rng = random.Random(seed)
    questions = []
    for case in found:
        candidates, answer = case.dialogue.candidates, case.dialogue.answer
        if answer is None:
            distinct = {key(case.reply): case.reply}
            for other in rng.sample(pool, min(len(pool), _DRAWS)):
                if other.dialogue is not case.dialogue and len(distinct) < CANDIDATES:
                    distinct.setdefault(key(other.reply), other.reply)
            candidates, answer = tuple(distinct.values()), 0
        questions.append(replace(case.history, candidates=candidates, answer=answer))
    return questions

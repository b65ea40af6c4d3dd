"""Teaching a build's generator to use selected knowledge (after KnowledGPT), which it reads as a system message."""

import random
from collections.abc import Iterator, Sequence

import regex

from lalia.dialogue import Dialogue, Message, exchanges
from lalia.documents.passages import Passage
from lalia.text.knowledge import KNOWLEDGE_ENTRIES, KNOWLEDGE_TURNS, entries, likeness, likest_entries
from lalia.text.normalise import WORD, is_unspaced

_CLAUSE = regex.compile(r"(?<=[,;:，；]) ?(?=\D)")
_KEYWORDS = 4


def with_knowledge(dialogues: Sequence[Dialogue], rng: random.Random) -> Iterator[Dialogue]:
    """Each reply of a dialogue that has documents, after the entries that its history selects.

    Half the time one of them gives way to the entry most like the reply, which shows what knowledge is for.
    """
    for exchange in exchanges(dialogues):
        history = exchange.history
        if known := entries(history.documents, history.lang):
            chosen = likest_entries(history.documents, history.lang, history.turns, KNOWLEDGE_ENTRIES)
            used = max(zip(likeness(known, [exchange.reply]), known, strict=True))[1]
            if used not in chosen and rng.random() < 0.5:
                chosen[rng.randrange(len(chosen))] = used
            yield (
                history.last_turns(KNOWLEDGE_TURNS)
                .with_system(" ".join(chosen))
                .then(Message(exchange.reply, "assistant"))
            )


def pseudo_grounded(passages: Sequence[Passage], rng: random.Random) -> Iterator[Dialogue]:
    """From plain documents: some words of a sentence ask, and the clause that holds them answers."""
    for passage in rng.sample(passages, len(passages)):
        place = rng.randrange(len(passage.sentences))
        sentence = passage.sentences[place]
        clause = max(_CLAUSE.split(sentence), key=len).rstrip(",;:，； ")
        found = WORD.findall(clause)
        if len(found) > _KEYWORDS and not passage.answer:
            start = rng.randrange(len(found) - _KEYWORDS)
            asked = ("" if is_unspaced(clause) else " ").join(found[start : start + _KEYWORDS]) + "?"
            knowledge = " ".join(passage.sentences[max(place - rng.randrange(2), 0) : place + 1])
            yield Dialogue.of(asked).with_system(knowledge).then(Message(clause, "assistant"))

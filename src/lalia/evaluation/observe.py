"""Running a bot on test cases."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby

from lalia.bot.bot import Bot
from lalia.dialogue import Dialogue, Exchange
from lalia.evaluation.metrics import Answer, Likelihood, Place
from lalia.models.tokenizer import TextTokenizer
from lalia.text.normalise import clean


def by_dialogue(cases: Sequence[Exchange]) -> list[list[Exchange]]:
    return [list(own) for _, own in groupby(cases, lambda case: case.group)]


def likelihoods(bot: Bot, dialogues: Sequence[Sequence[Exchange]]) -> list[Likelihood]:
    losses = bot.generator.losses([own[0].dialogue for own in dialogues], [[c.index for c in own] for own in dialogues])
    found = []
    for own, (nats, tokens) in zip(dialogues, losses, strict=True):
        replies = [case.reply for case in own]
        lost = lost_characters(bot.generator.model.tokenizer, replies)
        found.append(Likelihood(own[0].group, nats, tokens, sum(map(len, replies)), lost))
    return found


def lost_characters(tokenizer: TextTokenizer, texts: Sequence[str]) -> int:
    """How many characters do not come back from encoding and decoding."""
    lost = 0
    for text, ids in zip(texts, tokenizer.encode(texts), strict=True):
        if (again := clean(tokenizer.decode(ids))) != text:
            lost += len(text) - sum(block.size for block in SequenceMatcher(None, text, again).get_matching_blocks())
    return lost


def answers(bot: Bot, cases: Sequence[Exchange], texts: Sequence[str]) -> list[Answer]:
    matches = bot.manifest.language.matches
    return [Answer(case.group, text, case.reply, matches(text)) for case, text in zip(cases, texts, strict=True)]


def places(cases: Sequence[Exchange], questions: Sequence[Dialogue], scores: Sequence[Sequence[float]]) -> list[Place]:
    """A case with nothing to choose between is no test, and is left out."""
    return [
        Place.of(case.group, own, question.answer)
        for case, question, own in zip(cases, questions, scores, strict=False)
        if question.answer is not None and len(own) > 1
    ]

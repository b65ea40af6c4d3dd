"""Looking a message up among the stored questions: those that were a whole dialogue with their answer."""

from collections.abc import Sequence

import torch

from lalia.bot.index import ReplyIndex
from lalia.bot.matcher import Matcher
from lalia.text.normalise import key

_SHORTLIST = 100
# Beside the question's meaning, which counts 1.
_QUESTION_SPELLING, _ANSWER_SPELLING = 0.6, 0.7
_MAYBE_SAME = 0.5


@torch.no_grad()
def look_up(messages: Sequence[str], matcher: Matcher, index: ReplyIndex) -> list[tuple[str, float]]:
    """For each message the best stored answer, and how near (0 to 1) its question is in meaning and spelling."""
    rows, stored = index.faq
    if not rows or not messages:
        return [("", 0.0)] * len(messages)
    cosines = matcher.towers.meanings(matcher.table(messages).turns(messages)) @ stored.T
    best = cosines.topk(min(_SHORTLIST, len(rows)))
    found = []
    for message, meanings, places in zip(messages, best.values.tolist(), best.indices.tolist(), strict=True):
        questions, answers = ([texts[rows[i]] for i in places] for texts in (index.asked, index.texts))
        spelled = (matcher.lexicon.similarities(message, texts) for texts in (questions, answers))
        signs = zip(questions, answers, meanings, *spelled, strict=True)
        options = []
        for question, answer, meaning, in_question, in_answer in signs:
            nearness = (meaning + in_question) / 2
            score = meaning + _QUESTION_SPELLING * in_question + _ANSWER_SPELLING * in_answer
            same = nearness > _MAYBE_SAME and key(question) == key(message)
            options.append((same, nearness if same else score, answer, nearness))
        found.append(max(options)[-2:])
    return found

"""Looking a message up among the stored questions: those that were a whole dialogue with their answer."""

from lalia.arrays import largest, product
from lalia.bot.index import ReplyIndex
from lalia.bot.matcher import Matcher
from lalia.runtime.tasks import Task
from lalia.text.normalise import key

_SHORTLIST = 100
# Beside the question's meaning, which counts 1.
_QUESTION_SPELLING, _ANSWER_SPELLING = 0.6, 0.7
_MAYBE_SAME = 0.5


def look_up(message: str, matcher: Matcher, index: ReplyIndex) -> Task[tuple[str, float]]:
    """The best stored answer, and how near (0 to 1) its question is to the message in meaning and spelling."""
    rows, stored = index.faq
    if not rows:
        return "", 0.0
    cosines = product(matcher.towers.meanings((yield from matcher.table([message])).turns([message])), stored)
    places = largest(cosines, _SHORTLIST)[0]
    questions, answers = ([texts[rows[i]] for i in places] for texts in (index.asked, index.texts))
    spelled = (matcher.lexicon.similarities(message, texts) for texts in (questions, answers))
    signs = zip(questions, answers, cosines[0, places].tolist(), *spelled, strict=True)
    options = []
    for question, answer, meaning, in_question, in_answer in signs:
        nearness = (meaning + in_question) / 2
        score = meaning + _QUESTION_SPELLING * in_question + _ANSWER_SPELLING * in_answer
        same = nearness > _MAYBE_SAME and key(question) == key(message)
        options.append((same, nearness if same else score, answer, nearness))
    return max(options)[-2:]

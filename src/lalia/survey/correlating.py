"""How well automatic measures agree with people, reply by reply."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np
from scipy.stats import pearsonr, spearmanr

from lalia.console import in_batches
from lalia.dialogue import Dialogue, Message
from lalia.evaluation import observations
from lalia.evaluation.judge import Judge
from lalia.evaluation.metrics import metric
from lalia.survey.analysis import Correlation
from lalia.survey.ratings import Known, Rating
from lalia.text.language import Language, detect

if TYPE_CHECKING:
    from lalia.bot.bot import Bot

Values = dict[tuple[str, str], float]
"""By item and system."""
_LEAST_REPLIES = 5
_WITHOUT_REFERENCE = {"reply_words", "right_language", "transliterated", "no_letters"}


def mean_ratings(ratings: Sequence[Rating]) -> dict[str, Values]:
    """By criterion. In pairs, a reply's share of wins."""
    scores: dict[str, dict[tuple[str, str], list[float]]] = {}
    for own in ratings:
        replies = scores.setdefault(own.criterion, {})
        replies.setdefault((own.item, own.system), []).append(own.score)
        if own.against:
            replies.setdefault((own.item, own.against), []).append(1 - own.score)
    return {name: {reply: fmean(own) for reply, own in replies.items()} for name, replies in scores.items()}


def measured(known: Mapping[tuple[str, str], Known], judge: Judge, bot: Bot | None) -> dict[str, Values]:
    """By metric. A system that only ever gives the reference is left out of the metrics, which would flatter it."""
    written = {system for (_, system), own in known.items() if own.reply != own.reference}
    replies = {key: own for key, own in known.items() if key[1] in written}
    found: dict[str, Values] = {}
    if replies:
        samples = [own.reference or own.reply for own in replies.values()]
        texts, references = [own.reply for own in replies.values()], [(own.reference,) for own in replies.values()]
        language = Language.of(samples, detect(samples))
        seen = judge.observe(observations.answers(language, range(len(texts)), texts, references))
        for name in judge.metrics:
            if not (own := metric(name)).counts_kinds:
                rows = zip(replies, own.statistics(getattr(seen, own.needs)), strict=True)
                usable = name in _WITHOUT_REFERENCE
                found[name] = {key: own.reduce(row) for key, row in rows if usable or replies[key].reference}
    if bot:
        asked = {key: own for key, own in known.items() if own.history and own.reply}
        dialogues = [Dialogue(tuple(map(Message, own.history)), candidates=(own.reply,)) for own in asked.values()]
        found["scorer"] = {
            key: own for key, (own,) in zip(asked, in_batches("Ranking", dialogues, bot.rank), strict=True)
        }
    return found


def correlations(name: str, values: Values, criterion: str, people: Values) -> Iterator[Correlation]:
    """None where either side does not vary."""
    pairs = np.array([(value, people[key]) for key, value in values.items() if key in people]).reshape(-1, 2)
    if len(pairs) >= _LEAST_REPLIES and np.ptp(pairs, axis=0).min() > 1e-9:
        rho, p = spearmanr(*pairs.T)
        yield Correlation(name, criterion, len(pairs), float(pearsonr(*pairs.T)[0]), float(rho), float(p))

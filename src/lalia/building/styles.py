"""Teaching a build's generator a style: a judge of it, and dialogues whose reply is in it."""

import random
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from lalia.batching import chunks
from lalia.bot.index import ReplyIndex
from lalia.bot.matcher import Matcher
from lalia.bot.style import FILE, Style, instruction, marks
from lalia.building.job import Job
from lalia.data.styles import Pair, StyleText
from lalia.dialogue import Dialogue, Exchange, Message, exchanges
from lalia.files import write_json
from lalia.runtime.tasks import finish

_MOST_TEXTS, _LEAST_WEIGHT = 10_000, 0.02
_CLEAR, _CHOICES, _REPEATS = 1.0, 20, 3
"""The odds from which a text shows the style; and how many histories a sentence may choose from, and take."""
_TURNS, _LONGEST = 2, 200
_CHARACTERS_A_DIALOGUE = 150


def write_styles(job: Job, folder: Path) -> None:
    if job.styles:
        write_json(folder / FILE, {text.name: asdict(_judge(text, job)) for text in job.styles})


def _judge(text: StyleText, job: Job) -> Style:
    """With pairs, only the style tells the two classes apart. Without, the bot's own replies stand for plain text."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression

    def plain(pairs: Sequence[Pair], dialogues: Sequence[Dialogue]) -> list[str]:
        own = [first for first, second in pairs if first not in ("", second)]
        return (own if 2 * len(own) > len(pairs) else [r for dialogue in dialogues for r in dialogue.replies])[
            :_MOST_TEXTS
        ]

    styled = text.styled[:_MOST_TEXTS]
    others = plain(text.learned, job.train) + [
        own for other in job.styles if other is not text for own in other.styled[:_MOST_TEXTS]
    ]
    counter = CountVectorizer(analyzer=marks, min_df=2)
    fitted = LogisticRegression(class_weight="balanced", max_iter=500)
    fitted.fit(counter.fit_transform(styled + others), [1] * len(styled) + [0] * len(others))
    weights = zip(counter.get_feature_names_out(), fitted.coef_[0].round(3).tolist(), strict=True)
    bias = min(float(fitted.intercept_[0]), 0.0)  # A text that shows nothing is not in the style.
    held = plain(text.held, job.valid), [own for _, own in text.held]
    return Style({mark: w for mark, w in weights if abs(w) >= _LEAST_WEIGHT}, bias, held)


def styled_dialogues(job: Job, folder: Path, matcher: Matcher, characters: float) -> list[Dialogue]:
    """About so much for each style: the bot's own replies that are in it, and styled sentences in place of others."""
    index, made = ReplyIndex.load(folder / "replies"), list[Dialogue]()
    own = {exchange.reply: exchange for exchange in exchanges(job.train)}
    count = max(int(characters / _CHARACTERS_A_DIALOGUE), 1)
    for text, style in zip(job.styles, Style.load_all(folder).values(), strict=True):
        usual = max(statistics.median(map(style.odds, text.styled[:_MOST_TEXTS])), _CLEAR)
        found = [(exchange, reply) for reply, exchange in own.items() if style.odds(reply) >= usual]
        found = random.Random(0).sample(found, min(len(found), count // 2))
        shown = [
            pair for pair in text.learned if len(pair[1]) <= _LONGEST and style.odds(pair[1]) > _CLEAR
        ] or text.learned
        shown = shown[: count - len(found)]
        found += _matched(shown, min((count - len(found)) // len(shown), _REPEATS), matcher, index, own)
        made += [
            exchange.history.last_turns(_TURNS).with_system(instruction(text.name)).then(Message(reply, "assistant"))
            for exchange, reply in found
        ]
    return made


def _matched(
    pairs: Sequence[Pair], repeats: int, matcher: Matcher, index: ReplyIndex, own: dict[str, Exchange]
) -> Iterator[tuple[Exchange, str]]:
    """Each sentence takes the histories of the stored replies that are most like it, and that no other has taken."""
    taken = set[str]()
    for part in (pairs[span] for span in chunks(len(pairs), 256)):
        texts = [plain or styled for plain, styled in part]
        vectors = matcher.towers.replies(finish(matcher.table(texts)).turns(texts))
        for (_, styled), vector, rows in zip(part, vectors, index.replies.best(vectors, _CHOICES), strict=True):
            ranked = rows[np.argsort(-index.replies.products(vector, rows), kind="stable")]
            known = [reply for row in ranked.tolist() if (reply := index.texts[row]) in own]
            for reply in sorted(known, key=taken.__contains__)[:repeats]:
                taken.add(reply)
                yield own[reply], styled

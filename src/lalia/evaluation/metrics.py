"""A metric is statistics for each example, and a reduction of their sums. Nothing here imports torch."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from scipy import sparse

from lalia.text.normalise import is_unspaced, key, words

Sums = NDArray[np.float64]
BITS_A_LOST_CHARACTER = 8


@dataclass(frozen=True)
class Likelihood:
    """The true replies of one dialogue, under the generator."""

    group: int
    nats: float
    tokens: int
    characters: int
    lost: int = 0
    """Characters that the tokenizer cannot give back."""


@dataclass(frozen=True)
class Answer:
    group: int
    text: str
    reference: str
    right_language: bool


@dataclass(frozen=True)
class Place:
    """Where the true reply came among its candidates, from 1."""

    group: int
    place: int

    @classmethod
    def of(cls, group: int, scores: Sequence[float], answer: int) -> "Place":
        """Ties count against the true reply, as does a score that is not a number."""
        return cls(group, sum(not score < scores[answer] for score in scores))


@dataclass
class Observations:
    """`group` is the dialogue that an observation came from: the unit that is resampled."""

    likelihoods: list[Likelihood] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)


@dataclass(frozen=True)
class Metric:
    needs: Literal["likelihoods", "answers", "places"]
    statistics: Callable[[Sequence[Any]], Any]
    """A matrix with a row for each observation."""
    reduce: Callable[[Sums], float]
    counts_kinds: bool = False
    """Resampling repeats examples, which lowers a count of different things. Its interval is moved back."""


def _ratio(sums: Sums) -> float:
    return float(sums[0] / sums[1]) if sums[1] else 0.0


def _mean(needs: Any, parts: Callable[[Any], tuple[float, float]], then: Callable[[float], float] = float) -> Metric:
    return Metric(needs, lambda seen: np.array([parts(one) for one in seen], float), lambda sums: then(_ratio(sums)))


def _bits(seen: Likelihood) -> tuple[float, float]:
    return seen.nats / math.log(2) + BITS_A_LOST_CHARACTER * seen.lost, seen.characters


def _bleu_statistics(answers: Sequence[Answer]) -> Sums:
    unspaced = is_unspaced("".join(answer.reference for answer in answers))
    bleu = BLEU(tokenize="char" if unspaced else "intl", effective_order=True)
    scores = [bleu.sentence_score(answer.text, [answer.reference]) for answer in answers]
    return np.array([[*score.counts, *score.totals, score.sys_len, score.ref_len] for score in scores], float)


def _bleu(sums: Sums) -> float:
    counts = [int(value) for value in sums]
    return float(BLEU.compute_bleu(counts[:4], counts[4:8], counts[8], counts[9], smooth_method="exp").score)


def _grams(n: int, text: str) -> Iterable[str]:
    found = words(text)
    return (" ".join(found[i : i + n]) for i in range(len(found) - n + 1))


def _distinct(kinds: Callable[[str], Iterable[str]]) -> Metric:
    def statistics(answers: Sequence[Answer]) -> Any:
        columns: dict[str, int] = {}
        cells = Counter(
            (row, columns.setdefault(k, len(columns))) for row, a in enumerate(answers) for k in kinds(a.text)
        )
        places = np.array(list(cells), int).reshape(-1, 2).T
        return sparse.csr_array((list(cells.values()), tuple(places)), shape=(len(answers), len(columns) + 1))

    return Metric("answers", statistics, lambda sums: np.count_nonzero(sums) / max(sums.sum(), 1), counts_kinds=True)


def _recall(k: int) -> Metric:
    return _mean("places", lambda seen: (seen.place <= k, 1))


METRICS = {
    "bits_per_char": _mean("likelihoods", _bits),
    "perplexity": _mean("likelihoods", lambda seen: (seen.nats, seen.tokens), math.exp),
    "lost_share": _mean("likelihoods", lambda seen: (seen.lost, seen.characters)),
    "bleu": Metric("answers", _bleu_statistics, _bleu),
    "distinct_1": _distinct(partial(_grams, 1)),
    "distinct_2": _distinct(partial(_grams, 2)),
    "distinct_replies": _distinct(lambda text: [key(text)]),
    "reply_words": _mean("answers", lambda seen: (len(words(seen.text)), 1)),
    "right_language": _mean("answers", lambda seen: (seen.right_language, 1)),
    "r@1": _recall(1),
    "r@2": _recall(2),
    "r@5": _recall(5),
}

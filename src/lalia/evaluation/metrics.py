"""A metric is statistics for each example, and a reduction of their sums. Nothing here imports torch."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from lalia.errors import LaliaError, listed, require_choice
from lalia.evaluation import overlap
from lalia.evaluation.observations import Answer, Kind, Likelihood, Observations, Place
from lalia.evaluation.overlap import Sums
from lalia.text.normalise import key, words

BITS_A_LOST_CHARACTER = 8
FROM_MODELS: tuple[Kind, ...] = ("bertscores", "embeddings")
"""What needs another model or a file of vectors, and so is measured only when asked for."""
FROM_TEXT: tuple[Kind, ...] = ("answers", *FROM_MODELS)
OF_SOME_BOTS: dict[Kind, list[str]] = {
    "styles": ["style_encoder", "style_svm"],
    "unsaid": ["answer_exact", "answer_f1"],
}

_WORDS = "tok:words|case:folded"
_RECALL = re.compile(r"r@([1-9]\d{0,5})")


@dataclass(frozen=True)
class Metric:
    needs: Kind
    statistics: Callable[[Sequence[Any]], Any]
    """A matrix with a row for each observation."""
    reduce: Callable[[Sums], float]
    settings: str | Callable[[Sequence[Any]], str] = ""
    better: int = 1
    """1 if higher is better, -1 if lower is, 0 if neither."""
    counts_kinds: bool = False
    """Resampling repeats examples, which lowers a count of different things. Its interval is moved back."""

    def value(self, seen: Observations) -> float:
        examples = getattr(seen, self.needs)
        return self.reduce(self.statistics(examples).T @ np.ones(len(examples))) if examples else math.nan

    def signature(self, seen: Observations) -> str:
        """All that must be equal for two values to be compared."""
        own = self.settings if isinstance(self.settings, str) else self.settings(getattr(seen, self.needs))
        return "|".join(filter(None, (own, seen.methods.get(self.needs))))


def metric(name: str) -> Metric:
    if found := _RECALL.fullmatch(name):
        return _recall(int(found[1]))
    require_choice("metric", name, list(METRICS))
    return METRICS[name]


def chosen(names: str | Sequence[str] | None, kinds: Sequence[Kind] | None = None) -> list[str]:
    """The metrics that someone named, of those that rest on `kinds`. With none named, those that need no download."""
    offered = [
        name
        for name, own in METRICS.items()
        if (own.needs not in OF_SOME_BOTS if kinds is None else own.needs in kinds)
    ]
    found: list[str] = []
    for name in listed(names):
        family = [own for own in offered if name == "all" or own.startswith(f"{name}_")]
        found += family if name in ("all", "bertscore", "embedding") else [name]
    for name in found:
        if kinds is not None and metric(name).needs not in kinds:
            raise LaliaError(f"{name} needs a bot, so use lalia eval. Here, choose from: {', '.join(offered)}.")
        metric(name)
    return list(dict.fromkeys(found)) or [name for name in offered if METRICS[name].needs not in FROM_MODELS]


def _ratio(sums: Sums) -> float:
    return float(sums[0] / sums[1]) if sums[1] else 0.0


def _mean(needs: Kind, parts: Callable[[Any], tuple[float, float]], settings: str = "", better: int = 1) -> Metric:
    return Metric(needs, lambda seen: np.array([parts(one) for one in seen], float), _ratio, settings, better)


def _bits(seen: Likelihood) -> tuple[float, float]:
    return seen.nats / math.log(2) + BITS_A_LOST_CHARACTER * seen.lost, seen.characters


def _bleu(reduce: Callable[[Sums], float], smoothing: str = "none") -> Metric:
    return Metric("answers", overlap.bleu_statistics, reduce, partial(overlap.bleu_signature, smoothing=smoothing))


def _grams(n: int, text: str) -> Iterable[str]:
    found = words(text)
    return (" ".join(found[i : i + n]) for i in range(len(found) - n + 1))


def _distinct(kinds: Callable[[str], Iterable[str]], settings: str) -> Metric:
    def statistics(answers: Sequence[Answer]) -> Any:
        columns: dict[str, int] = {}
        cells = Counter(
            (row, columns.setdefault(k, len(columns))) for row, a in enumerate(answers) for k in kinds(a.text)
        )
        places = np.array(list(cells), int).reshape(-1, 2).T
        return sparse.csr_array((list(cells.values()), tuple(places)), shape=(len(answers), len(columns) + 1))

    def signature(answers: Sequence[Answer]) -> str:
        return f"{settings}|replies:{len(answers)}|words:{sum(len(words(answer.text)) for answer in answers)}"

    return Metric("answers", statistics, lambda s: np.count_nonzero(s) / max(s.sum(), 1), signature, counts_kinds=True)


def _ranking(value: Callable[[Place], float]) -> Metric:
    return _mean("places", lambda seen: (value(seen), 1), "ties:against")


def _recall(k: int) -> Metric:
    return _ranking(lambda seen: sum(place <= k for place in seen.places) / len(seen.places))


def _similarity(needs: Kind, part: int) -> Metric:
    return _mean(needs, lambda seen: (seen.values[part], 1))


_NATS = _mean("likelihoods", lambda seen: (seen.nats, seen.tokens), "unit:own tokens|end:counted", -1)

METRICS = {
    "bits_per_char": _mean("likelihoods", _bits, f"unit:nfc|end:counted|lost:{BITS_A_LOST_CHARACTER} bits", -1),
    "perplexity": replace(_NATS, reduce=lambda sums: math.exp(min(_ratio(sums), 700))),
    "lost_share": _mean("likelihoods", lambda seen: (seen.lost, seen.characters), "unit:nfc", -1),
    "bleu": _bleu(lambda sums: overlap.bleu(sums).score, "exp"),
    **{f"bleu_precision_{n}": _bleu(partial(overlap.bleu_precision, n)) for n in (1, 2)},
    **{f"bleu_{n}": _bleu(partial(overlap.bleu_up_to, n)) for n in (1, 2, 3, 4)},
    "chrf": Metric("answers", overlap.chrf_statistics, overlap.chrf, overlap.chrf_signature),
    "rouge_l": _mean("answers", lambda seen: (overlap.rouge_l(seen), 1), f"{_WORDS}|beta:{overlap.ROUGE_BETA}"),
    "f1": _mean("answers", lambda seen: (overlap.f1(seen), 1), _WORDS),
    **{f"distinct_{n}": _distinct(partial(_grams, n), _WORDS) for n in (1, 2)},
    "distinct_replies": _distinct(lambda text: [key(text)], f"{_WORDS}|accents:folded"),
    "reply_words": _mean("answers", lambda seen: (len(words(seen.text)), 1), "tok:words", 0),
    "right_language": _mean("answers", lambda seen: (seen.right_language, 1), "by:script and identifier"),
    "transliterated": _mean("answers", lambda seen: (seen.transliterated, 1), "by:restoring", -1),
    "no_letters": _mean("answers", lambda seen: (not any(map(str.isalpha, seen.text)), 1), "by:unicode", 0),
    **{f"bertscore_{name}": _similarity("bertscores", i) for i, name in enumerate(("p", "r", "f1"))},
    **{f"embedding_{name}": _similarity("embeddings", i) for i, name in enumerate(("average", "extrema", "greedy"))},
    **{name: _similarity("styles", i) for i, name in enumerate(OF_SOME_BOTS["styles"])},
    "answer_exact": _mean("unsaid", lambda seen: (words(seen.text) == words(seen.references[0]), 1), _WORDS),
    "answer_f1": _mean("unsaid", lambda seen: (overlap.f1(seen), 1), _WORDS),
    **{f"r@{k}": _recall(k) for k in (1, 2, 5)},
    "mrr": _ranking(lambda seen: 1 / seen.places[0]),
    "map": _ranking(lambda seen: sum(i / place for i, place in enumerate(seen.places, 1)) / len(seen.places)),
}

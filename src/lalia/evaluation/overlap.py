"""How much wording replies share with their references: BLEU, chrF, ROUGE-L and F1."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import sacrebleu
from numpy.typing import NDArray
from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU, BLEUScore
from sacrebleu.metrics.chrf import CHRF

from lalia.evaluation.observations import Answer
from lalia.text.normalise import is_unspaced, words

Sums = NDArray[np.float64]
ROUGE_BETA = 1.2
"""As in the captioning and dialogue literature."""


def bleu_statistics(answers: Sequence[Answer]) -> Sums:
    return _statistics(BLEU(tokenize=_tokenizer(answers), force=True), answers)


def bleu(sums: Sums) -> BLEUScore:
    """An order of which no reply has an n-gram is left out. Otherwise equal texts of three words would score 0."""
    length, wanted, *grams = sums.astype(int).tolist()
    return BLEU.compute_bleu(grams[:4], grams[4:], length, wanted, smooth_method="exp", effective_order=True)


def bleu_up_to(order: int, sums: Sums) -> float:
    """From 0 to 1, without smoothing."""
    length, wanted, *grams = sums.astype(int).tolist()
    matched, total = grams[:order], grams[4 : 4 + order]
    return BLEU.compute_bleu(matched, total, length, wanted, effective_order=True, max_ngram_order=order).score / 100


def bleu_precision(order: int, sums: Sums) -> float:
    return float(100 * sums[1 + order] / max(sums[5 + order], 1))


def bleu_signature(answers: Sequence[Answer], smoothing: str) -> str:
    return _signature(answers, f"eff:yes|tok:{_tokenizer(answers)}|smooth:{smoothing}")


def chrf_statistics(answers: Sequence[Answer]) -> Sums:
    return _statistics(CHRF(), answers)


def chrf(sums: Sums) -> float:
    return float(CHRF()._compute_score_from_stats(sums.tolist()).score)


def chrf_signature(answers: Sequence[Answer]) -> str:
    return _signature(answers, "eff:yes|nc:6|nw:0|space:no")


def f1(answer: Answer) -> float:
    """Of the words, against the best reference."""
    own = Counter(_tokens(answer.text))
    others = (Counter(_tokens(text)) for text in answer.references)
    return max(2 * (own & other).total() / max(own.total() + other.total(), 1) for other in others)


def rouge_l(answer: Answer) -> float:
    """From the best precision and the best recall among the references."""
    own, others = _tokens(answer.text), [_tokens(text) for text in answer.references]
    shared = [longest_common(own, other) for other in others]
    if not any(shared):
        return 0.0
    precision = max(shared) / len(own)
    recall = max(count / max(len(other), 1) for count, other in zip(shared, others, strict=True))
    return (1 + ROUGE_BETA**2) * precision * recall / (recall + ROUGE_BETA**2 * precision)


def longest_common(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the longest common subsequence, with a row of its table in the bits of one number."""
    places: dict[str, int] = {}
    for place, token in enumerate(first):
        places[token] = places.get(token, 0) | 1 << place
    row = everything = (1 << len(first)) - 1
    for token in second:
        matched = row & places.get(token, 0)
        row = (row + matched | row - matched) & everything
    return len(first) - row.bit_count()


def _tokens(text: str) -> list[str]:
    """A reply of nothing but emoji or punctuation is compared by those."""
    return words(text) or text.split()


def _tokenizer(answers: Sequence[Answer]) -> str:
    sample = answers[:: len(answers) // 1_000 + 1]
    return "char" if is_unspaced("".join(text for answer in sample for text in answer.references)) else "intl"


def _statistics(metric: Metric, answers: Sequence[Answer]) -> Sums:
    references = list(zip(*(answer.references for answer in answers), strict=True))
    return np.array(metric._extract_corpus_statistics([answer.text for answer in answers], references), float)


def _signature(answers: Sequence[Answer], settings: str) -> str:
    return f"nrefs:{len(answers[0].references)}|case:mixed|{settings}|version:{sacrebleu.__version__}"

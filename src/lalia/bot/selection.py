"""Which sentences of a library answer a message, and how surely."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lalia.arrays import Floats, largest, unit
from lalia.documents.library import Library, Query
from lalia.models.pairs import PairScorer
from lalia.models.sentences import SentenceReader
from lalia.runtime.tasks import Task, ask

FINALISTS, _READ_TOKENS = 8, 520
"""The reader gets so many sentences, or as many as fit into so many tokens."""
_QUESTION_TOKENS, _LEAST_FINALISTS = 64, 3
# benchmarks/document_weights.py fits these. Each has a row for a passage in the asker's language, and one for others.
# The columns are the four signs of `Library.signs`, the reader's logit, a constant and, for finalists, three margins.
FIRST = np.array([[4.71, 1.33, 4.52, 1.79, 0.0, -8.74], [0.91, 1.31, 8.65, 6.05, 0.0, -10.58]])
READ = np.array(
    [[1.75, 0.84, 0.0, 1.25, 0.08, -4.44, 1.71, 6.6, 0.28], [0.0, 0.0, 0.0, 3.74, 0.0, -5.9, 0.0, 1.2, 0.75]]
)
UNREAD = np.array(
    [[1.43, 1.09, 0.0, 2.76, 0.0, -5.68, 5.01, 10.2, 0.0], [0.0, 1.65, 0.59, 2.37, 0.0, -5.13, 1.22, 13.7, 0.0]]
)
_COMPARED, _UNRELATED = [0, 2, 4], [[0.0, 0.2, -5.0]] * 2
_EARLIER, _OWN_LANGUAGE = 0.25, 1.0
"""What the turns before count, and what a passage in the asker's language gains. Both only order the finds."""


@dataclass(frozen=True)
class Find:
    row: int
    odds: float
    """The log odds that it answers the message."""
    worth: float
    signs: Floats


class Selector:
    def __init__(self, encoder: SentenceReader, reader: PairScorer | None) -> None:
        self._encoder, self.reader = encoder, reader

    def embed(self, texts: Sequence[str]) -> Floats:
        return unit(self._encoder.encode(texts)[:, 1])

    def queries(self, texts: Sequence[str]) -> Task[list[Query]]:
        return list(map(Query, texts, (yield from ask(self._embedded, texts)), strict=True))

    def select(self, library: Library, asked: Query, earlier: Query | None, code: str) -> Task[list[Find]]:
        """The best first."""
        rows, (signs, *before) = library.signs([asked, *filter(None, [earlier])])
        foreign = np.array([library.passage(row).lang != code for row in rows.tolist()], int)
        signs = np.hstack([signs, np.zeros((len(rows), 1)), np.ones((len(rows), 1))])
        extra = _OWN_LANGUAGE * (1 - foreign) + sum(_EARLIER * own[:, 1::2] @ (2 * FIRST[0, 1:4:2]) for own in before)
        best = largest((np.vecdot(signs, FIRST[foreign]) + extra)[None], FINALISTS)[0]
        if self.reader:
            question, *texts = self.reader.tokenizer.encode([asked.text, *map(library.headed, rows[best].tolist())])
            pairs = [self.reader.layout.row([question[-_QUESTION_TOKENS:]], [text]) for text in texts]
            best = best[
                : max(int(np.cumsum([len(own.ids) for own in pairs]).searchsorted(_READ_TOKENS)), _LEAST_FINALISTS)
            ]
            signs[best, -2] = yield from ask(self.reader.scores, pairs[: len(best)])
        evidence, weights = with_margins(signs[best]), (READ if self.reader else UNREAD)[foreign[best]]
        odds = np.vecdot(evidence, weights).tolist()
        finds = (Find(rows.item(i), own, own + extra.item(i), signs[i]) for i, own in zip(best, odds, strict=True))
        return sorted(finds, key=lambda own: -own.worth)

    def _embedded(self, texts: Sequence[str]) -> list[Floats]:
        return list(self.embed(texts))


def with_margins(signs: Floats) -> Floats:
    """How far each finalist stands out by words, by meaning and to the reader. A lone one stands out from the usual."""
    return np.hstack([signs, signs[:, _COMPARED] - np.vstack([signs[:, _COMPARED], _UNRELATED]).mean(0)])

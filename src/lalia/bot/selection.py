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
# A row for a passage in the asker's language, and one for any other. The columns are the four signs of
# `Library.signs`, the reader's logit and a constant. benchmarks/documents.py fits them.
UNREAD = np.array([[5.0, 5.0, 4.0, 2.0, 0.0, -6.5], [5.0, 5.0, 6.0, 3.0, 0.0, -6.0]])
READ = np.array([[2.0, 3.0, 1.5, 1.0, 0.45, -2.5], [2.0, 3.0, 3.0, 1.5, 0.45, -2.0]])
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
        extra = _OWN_LANGUAGE * (1 - foreign) + sum(_EARLIER * own[:, 1::2] @ (2 * UNREAD[0, 1:4:2]) for own in before)
        odds = np.vecdot(signs, UNREAD[foreign])
        best = largest((odds + extra)[None], FINALISTS)[0]
        if self.reader:
            question, *texts = self.reader.tokenizer.encode([asked.text, *map(library.headed, rows[best].tolist())])
            pairs = [self.reader.layout.row([question[-_QUESTION_TOKENS:]], [text]) for text in texts]
            best = best[
                : max(int(np.cumsum([len(own.ids) for own in pairs]).searchsorted(_READ_TOKENS)), _LEAST_FINALISTS)
            ]
            signs[best, -2] = yield from ask(self.reader.scores, pairs[: len(best)])
            odds = np.vecdot(signs, READ[foreign])
        return sorted(
            (Find(rows.item(i), odds.item(i), (odds + extra).item(i), signs[i]) for i in best),
            key=lambda own: -own.worth,
        )

    def _embedded(self, texts: Sequence[str]) -> list[Floats]:
        return list(self.embed(texts))

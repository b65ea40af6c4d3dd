"""A published ranker's scores, with a dialogue's documents where it was made for them."""

from collections.abc import Sequence

import numpy as np

from lalia.bot.settings import Knowledge
from lalia.dialogue import Dialogue
from lalia.models.pairs import PairScorer, knowledge_row, shortened
from lalia.models.template import Ids
from lalia.runtime.tasks import Task, ask
from lalia.text.knowledge import likest_entries

_TURNS = 100
MOST_ENTRIES = 500
"""Of more knowledge, it reads the entries that share most words with the last turns."""


class Ranker:
    def __init__(self, pairs: PairScorer, knowledge: Knowledge | None) -> None:
        self.pairs, self._knowledge = pairs, knowledge

    def scores(self, dialogue: Dialogue) -> Task[list[float]]:
        texts, encode, layout = sorted(set(dialogue.candidates)), self.pairs.tokenizer.encode, self.pairs.layout
        turns, replies = encode(dialogue.turns[-_TURNS:]), encode(texts)
        if self._knowledge is None:
            found = yield from ask(self.pairs.scores, [layout.row(turns, [reply]) for reply in replies])
        else:
            found = yield from self._with_knowledge(self._knowledge, dialogue, turns, replies)
        known = dict(zip(texts, found, strict=True))
        return [known[text] for text in dialogue.candidates]

    def relevance(self, query: str, texts: Sequence[str]) -> Task[list[float]]:
        """Of each knowledge entry."""
        asked, *passages = self.pairs.tokenizer.encode([query, *texts])
        rows = [knowledge_row(self.pairs.layout, shortened([own]), asked) for own in passages]
        return (yield from ask(self.pairs.scores, rows))

    def _with_knowledge(
        self, own: Knowledge, dialogue: Dialogue, turns: list[Ids], replies: list[Ids]
    ) -> Task[list[float]]:
        known = sorted(likest_entries(dialogue.documents, dialogue.lang, dialogue.turns, MOST_ENTRIES)) * bool(
            own.count
        )
        relevance = yield from self.relevance(dialogue.turns[-1], known)
        best = [known[i] for i in np.argsort(np.negative(relevance), kind="stable")[: own.count]]
        passages = [shortened([ids]) for ids in self.pairs.tokenizer.encode(best)]
        history = shortened(turns[:-1]) if own.history else []
        if own.strategy == "cat":
            contexts = [[*(ids for passage in passages for ids in passage), *history]]
        else:
            contexts = [history, *passages]
        rows = [
            knowledge_row(self.pairs.layout, context, turns[-1], reply) for context in contexts for reply in replies
        ]
        first, *rest = np.reshape((yield from ask(self.pairs.scores, rows)), (len(contexts), len(replies)))
        return list((first + np.max(rest, 0) if rest else first).tolist())

"""Passages, indexed by their words and by their sentences' vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from lalia.arrays import Floats, Integers, largest
from lalia.console import in_batches, note
from lalia.documents.passages import Passage
from lalia.files import read_json, write_json
from lalia.search.bm25 import Bm25
from lalia.search.terms import terms
from lalia.search.vectors import Vectors

Embed = Callable[[Sequence[str]], Floats]
"""Texts to unit vectors."""
_SHORTLIST = 40
_CHUNK = 256


@dataclass(frozen=True)
class Query:
    text: str
    vector: Floats


class Library:
    """Each sentence is a row. It is indexed with its heading."""

    def __init__(self, passages: list[Passage], vectors: Vectors, by_sentence: Bm25, by_passage: Bm25) -> None:
        self.passages, self._vectors, self._by_sentence, self._by_passage = passages, vectors, by_sentence, by_passage
        self.sentences = [sentence for passage in passages for sentence in passage.sentences]
        counts = [len(passage.sentences) for passage in passages]
        self.owners, self._starts = np.repeat(np.arange(len(passages)), counts), np.cumsum([0, *counts])

    @classmethod
    def of(cls, passages: list[Passage], embed: Embed, seconds: float | None = None) -> Library:
        """With too little time, the later sentences of each passage take the vector of its first."""
        headings = [terms(own.heading) for own in passages]
        found = [[terms(sentence) for sentence in own.sentences] for own in passages]
        by_sentence = Bm25.of_terms(head + one for head, own in zip(headings, found, strict=True) for one in own)
        by_passage = Bm25.of_terms(
            [term for one in (head, *own) for term in one] for head, own in zip(headings, found, strict=True)
        )
        del found
        texts = [_headed(own, sentence) for own in passages for sentence in own.sentences]
        places = np.array([place for own in passages for place in range(len(own.sentences))])
        order = places.argsort(kind="stable")
        parts = in_batches(
            "Reading the documents",
            order.tolist(),
            lambda rows: [embed([texts[i] for i in rows]).astype(np.float16)],
            _CHUNK,
            seconds,
        )
        vectors = np.zeros((len(texts), parts[0].shape[1]), np.float16)
        done = sum(map(len, parts))
        unread, openings = order[done:], np.arange(len(texts)) - places
        vectors[order[:done]] = np.concatenate(parts)
        stand_ins = openings[unread]
        vectors[unread] = vectors[stand_ins]
        if done < len(texts):
            note(
                f"All {len(texts):,} sentences are found by their words, and {done:,} also by meaning. "
                "More --minutes read the rest."
            )
        return cls(passages, Vectors(vectors), by_sentence, by_passage)

    @cached_property
    def languages(self) -> list[str]:
        return list(dict.fromkeys(passage.lang for passage in self.passages))

    def passage(self, row: int) -> Passage:
        return self.passages[int(self.owners[row])]

    def is_question(self, row: int) -> bool:
        return bool(self.passage(row).answer) and row == self._starts[self.owners[row]]

    def headed(self, row: int) -> str:
        """As a reader needs it: a sentence after its heading, and a question before the start of its answer."""
        passage = self.passage(row)
        return " ".join(passage.sentences[:2]) if self.is_question(row) else _headed(passage, self.sentences[row])

    def cosine(self, query: Query, row: int) -> float:
        return float(self._vectors.products(query.vector, np.array([row]))[0])

    def heading_of(self, reply: str) -> str:
        """The heading of the passage that it quotes, if it quotes one."""
        row = int(self._by_sentence.scores(reply).argmax())
        return self.passage(row).heading if self.sentences[row] in reply else ""

    def signs(self, queries: Sequence[Query]) -> tuple[Integers, Floats]:
        """The rows of the passages that any query finds, and for each query and row four signs of a match.

        They are BM25 of the sentence and of its passage, as shares of a full match, and the cosine of the sentence and
        of the nearest in its passage.
        """
        lexical = [
            (self._by_sentence.shares(own.text), self._by_passage.shares(own.text)[self.owners]) for own in queries
        ]
        found = [largest((first + second)[None], _SHORTLIST)[0] for first, second in lexical]
        found += list(self._vectors.best(np.stack([own.vector for own in queries]), _SHORTLIST)[:, : 2 * _SHORTLIST])
        passages = np.unique(self.owners[np.concatenate(found)])
        counts = np.diff(self._starts)[passages]
        rows = np.concatenate([np.arange(self._starts[own], self._starts[own + 1]) for own in passages])
        signs = []
        for query, (first, second) in zip(queries, lexical, strict=True):
            cosines = self._vectors.products(query.vector, rows)
            nearest = np.repeat(np.maximum.reduceat(cosines, counts.cumsum() - counts), counts)
            columns = [first[rows], second[rows], cosines, nearest]
            signs.append(np.stack(columns, 1))
        return rows, np.stack(signs)

    def save(self, folder: Path) -> None:
        write_json(folder / "passages.json", [vars(passage) for passage in self.passages])
        save_file({"sentences": self._vectors.rows.astype(np.float16)}, folder / "vectors.safetensors")
        self._vectors.save_codes(folder / "sentences.faiss")
        self._by_sentence.save(folder / "sentences.safetensors")
        self._by_passage.save(folder / "passages.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Library:
        vectors = Vectors(load_file(folder / "vectors.safetensors")["sentences"], folder / "sentences.faiss")
        indexes = (Bm25.load(folder / f"{name}.safetensors") for name in ("sentences", "passages"))
        return cls(cls.passages_in(folder), vectors, *indexes)

    @staticmethod
    def passages_in(folder: Path) -> list[Passage]:
        return [Passage(**own) for own in read_json(folder / "passages.json")]


def _headed(passage: Passage, sentence: str) -> str:
    return f"{passage.heading}: {sentence}" if passage.heading not in ("", sentence) else sentence

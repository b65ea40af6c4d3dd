"""The stored replies, found by how well they fit a history and by what they once answered."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from lalia.arrays import Floats, Integers, largest
from lalia.batching import chunks
from lalia.files import read_json, write_json
from lalia.models.towers import Towers, TurnTable
from lalia.runtime.tasks import Task, ask
from lalia.search.bm25 import Bm25
from lalia.search.vectors import Vectors
from lalia.text.normalise import words

SAME_FROM = 0.7
"""The cosine from which two turns begin to count as the same question."""
_SHORTLIST, _SHARED_WORDS = 200, 3.0
"""How many rows each way of searching proposes, and what a full BM25 match adds to the towers' score."""
_SELF_CONTAINED_WORDS, _LATER_TURN_TRUST = 4, 0.4


@dataclass(frozen=True, eq=False)
class ReplyIndex:
    texts: list[str]
    asked: list[str]
    """For a reply that was a whole dialogue with its question, that question. Else empty."""
    replies: Vectors
    questions: Vectors
    """The meaning of the turn that each reply answered."""
    trust: Floats
    """How far that turn alone decided the reply: 1 for a dialogue's opening, 0 for a later "Yes."."""
    words: Bm25

    @classmethod
    def of(
        cls, examples: Sequence[Sequence[str]], faq: set[tuple[str, ...]], towers: Towers, table: TurnTable
    ) -> ReplyIndex:
        """Each example is a history's last turns, then its reply. `faq` has those that are questions and answers."""
        replies, questions = [], []
        for part in (examples[span] for span in chunks(len(examples), 4096)):
            replies.append(towers.replies(table.turns([turns[-1] for turns in part])))
            questions.append(towers.meanings(table.turns([turns[-2] for turns in part])))
        trust = [
            1.0 if len(turns) == 2 else _LATER_TURN_TRUST * (len(words(turns[-2])) >= _SELF_CONTAINED_WORDS)
            for turns in examples
        ]
        asked = [turns[0] if tuple(turns) in faq else "" for turns in examples]
        texts = [turns[-1] for turns in examples]
        vectors = Vectors(np.vstack(replies)), Vectors(np.vstack(questions))
        return cls(texts, asked, *vectors, np.array(trust, np.float32), Bm25.of(texts))

    def first(self, count: int) -> ReplyIndex:
        """The vectors are shared, and the rows past `count` passed over."""
        return replace(self, texts=self.texts[:count], asked=self.asked[:count])

    @cached_property
    def faq(self) -> tuple[list[int], Floats]:
        """The rows that have a stored question, and those questions' meanings."""
        rows = [row for row, question in enumerate(self.asked) if question]
        return rows, self.questions.rows[rows].astype(np.float32)

    def search(self, said: str, history: Floats, question: Floats, bonus: float, count: int) -> Task[dict[str, float]]:
        """The best replies, best first, each with how nearly (0 to 1) it answered the same. `said` is the history."""
        (near,), shared = (yield from ask(self._nearest, [(history, question)])), self.words.shares(said)
        worded = np.flatnonzero(shared > shared.max() / 2)
        rows = np.union1d(near, worded[largest(shared[worded][None], _SHORTLIST)[0]] if len(worded) else near)
        rows = rows[rows < len(self.texts)]
        cosines = self.questions.products(question, rows)
        sameness = np.square(((cosines - SAME_FROM) / (1 - SAME_FROM)).clip(0, 1)) * self.trust[rows]
        worth = self.replies.products(history, rows) + bonus * sameness + _SHARED_WORDS * shared[rows]
        found: dict[str, float] = {}
        for place in largest(worth[None], count)[0].tolist():
            found.setdefault(self.texts[rows[place]], sameness.item(place))
        return found

    def _nearest(self, queries: Sequence[tuple[Floats, Floats]]) -> list[Integers]:
        histories, questions = map(np.stack, zip(*queries, strict=True))
        return list(np.hstack([self.replies.best(histories, _SHORTLIST), self.questions.best(questions, _SHORTLIST)]))

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        arrays = {"replies": self.replies.rows, "questions": self.questions.rows, "trust": self.trust}
        save_file(
            {name: own.astype(np.float16, copy=False) for name, own in arrays.items()}, folder / "vectors.safetensors"
        )
        self.replies.save_codes(folder / "replies.faiss")
        self.questions.save_codes(folder / "questions.faiss")
        self.words.save(folder / "words.safetensors")
        write_json(folder / "texts.json", self.texts)
        write_json(folder / "questions.json", self.asked)

    @classmethod
    def load(cls, folder: Path) -> ReplyIndex:
        """A bot of format 1 or 2 has only the texts and the vectors."""
        arrays, saved = load_file(folder / "vectors.safetensors"), folder / "words.safetensors"
        texts, asked = (read_json(folder / name) for name in ("texts.json", "questions.json"))
        replies, questions = (Vectors(arrays[name], folder / f"{name}.faiss") for name in ("replies", "questions"))
        words = Bm25.load(saved) if saved.exists() else Bm25.of(texts)
        return cls(texts, asked, replies, questions, arrays["trust"].astype(np.float32), words)

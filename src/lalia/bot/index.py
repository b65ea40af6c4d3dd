"""The stored replies, found by how well they fit a history and by what they once answered."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from lalia.arrays import Floats, largest, product
from lalia.batching import chunks
from lalia.files import read_json, write_json
from lalia.models.towers import Towers, TurnTable
from lalia.runtime.tasks import Task, ask
from lalia.text.normalise import words

SAME_FROM = 0.7
"""The cosine from which two turns begin to count as the same question."""
_VECTORS = ("replies", "questions", "trust")
_SELF_CONTAINED_WORDS, _LATER_TURN_TRUST = 4, 0.4


@dataclass(frozen=True, eq=False)
class ReplyIndex:
    texts: list[str]
    asked: list[str]
    """For a reply that was a whole dialogue with its question, that question. Else empty."""
    replies: Floats
    questions: Floats
    """The meaning of the turn that each reply answered."""
    trust: Floats
    """How far that turn alone decided the reply: 1 for a dialogue's opening, 0 for a later "Yes."."""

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
        return cls(texts, asked, np.vstack(replies), np.vstack(questions), np.array(trust, np.float32))

    def first(self, count: int) -> ReplyIndex:
        return ReplyIndex(**{field.name: getattr(self, field.name)[:count] for field in fields(self)})

    @cached_property
    def faq(self) -> tuple[list[int], Floats]:
        """The rows that have a stored question, and those questions' meanings."""
        rows = [row for row, question in enumerate(self.asked) if question]
        return rows, self.questions[rows]

    def search(self, history: Floats, question: Floats, bonus: float, count: int) -> Task[dict[str, float]]:
        """The best replies, best first, each with how nearly (0 to 1) it answered the same."""
        ((fit, cosines),) = yield from ask(self._products, [(history, question)])
        sameness = np.square(((cosines - SAME_FROM) / (1 - SAME_FROM)).clip(0, 1)) * self.trust
        found: dict[str, float] = {}
        for row in largest((fit + bonus * sameness)[None], count)[0].tolist():
            found.setdefault(self.texts[row], sameness.item(row))
        return found

    def _products(self, queries: Sequence[tuple[Floats, Floats]]) -> list[tuple[Floats, Floats]]:
        histories, questions = map(np.stack, zip(*queries, strict=True))
        return list(zip(product(histories, self.replies), product(questions, self.questions), strict=True))

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        save_file({name: getattr(self, name).astype(np.float16) for name in _VECTORS}, folder / "vectors.safetensors")
        write_json(folder / "texts.json", self.texts)
        write_json(folder / "questions.json", self.asked)

    @classmethod
    def load(cls, folder: Path) -> ReplyIndex:
        vectors = load_file(folder / "vectors.safetensors")
        texts, asked = (read_json(folder / name) for name in ("texts.json", "questions.json"))
        return cls(texts, asked, *(vectors[name].astype(np.float32) for name in _VECTORS))

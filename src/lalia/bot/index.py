"""The stored replies, found by how well they fit a history and by what they once answered."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from lalia.batching import chunks
from lalia.files import read_json, write_json
from lalia.models.towers import Towers, TurnTable
from lalia.text.normalise import words

SAME_FROM = 0.7
"""The cosine from which two turns begin to count as the same question."""
_VECTORS = ("replies", "questions", "trust")
_SELF_CONTAINED_WORDS, _LATER_TURN_TRUST = 4, 0.4


@dataclass(frozen=True)
class ReplyIndex:
    texts: list[str]
    asked: list[str]
    """For a reply that was a whole dialogue with its question, that question. Else empty."""
    replies: Tensor
    questions: Tensor
    """The meaning of the turn that each reply answered."""
    trust: Tensor
    """How far that turn alone decided the reply: 1 for a dialogue's opening, 0 for a later "Yes."."""

    @classmethod
    @torch.no_grad()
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
        return cls(texts, asked, torch.cat(replies), torch.cat(questions), torch.tensor(trust))

    def first(self, count: int) -> ReplyIndex:
        return ReplyIndex(**{field.name: getattr(self, field.name)[:count] for field in fields(self)})

    @cached_property
    def faq(self) -> tuple[list[int], Tensor]:
        """The rows that have a stored question, and those questions' meanings."""
        rows = [row for row, question in enumerate(self.asked) if question]
        return rows, self.questions[rows]

    def search(self, histories: Tensor, questions: Tensor, bonus: float, count: int) -> list[dict[str, float]]:
        """For each history the best replies, best first, each with how nearly (0 to 1) it answered the same."""
        sameness = ((questions @ self.questions.T - SAME_FROM) / (1 - SAME_FROM)).clamp(0, 1).square() * self.trust
        rows = (histories @ self.replies.T + bonus * sameness).topk(min(count, len(self.texts))).indices
        results: list[dict[str, float]] = [{} for _ in rows]
        for found, own, same in zip(results, rows.tolist(), sameness.gather(1, rows).tolist(), strict=True):
            for row, value in zip(own, same, strict=True):
                found.setdefault(self.texts[row], value)
        return results

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        save_file({name: getattr(self, name).half() for name in _VECTORS}, folder / "vectors.safetensors")
        write_json(folder / "texts.json", self.texts)
        write_json(folder / "questions.json", self.asked)

    @classmethod
    def load(cls, folder: Path) -> ReplyIndex:
        vectors = load_file(folder / "vectors.safetensors")
        texts, asked = (read_json(folder / name) for name in ("texts.json", "questions.json"))
        return cls(texts, asked, *(vectors[name].float() for name in _VECTORS))

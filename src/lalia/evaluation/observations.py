"""What is seen when a bot is tested, from which every metric is worked out. Nothing here imports torch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from lalia.text.language import Language
from lalia.text.restoring import Restorer, Spelling

Kind = Literal["likelihoods", "answers", "places", "bertscores", "embeddings", "styles", "unsaid"]


@dataclass(frozen=True)
class Likelihood:
    """True replies of one dialogue, under the generator."""

    group: int
    nats: float
    tokens: int
    characters: int
    lost: int = 0
    """Characters that the tokenizer cannot give back."""
    replies: int = 1


@dataclass(frozen=True)
class Answer:
    group: int
    text: str
    references: tuple[str, ...]
    right_language: bool
    transliterated: bool = False
    """In the right language, but in other letters."""


@dataclass(frozen=True)
class Place:
    """Where the true replies came among their candidates, from 1, the best first."""

    group: int
    places: tuple[int, ...]

    @classmethod
    def of(cls, group: int, scores: Sequence[float], answers: Collection[int]) -> Place:
        """Ties count against a true reply, as does a score that is not a number."""
        wrong = [score for i, score in enumerate(scores) if i not in answers]
        ahead = sorted(sum(not score < scores[answer] for score in wrong) for answer in answers)
        return cls(group, tuple(count + i for i, count in enumerate(ahead, 1)))


@dataclass(frozen=True)
class Similarity:
    """Measures of how near a reply is to its references, or to a style."""

    group: int
    values: tuple[float, ...]


@dataclass
class Observations:
    """`group` is the dialogue that an observation came from: the unit that is resampled."""

    likelihoods: list[Likelihood] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    bertscores: list[Similarity] = field(default_factory=list)
    embeddings: list[Similarity] = field(default_factory=list)
    styles: list[Similarity] = field(default_factory=list)
    unsaid: list[Answer] = field(default_factory=list)
    """Answers to the dialogues' questions."""
    methods: dict[Kind, str] = field(default_factory=dict)
    """How each kind was made, for the signatures."""

    def without(self, groups: Collection[int]) -> Observations:
        lists = {k: [s for s in own if s.group not in groups] for k, own in vars(self).items() if k != "methods"}
        return Observations(**lists, methods=self.methods)

    def count(self, kind: Kind) -> int:
        """How many replies there are of a kind."""
        return sum(seen.replies for seen in self.likelihoods) if kind == "likelihoods" else len(getattr(self, kind))


def answers(
    language: Language | None, groups: Sequence[int], texts: Sequence[str], references: Sequence[tuple[str, ...]]
) -> list[Answer]:
    """The references show how the language is spelled, by which a transliterated reply is recognised.

    With no `language`, nothing is checked.
    """
    restorer = cache(lambda: Restorer(Spelling.fit([text for own in references for text in own])))
    found = []
    for group, text, own in zip(groups, texts, references, strict=True):
        right = language is None or language.matches(text)
        transliterated = language is not None and not right and language.matches(restorer().restore(text))
        found.append(Answer(group, text, own, right, transliterated))
    return found

"""How a bot replies. Nothing here imports torch."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from lalia.errors import LaliaError

MODES = ("auto", "generate", "retrieve")
_SHORT_REPLY_TOKENS = 16


@dataclass(frozen=True)
class Decoding:
    temperature: float = 0.7
    """0 is greedy."""
    top_p: float = 0.9
    beams: int = 1
    """More than one searches for the likeliest reply, and does not sample."""
    samples: int = 8
    """How many replies to draw for the scorer to choose from."""
    repetition_penalty: float = 1.1
    """Divides the odds of a token that the reply already has."""
    no_repeat_words: int = 3
    """No run of about this many words stands twice in a reply. 0 allows it."""
    max_tokens: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        rules = {
            "temperature": (0 <= self.temperature <= 100, "from 0 to 100"),
            "top_p": (0 < self.top_p <= 1, "above 0 and at most 1"),
            "beams": (1 <= self.beams <= 64, "from 1 to 64"),
            "samples": (1 <= self.samples <= 64, "from 1 to 64"),
            "repetition_penalty": (1 <= self.repetition_penalty < math.inf, "at least 1"),
            "no_repeat_words": (self.no_repeat_words >= 0, "at least 0"),
            "max_tokens": (self.max_tokens is None or self.max_tokens >= 1, "at least 1"),
        }
        for name, (kept, rule) in rules.items():
            if not kept:
                raise LaliaError(f"{name} is {getattr(self, name)}. It must be {rule}.")

    @property
    def draws(self) -> int:
        """How many replies one history gets."""
        return self.samples if self.temperature > 0 and self.beams == 1 else 1


@dataclass(frozen=True)
class Weights:
    """How much each of the scorer's signals counts. `build` fits them, starting from these."""

    towers: float = 0.8
    spelling: float = 1.0
    likelihood_gain: float = 0.25
    length: float = -0.1


@dataclass(frozen=True)
class Policy:
    """What a bot adds to the scorer's score when it chooses its reply."""

    generates: bool = True
    """False if validation found the generator too weak for `auto` mode, which then only retrieves."""
    retrieves: bool = True
    """False for a published system that only generates."""
    generated: float = 0.0
    """For a generated reply over a retrieved one. `build` sets it on the validation data."""
    likelihood: float = 0.1
    """For each nat of the reply's log likelihood. The score alone prefers long replies with far-fetched details."""
    doubt: float = 0.1
    """More for each nat of a generated reply: an unlikely stored one is at least well formed."""
    same_question: float = 10.0
    """For a stored reply to the very thing that was just said."""
    questions_only: bool = False
    """The data was single questions with their answers, so a message is answered without those before it."""
    known_question: float = 0.6
    """From this nearness (0 to 1) to a stored question, its answer is given word for word."""
    style: float = 4.0
    """For each unit of the log odds that a reply is in the style that was asked for."""
    caution: float = 0.0
    """In log odds, how much surer than usual a document's answer must be."""
    rewrites: bool = False
    """Whether the generator may reword a document's answer. `build` sets it on the validation data."""

    @classmethod
    def for_replies_of(cls, tokens: float) -> Policy:
        """Where replies are long, each nat counts for less, or the shortest would always win."""
        scale = min(_SHORT_REPLY_TOKENS / tokens, 1.0)
        return cls(likelihood=scale * cls.likelihood, doubt=scale * cls.doubt)


@dataclass(frozen=True)
class Knowledge:
    """How a zero-resource ranker uses a dialogue's documents."""

    strategy: Literal["sep", "cat"] = "sep"
    top: Annotated[int, Field(ge=0, le=100)] | None = None
    history: bool = True

    @property
    def count(self) -> int:
        """How many entries are selected."""
        return {"sep": 14, "cat": 2}[self.strategy] if self.top is None else self.top

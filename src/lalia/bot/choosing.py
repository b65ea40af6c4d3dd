"""Choosing one reply from the retrieved and the generated."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lalia.bot.settings import Policy
from lalia.data.privacy import PLACEHOLDERS
from lalia.dialogue import Dialogue
from lalia.text.normalise import key, overlap

ECHO_OVERLAP = 0.7
_REMEMBERED_TURNS = 40
_ECHO_WORDS = 2
_CLOSE, _HOPELESS = 2.0, 3.0
"""In points of a reply's worth."""


@dataclass(frozen=True)
class Candidate:
    text: str
    generated: bool
    sound: bool = True
    """Whole, in the bot's language, not said before, and with no gap. Any other is a last resort."""
    sameness: float = 0.0
    score: float = 0.0
    likelihood: float = 0.0
    ended: bool = True
    """False if it was cut off while it was written."""
    sources: tuple[Mapping[str, str], ...] = ()

    def worth(self, policy: Policy) -> tuple[bool, float]:
        if self.generated:
            return self.sound, self.score + (policy.likelihood + policy.doubt) * self.likelihood + policy.generated
        known = self.sameness
        return self.sound, self.score + (1 - known) * policy.likelihood * self.likelihood + known * policy.same_question


def choose(candidates: Sequence[Candidate], policy: Policy) -> Candidate:
    return max(candidates, key=lambda candidate: candidate.worth(policy))


def finalists(candidates: Sequence[Candidate], policy: Policy) -> list[Candidate]:
    """By their guessed scores, the best two of each kind, and any that are close behind the best."""
    kept = []
    for generated in (False, True):
        kind = [own for own in candidates if own.generated == generated]
        ranked = sorted([own for own in kind if own.sound] or kind, key=lambda own: own.worth(policy), reverse=True)
        kept += ranked[:2] + [own for own in ranked[2:] if own.worth(policy)[1] >= ranked[0].worth(policy)[1] - _CLOSE]
    return kept


def hopeless_nats(policy: Policy) -> float:
    """How much less likely than a finished, sound reply an unfinished one must be, to be given up."""
    weight = policy.likelihood + policy.doubt
    return _HOPELESS / weight if weight > 0 else math.inf


def is_whole(text: str) -> bool:
    """Whether it has no gap where something private was taken out."""
    return not any(placeholder in text for placeholder in PLACEHOLDERS)


class Said:
    """What either side has said so far."""

    def __init__(self, dialogue: Dialogue) -> None:
        self._keys = [key(turn) for turn in dialogue.turns[-_REMEMBERED_TURNS:]]

    def allows(self, text: str) -> bool:
        return text not in self and is_whole(text)

    def __contains__(self, text: str) -> bool:
        """Whether `text` is nearly a whole earlier turn, or a phrase with no word that the turn lacks."""
        own = key(text)
        words = set(own.split())
        phrase = len(words) >= _ECHO_WORDS
        return any(overlap(own, said) >= ECHO_OVERLAP or (phrase and words <= set(said.split())) for said in self._keys)

"""Choosing one reply from the retrieved and the generated."""

from collections.abc import Sequence
from dataclasses import dataclass

from lalia.bot.settings import Policy
from lalia.dialogue import Dialogue
from lalia.text.normalise import key, overlap

ECHO_OVERLAP = 0.7
_REMEMBERED_TURNS = 40
_ECHO_WORDS = 4


@dataclass(frozen=True)
class Candidate:
    text: str
    generated: bool
    sound: bool = True
    """Whole, in the bot's language, and not said before. Any other is a last resort."""
    sameness: float = 0.0
    score: float = 0.0
    likelihood: float = 0.0

    def worth(self, policy: Policy) -> tuple[bool, float]:
        extra = policy.generated if self.generated else policy.same_question * self.sameness
        return self.sound, self.score + policy.likelihood * self.likelihood + extra


def choose(candidates: Sequence[Candidate], policy: Policy) -> Candidate:
    return max(candidates, key=lambda candidate: candidate.worth(policy))


class Said:
    """What either side has said so far."""

    def __init__(self, dialogue: Dialogue) -> None:
        self._keys = [key(turn) for turn in dialogue.turns[-_REMEMBERED_TURNS:]]

    def __contains__(self, text: str) -> bool:
        """Whether `text` is nearly a whole earlier turn, or a long part of one."""
        own = key(text)
        long = own.count(" ") + 1 >= _ECHO_WORDS
        return any(overlap(own, said) >= ECHO_OVERLAP or (long and own in said) for said in self._keys)

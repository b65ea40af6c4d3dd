"""Few-shot examples, chosen anew for each context."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lalia.data.copies import signature
from lalia.dialogue import Dialogue, Message, exchanges
from lalia.text.lexicon import Lexicon, Shelf


@dataclass(frozen=True)
class Shots:
    count: int
    examples: list[tuple[str, str, str]]
    """A turn, its reply, and the signature of their dialogue."""

    @classmethod
    def of(cls, dialogues: Sequence[Dialogue], count: int) -> Shots:
        signatures = [signature(dialogue) for dialogue in dialogues]
        return cls(count, [(e.history.turns[-1], e.reply, signatures[e.group]) for e in exchanges(dialogues)])

    def choose(self, dialogue: Dialogue, index: int) -> list[Dialogue]:
        """The exchanges that open most like the turn before message `index`, the nearest first.

        In training, a dialogue would find its own replies, so those are passed over.
        """
        turns = dialogue.before(index).turns
        if not turns or not self.examples:
            return []
        others = np.flatnonzero(self._signatures != (signature(dialogue) if index < len(dialogue.messages) else ""))
        nearest = others[np.argsort(-self._shelf.similarities(turns[-1])[others], kind="stable")[: self.count]]
        chosen = (self.examples[row] for row in nearest.tolist())
        return [Dialogue((Message(turn), Message(reply, "assistant"))) for turn, reply, _ in chosen]

    @cached_property
    def _signatures(self) -> np.ndarray:
        return np.array([own for _, _, own in self.examples])

    @cached_property
    def _shelf(self) -> Shelf:
        turns = [turn for turn, _, _ in self.examples]
        return Shelf(Lexicon.fit(turns), turns)

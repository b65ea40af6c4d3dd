"""Training on the dialogues of a mapped file, each of which is read, checked and tokenised only for its batch."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from lalia.batching import chunks
from lalia.data.mapped import Mapped
from lalia.data.seen import Seen
from lalia.dialogue import Dialogue
from lalia.models.template import Window
from lalia.models.writer import Writer
from lalia.objectives.next_token import NextToken
from lalia.text.garbling import mended
from lalia.text.language import foreign_language

_MEASURED_LINES = 300


@dataclass
class Streamed(NextToken):
    """Its examples are the numbers of its lines."""

    lines: Mapped
    valid: Seen
    language: str | None
    """If given, dialogues in any other are left out."""
    spare: Window
    """Stands in for a batch of which nothing is left."""
    tokens_a_byte: float = 1.0
    faults: list[str] = field(default_factory=list)

    def cut_to(self, tokens: float, model: Writer) -> range:
        """Keep the first lines, with about so many tokens, and give their numbers."""
        first = range(min(_MEASURED_LINES, len(self.lines)))
        measured = sum(map(len, NextToken.examples(model, self.lines.read(first, []))))
        self.tokens_a_byte = max(measured, 1) / int(self.lines.sizes[: len(first)].sum())
        self.lines = self.lines.part(
            slice(int(self.lines.sizes.cumsum().searchsorted(tokens / self.tokens_a_byte)) + 1)
        )
        return range(len(self.lines))

    def dialogues(self) -> Iterator[Dialogue]:
        for span in chunks(len(self.lines), 1_000):
            yield from self._mended(range(len(self.lines))[span], [])

    def length(self, example: int) -> int:  # type: ignore[override]
        return int(self.lines.sizes[example] * self.tokens_a_byte) + 1

    def batch(self, model: Writer, examples: Sequence[int], rng: random.Random) -> tuple[Sequence[Window], int]:  # type: ignore[override]
        found = self._mended(examples, self.faults)
        found = [own for own in found if not (self.language and foreign_language(own.replies, self.language))]
        unseen = [own for own, seen in zip(found, self.valid.has(found), strict=True) if not seen] if found else []
        return super().batch(model, NextToken.examples(model, unseen, openings=True) or [self.spare], rng)

    def _mended(self, rows: Sequence[int], faults: list[str]) -> list[Dialogue]:
        found = (own.answered() for own in self.lines.read(rows, faults))
        return [own.reworded(mended(message.content) for message in own.messages) for own in found if own.replies]

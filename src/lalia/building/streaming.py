"""The dialogues of a mapped file that are not held in memory. They are read and checked a part at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from lalia.batching import Parts
from lalia.data.mapped import Losses, Mapped
from lalia.data.mending import mended_dialogue
from lalia.data.seen import Seen
from lalia.dialogue import Dialogue
from lalia.text.language import foreign_language

PART_LINES = 2_000
_MEASURED_LINES = 300


@dataclass(frozen=True)
class Stream:
    lines: Mapped
    held: Sequence[Dialogue]
    """The others, as they were read."""
    valid: Sequence[Dialogue]
    """Their copies are left out."""
    language: str | None
    """If given, dialogues in any other are left out."""
    _last: dict[int, list[Dialogue]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.lines)

    def first(self, count: int) -> Stream:
        return replace(self, lines=self.lines.part(slice(count)))

    def cut_to(self, size: float, size_of: Callable[[Sequence[Dialogue]], int]) -> Stream:
        """The first lines, of about this size together."""
        rows = range(min(_MEASURED_LINES, len(self)))
        a_byte = max(size_of(self._read(rows, Losses())), 1) / int(self.lines.sizes[: len(rows)].sum())
        return self.first(int(self.lines.sizes.cumsum().searchsorted(size / a_byte)) + 1)

    def parts[Example](self, make: Callable[[Sequence[Dialogue]], Sequence[Example]]) -> Parts[Example]:
        """`make` gets dialogues that still have their candidates."""
        return Parts(self._count, lambda number: make(self._usable(number)), f"{self.lines.fingerprint}/{len(self)}")

    def dialogues(self) -> Iterator[Dialogue]:
        """At their end, a note tells what could not be read."""
        losses = Losses()
        for number in range(self._count):
            yield from map(Dialogue.answered, self._read(self._rows(number), losses))
        losses.announce()

    @property
    def _count(self) -> int:
        return math.ceil(len(self) / PART_LINES)

    @cached_property
    def _seen(self) -> Seen:
        return Seen.of(self.valid)

    def _rows(self, number: int) -> range:
        return range(number * len(self) // self._count, (number + 1) * len(self) // self._count)

    def _read(self, rows: range, losses: Losses) -> list[Dialogue]:
        return [mended_dialogue(own) for own in self.lines.read(rows, losses) if own.answered().has_exchange]

    def _usable(self, number: int) -> list[Dialogue]:
        """The last part is kept, as a stage's tasks often ask for the same."""
        if number not in self._last:
            found = self._read(self._rows(number), Losses())
            whole = [own.answered() for own in found]
            self._last.clear()
            self._last[number] = [
                own
                for own, full, seen in zip(found, whole, self._seen.has(whole) if whole else [], strict=True)
                if not (seen or (self.language and foreign_language(full.replies, self.language)))
            ]
        return self._last[number]

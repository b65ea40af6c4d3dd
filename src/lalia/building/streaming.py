"""The dialogues of a mapped file that are not held in memory. They are read and checked a part at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from lalia.batching import Parts
from lalia.data import Data
from lalia.data.mapped import Losses, Mapped
from lalia.data.mending import mended_dialogue
from lalia.data.seen import Seen
from lalia.dialogue import Dialogue
from lalia.text.language import foreign_language

PART_LINES = 2_000
_MEASURED_LINES = 300

type Make[Example] = Callable[[Sequence[Dialogue]], Sequence[Example]]


@dataclass(frozen=True)
class Stream:
    lines: Mapped
    held: Sequence[Dialogue]
    """The others, as they were read."""
    valid: Sequence[Dialogue] = ()
    """Their copies are left out."""
    language: str | None = None
    """If given, dialogues in any other are left out."""
    _last: dict[range, list[Dialogue]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def name(self) -> str:
        """Differs for other data."""
        return f"{self.lines.fingerprint}/{len(self)}"

    def first(self, count: int | None) -> Stream:
        return replace(self, lines=self.lines.part(slice(count)))

    def cut_to(self, size: float, size_of: Callable[[Sequence[Dialogue]], int]) -> Stream:
        """The first lines, of about this size together."""
        rows = range(min(_MEASURED_LINES, len(self)))
        a_byte = max(size_of(self._read(rows, Losses())), 1) / int(self.lines.sizes[: len(rows)].sum())
        return self.first(int(self.lines.sizes.cumsum().searchsorted(size / a_byte)) + 1)

    def parts[Example](self, make: Make[Example]) -> Parts[Example]:
        """`make` gets dialogues that still have their candidates."""
        return mixed([(self, make)])

    def dialogues(self) -> Iterator[Dialogue]:
        """At their end, a note tells what could not be read."""
        losses, count = Losses(), math.ceil(len(self) / PART_LINES)
        for number in range(count):
            yield from map(Dialogue.answered, self._read(self._rows(number, count), losses))
        losses.announce()

    def part(self, number: int, count: int) -> list[Dialogue]:
        """One of `count` equal parts. The last is kept, as a stage's tasks often ask for the same."""
        if (rows := self._rows(number, count)) not in self._last:
            found = self._read(rows, Losses())
            whole = [own.answered() for own in found]
            copies = self._seen.has(whole) if whole and self.valid else [False] * len(whole)
            self._last.clear()
            self._last[rows] = [
                own
                for own, full, seen in zip(found, whole, copies, strict=True)
                if not (seen or (self.language and foreign_language(full.replies, self.language)))
            ]
        return self._last[rows]

    @cached_property
    def _seen(self) -> Seen:
        return Seen.of(self.valid)

    def _rows(self, number: int, count: int) -> range:
        return range(number * len(self) // count, (number + 1) * len(self) // count)

    def _read(self, rows: range, losses: Losses) -> list[Dialogue]:
        return [mended_dialogue(own) for own in self.lines.read(rows, losses) if own.answered().has_exchange]


def sampled(data: Data, count: int, seed: int = 0, twins: bool = False) -> tuple[Data, Stream | None]:
    """Of a mapped file, `count` random dialogues and the others. Any other data comes back as it is."""
    if (lines := Mapped.of(data)) is None:
        return data, None
    held, rest = lines.sample(count, seed, twins)
    return held, Stream(rest, held)


def everything(held: Sequence[Dialogue], rest: Stream | None) -> Iterator[Dialogue]:
    return chain(held, rest.dialogues() if rest else ())


def mixed[Example](streams: Sequence[tuple[Stream, Make[Example]]], held: Sequence[Example] = ()) -> Parts[Example]:
    """Each part has an equal share of every stream, and of the examples that are `held`."""
    count = math.ceil(sum(len(own) for own, _ in streams) / PART_LINES)

    def part(number: int) -> list[Example]:
        return [*held[number::count], *(one for own, make in streams for one in make(own.part(number, count)))]

    return Parts(count, part, " ".join(own.name for own, _ in streams))

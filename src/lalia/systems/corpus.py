"""The data of a recipe or a study, read once and free of leaks into validation. Nothing here imports torch."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from lalia.building.borrowed import Borrowed
from lalia.building.job import Job, Settings, with_replies
from lalia.building.streaming import Stream, sampled
from lalia.data import SAMPLE, datasets, read
from lalia.data.copies import fingerprint
from lalia.data.splitting import hold_out, without_leaks
from lalia.dialogue import Dialogue
from lalia.errors import LaliaError, require_choice
from lalia.systems.approaches import Count, Training
from lalia.systems.config import Section
from lalia.text.language import Language

_BUNDLED = "lalia:"

K = Annotated[int, Field(ge=0)] | Literal["all"]
Listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
Paths = Annotated[tuple[str, ...], Listed]


class Most(Section):
    """How many dialogues, or passages of text, to use at most."""

    valid: Count | None = None
    test: Count | None = None
    source: Count | None = None
    source_test: Count = 300
    text: Count | None = None
    turns: int | None = Field(default=None, ge=2)
    """Of each dialogue, from its start."""


class Sources(Section):
    train: Paths
    valid: Paths = ()
    test: Paths = ()
    source: Paths = ()
    source_test: Paths = ()
    text: Paths = ()
    lang: str | None = None
    most: Most = Most()

    def require(self, training: Training, what: str) -> None:
        for name, needed in (("source", training.source != "none"), ("text", training.text)):
            if needed and not getattr(self, name):
                raise LaliaError(f"{what} needs data.{name}. Add it, or choose another approach.")


@dataclass(frozen=True)
class Corpus:
    language: Language
    train: list[Dialogue]
    valid: list[Dialogue]
    test: list[Dialogue]
    source: list[Dialogue]
    source_valid: list[Dialogue]
    source_test: list[Dialogue]
    text: list[Dialogue]
    rest: Stream | None = None
    source_rest: Stream | None = None
    """What is not held of a mapped `train`, and of a mapped `source`."""
    turns: int | None = None

    @classmethod
    def read(cls, sources: Sources, folder: Path) -> Corpus:
        """Paths start from `folder`. Splits and limits do not depend on a run's seed."""

        def paths(names: Sequence[str]) -> list[str]:
            return [path_from(name, folder) for name in names]

        most = sources.most
        job = Job.of_any_size(paths(sources.train), paths(sources.valid) or None, Settings(sources.lang))
        test = _some(read(paths(sources.test)), most.test)
        held, source_rest = sampled(paths(sources.source), job.settings.held)
        borrowed = Borrowed.read(held, paths(sources.text), job.language, job.train, job.valid, test)
        source, source_valid, source_test = borrowed.source, borrowed.source_valid, borrowed.source_valid
        if source and sources.source_test:
            given = with_replies(read(paths(sources.source_test)))
            source_test = without_leaks(given, source[: most.source] + job.train)
        elif source:
            source, source_test = hold_out(source, 0)
        if source_rest:
            wanted = most.source and max(most.source - len(source), 0)
            source_rest = replace(source_rest, valid=[*job.valid, *source_valid, *source_test]).first(wanted)
        cut = partial(_openings, turns=most.turns)
        return cls(
            job.language,
            cut(job.train),
            cut(_some(job.valid, most.valid)),
            cut(test),
            cut(source[: most.source]),
            cut(source_valid[: most.valid]),
            cut(_some(source_test, most.source_test)),
            borrowed.text[: most.text],
            job.rest,
            source_rest or None,
            most.turns,
        )

    @property
    def size(self) -> int:
        """How many training dialogues there are."""
        return len(self.train) + len(self.rest or ())

    def as_held(self, part: Sequence[Dialogue]) -> list[Dialogue]:
        """Streamed dialogues, in the form of those that are held."""
        return _openings([dialogue.answered() for dialogue in part], self.turns)

    def more(self, k: K) -> Stream | None:
        """What a sample takes beyond the dialogues that are held."""
        return self.rest if k == "all" or not self.rest else self.rest.first(max(k - len(self.train), 0))

    def sample(self, k: K, seed: int) -> list[Dialogue]:
        """For one seed, a smaller sample is the start of a larger."""
        if k != "all" and k > self.size:
            raise LaliaError(f'k is {k:,}, but there are {self.size:,} training dialogues. Lower it, or say "all".')
        return random.Random(seed).sample(self.train, len(self.train))[: None if k == "all" else k]

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        parts = {name: own for name, own in vars(self).items() if isinstance(own, list)}
        rest = {"rest": self.rest.lines.fingerprint} if self.rest else {}
        rest |= {"source_rest": self.source_rest.name} if self.source_rest else {}
        return {"language": self.language.code} | rest | {name: fingerprint(own) for name, own in parts.items()}


def path_from(name: str, folder: Path) -> str:
    if name.startswith(_BUNDLED):
        samples = {own.name.partition(".")[0]: own for own in SAMPLE.parent.iterdir()} | {"sample": SAMPLE}
        require_choice("sample", name.removeprefix(_BUNDLED), sorted(samples))
        return str(samples[name.removeprefix(_BUNDLED)])
    return name if name.startswith(datasets.PREFIX) else str(folder / Path(name).expanduser())


def _openings(dialogues: list[Dialogue], turns: int | None) -> list[Dialogue]:
    if turns is None:
        return dialogues
    return [own.before(turns + len(own.messages) - len(own.turns)) for own in dialogues]


def _some(dialogues: list[Dialogue], count: int | None) -> list[Dialogue]:
    return dialogues if count is None or count >= len(dialogues) else random.Random(0).sample(dialogues, count)

"""What the published systems' recipes share: their common settings, their data and the making of their stages."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from torch import nn

from lalia import hardware
from lalia.batching import Parts
from lalia.building.generation import Trained
from lalia.building.job import Job, Settings
from lalia.building.streaming import Make, Stream, sampled
from lalia.data import read
from lalia.data.copies import fingerprint
from lalia.dialogue import Dialogue
from lalia.models.hub import Checkpoint, fetch
from lalia.objectives.objective import Objective
from lalia.systems.approaches import Count, Positive
from lalia.systems.config import Section, digest
from lalia.systems.corpus import Paths, path_from
from lalia.systems.recipe import decoding_of, located
from lalia.training import History, Stage, Task, train

_CPU_TOKENS, _GPU_TOKENS = 4_096, 65_536
_REPLY_TOKENS = 16, 256


class Data(Section):
    train: Paths
    valid: Paths = ()
    lang: str | None = None


class Fitting(Section):
    rate: Positive = 3e-4
    epochs: Positive = 10
    batch: Count = 32
    clip: Positive = 5
    validations: Count | None = None
    patience: Count = 2

    def task(
        self, objective: Objective[Any, Any, Any], examples: Sequence[Any], valid: Sequence[Any] = (), **more: Any
    ) -> Task:
        at_once = _CPU_TOKENS if hardware.device().type == "cpu" else _GPU_TOKENS
        usual: dict[str, Any] = {"batch_size": at_once, "batch_examples": self.batch}
        return Task(objective, examples, valid, **usual | more)

    def stage(self, name: str, tasks: Sequence[Task], **more: Any) -> Stage:
        epochs = more.setdefault("epochs", self.epochs)
        validations = self.validations or min(math.ceil(epochs or 4), 10)
        usual: dict[str, Any] = {"rate": self.rate, "clip": self.clip, "patience": self.patience}
        return Stage(name, tasks, validations=validations, **usual | more)


class File(Section):
    system: str
    seed: int = 0
    encoder: str | None = None
    retrieve: bool = False
    decoding: dict[str, Any] = Field(default_factory=dict)
    data: Data


class Published[Own: File](ABC):
    """Making one reads and checks all of its data, so that no mistake waits for the training."""

    file_class: ClassVar[type[File]]
    beams: ClassVar[int] = 1
    twins: ClassVar[bool] = False
    """Whether it needs the translations of a dialogue together."""

    def __init__(self, file: Own, path: str, folder: Path) -> None:
        self.file, self.path, self._folder = file, path, folder
        self.histories: list[History] = []
        self.checkpoint: Callable[[str], Path | None] = lambda stage: None
        data, encoder = file.data, file.encoder and located(file.encoder, folder)
        self._rests: list[Stream] = []
        job = Job.of_any_size(
            self.paths(data.train), self.paths(data.valid) or None, Settings(data.lang, None, encoder), self.twins
        )
        decoding = decoding_of({"beams": self.beams} | file.decoding, path)
        self.job = replace(job, decoding=decoding, retrieves=file.retrieve)
        more = [fingerprint(part) for part in self.read()] + [rest.name for rest in self._rests]
        recipe = file.model_dump(mode="json") | {"data": digest(more)}
        self.job = replace(self.job, recipe=recipe)

    def read(self) -> Sequence[Sequence[Dialogue]]:
        """Read any more data that it needs, and return it, to be known by."""
        return ()

    @abstractmethod
    def train(self) -> Trained: ...

    def more[Example](self, make: Make[Example]) -> Parts[Example] | None:
        """Examples from the training dialogues that are not held."""
        return examples_of(self.job.rest, make)

    def other(self, names: Sequence[str]) -> tuple[list[Dialogue], Stream | None]:
        """The dialogues of more files, and those that are not held of a mapped one."""
        held, rest = sampled(self.paths(names), self.job.settings.held)
        self._rests += [rest] if rest else []
        return read(held), rest

    def paths(self, names: Sequence[str]) -> list[str]:
        return [path_from(name, self._folder) for name in names]

    def base(self, name: str) -> Checkpoint:
        return fetch(located(name, self._folder))

    def run(self, model: nn.Module, stages: Sequence[Stage], name: str = "system") -> None:
        self.histories += train(model, stages, self.file.seed, self.checkpoint(name))


def examples_of[Example](rest: Stream | None, make: Make[Example]) -> Parts[Example] | None:
    return rest.parts(lambda part: make([own.answered() for own in part])) if rest else None


def reply_room(lengths: Sequence[int]) -> int:
    """Somewhat more tokens than nearly all the training replies have."""
    return int(np.clip(1.25 * np.quantile(lengths, 0.99), *_REPLY_TOKENS))


def turns_of(*parts: Sequence[Dialogue]) -> list[str]:
    return [turn for part in parts for dialogue in part for turn in dialogue.turns]

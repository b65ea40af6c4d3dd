"""A study's folder: a file for each finished run, and the stages in between. Nothing here imports torch."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from lalia.errors import LaliaError
from lalia.evaluation.observations import Observations
from lalia.files import atomic, read_json, writing
from lalia.studying.plan import Run

FORMAT_VERSION = 1
SOURCE_BEFORE, SOURCE_AFTER = "source_before", "source_after"


@dataclass(frozen=True)
class Outcome:
    settings: dict[str, Any]
    revision: str | None
    parameters: int
    uncased: bool
    steps: int
    seconds: float
    """Of training, shared stages included."""
    views: dict[str, Observations]
    lalia_study_format: int = FORMAT_VERSION


_OUTCOME = TypeAdapter(Outcome)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.runs, self._stages = folder, folder / "runs", folder / "stages"
        if folder.exists() and not self.runs.is_dir() and (folder.is_file() or any(folder.iterdir())):
            raise LaliaError(f"{folder} holds something that is not a study. Give --out a new or empty folder.")

    def claimed(self) -> Path:
        with writing(self.folder):
            self.runs.mkdir(parents=True, exist_ok=True)
        return self.folder

    def has(self, run: Run) -> bool:
        return self._file(run).exists()

    def load(self, run: Run) -> Outcome:
        path = self._file(run)
        try:
            values = read_json(path)
            if values["lalia_study_format"] > FORMAT_VERSION:
                raise LaliaError(f"{path} was written by a newer Lalia. Upgrade to read it.")
            return _OUTCOME.validate_python(values)
        except ValueError, KeyError, TypeError, ValidationError:
            raise LaliaError(f"{path} is damaged. Copy it again, or delete it to repeat that run.") from None

    def save(self, run: Run, outcome: Outcome) -> None:
        with atomic(self._file(run)) as temporary:
            temporary.write_bytes(_OUTCOME.dump_json(outcome))
        for path in self._stages.glob(f"{run.identity}-*.safetensors"):
            path.unlink(missing_ok=True)

    def checkpoint(self, run: Run, stage: str) -> Path:
        """The name of a shared stage ends in its own hash."""
        with writing(self._stages):
            self.claimed()
            self._stages.mkdir(exist_ok=True)
        return self._stages / f"{stage if '-' in stage else f'{run.identity}-{stage}'}.safetensors"

    def _file(self, run: Run) -> Path:
        name = re.sub(
            r"[^\w=-]+", "_", f"{run.model[-40:]} {run.approach[-40:]} k={run.recipe.k} seed={run.recipe.seed}"
        )
        return self.runs / f"{name}.{run.identity}.json"

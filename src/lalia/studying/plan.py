"""STUDY.toml, and the runs that it asks for. Nothing here imports torch."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from lalia.bot.settings import Decoding
from lalia.data.cases import CANDIDATES, cases
from lalia.errors import LaliaError, require_choice
from lalia.evaluation import retyping
from lalia.evaluation.judge import Judge
from lalia.evaluation.metrics import chosen
from lalia.systems.approaches import APPROACHES, ZERO_SHOT, Training, published
from lalia.systems.config import Changes, Section, checked, digest, read_toml
from lalia.systems.corpus import Corpus, K, Listed, Sources
from lalia.systems.recipe import Recipe, decoding_of, located

MAX_RUNS = 10_000
METRICS = (
    *("bits_per_char", "perplexity", "bleu_precision_1", "bleu_precision_2", "bleu", "chrf"),
    *("distinct_1", "distinct_2", "bertscore_f1", "right_language"),
)

Names = Annotated[tuple[str, ...], Listed]


class Grid(Section):
    models: Names = ()
    approaches: Names = ()
    k: Annotated[tuple[K, ...], Listed] = ()
    seeds: Annotated[tuple[int, ...], Listed] = ()


class Testing(Section):
    metrics: Names = METRICS
    sample: int = Field(default=0, ge=0)
    candidates: int = Field(default=CANDIDATES, ge=2, le=1_000)
    inputs: Names = ()
    fold: bool = False
    bertscore_model: str | None = None
    bertscore_layer: int | None = None
    vectors: str | None = None


class StudyFile(Grid):
    models: Names = Field(min_length=1)
    approaches: Names = Field(min_length=1)
    k: Annotated[tuple[K, ...], Listed] = Field((32, 64, 128, 512, 1024), min_length=1)
    seeds: Annotated[tuple[int, ...], Listed] = Field((0, 1, 2), min_length=1)
    also: tuple[Grid, ...] = ()
    data: Sources
    evaluation: Testing = Testing()
    training: dict[str, Any] = Field(default_factory=dict)
    decoding: dict[str, Any] = Field(default_factory=dict)
    model: dict[str, dict[str, Any]] = Field(default_factory=dict)
    approach: dict[str, dict[str, Any]] = Field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    model: str
    approach: str
    recipe: Recipe
    identity: str
    """Of all that decides its result. It is the same on another machine."""

    def __str__(self) -> str:
        return f"{self.model}, {self.approach}, k = {self.recipe.k}, seed {self.recipe.seed}"


@dataclass(frozen=True)
class Plan:
    name: str
    runs: list[Run]
    corpus: Corpus
    testing: Testing
    judge: Judge
    decoding: Decoding

    @classmethod
    def read(cls, path: str, folder: Path, changes: Changes) -> Plan:
        file = checked(StudyFile, read_toml(path, changes), path)
        if not file.data.test:
            raise LaliaError(
                f"{path}: data.test is missing. Add the dialogues to test on; lalia data split makes them."
            )
        testing, decoding = file.evaluation, decoding_of(file.decoding, path)
        testing = testing.model_copy(update={"inputs": tuple(retyping.chosen(testing.inputs))})
        model, vectors = testing.bertscore_model, testing.vectors
        judge = Judge(
            chosen(testing.metrics),
            model and located(model, folder),
            testing.bertscore_layer,
            vectors and str(folder / vectors),
        )
        recipes = dict(_recipes(file, path))
        if not recipes:
            raise LaliaError(f"{path}: with k = 0, these approaches have nothing to learn from. Raise k.")
        corpus = Corpus.read(file.data, folder)
        if not cases(corpus.test):
            raise LaliaError(f"{path}: data.test has no reply to measure against. Give dialogues of two or more turns.")
        measured = [sorted(judge.needs), testing.model_dump(exclude={"metrics", "fold"}), asdict(decoding)]
        runs = []
        for (name, approach, *_), recipe in recipes.items():
            corpus.sample(recipe.k, 0)
            here = Recipe(located(recipe.base, folder), recipe.training, recipe.k, recipe.seed)
            runs.append(Run(name, approach, here, digest(recipe.settings, corpus.fingerprints, measured)))
        return cls(Path(path).stem, runs, corpus, testing, judge, decoding)

    def shard(self, number: int, count: int) -> list[Run]:
        """A share of about equal work. Runs with a stage in common stay together, so that few machines train it."""
        runs = sorted(
            self.runs, key=lambda run: (run.recipe.base, run.recipe.training.prompt, run.recipe.training.source)
        )
        costs = [self._cost(run.recipe) for run in runs]
        total, done, own = sum(costs), 0.0, set()
        for run, cost in zip(runs, costs, strict=True):
            if int((done + cost / 2) / total * count) == number - 1:
                own.add(run.identity)
            done += cost
        return [run for run in self.runs if run.identity in own]

    def _cost(self, recipe: Recipe) -> float:
        """In dialogues read."""
        training, corpus = recipe.training, self.corpus
        own = training.epochs * (corpus.size if recipe.k == "all" else recipe.k)
        source = len(corpus.source) + len(corpus.source_rest or ())
        mixed = (training.source == "mixed") * (training.source_epochs or training.epochs) * source
        return (own + mixed + len(corpus.test)) * (4 if training.prompt or training.shots else 1)


def parse_shard(text: str | None) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,5})\s*/\s*(\d{1,5})\s*", text or "1/1")
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise LaliaError(f"--shard is {text}. Give I/N with I from 1 to N: 1/3, 2/3 and 3/3 are all of a study.")
    return int(found[1]), int(found[2])


def _recipes(file: StudyFile, path: str) -> Iterator[tuple[tuple[str, str, K, int], Recipe]]:
    """Settings come from the published ones, then [training], the model's table and the approach's."""
    grids = [[getattr(grid, axis) or getattr(file, axis) for axis in Grid.model_fields] for grid in (file, *file.also)]
    if sum(len(m) * len(a) * len(k) * len(s) for m, a, k, s in grids) > MAX_RUNS:
        raise LaliaError(f"{path} asks for over {MAX_RUNS:,} runs. Split it into several studies.")
    for axis, (kind, tables) in enumerate((("model", file.model), ("approach", file.approach))):
        for name in tables:
            require_choice(f"[{kind}] table", name, list(dict.fromkeys(own for grid in grids for own in grid[axis])))
    for model, approach, k, seed in (cell for grid in grids for cell in product(*grid)):
        of_model, of_approach = dict(file.model.get(model, {})), dict(file.approach.get(approach, {}))
        base, like = str(of_model.pop("base", model)), str(of_approach.pop("like", approach)).lower()
        if approach in file.approach and like not in APPROACHES:
            raise LaliaError(f'{path}: [approach.{approach}] needs like = "NAME", one of: {", ".join(APPROACHES)}.')
        values = published(base, like) | file.training | of_model | of_approach
        training = checked(Training, values, f"{path}, {model}, {approach}")
        file.data.require(training, f"{path}: {approach}")
        k = 0 if like == ZERO_SHOT else k
        if k == 0 and training.source != "mixed":
            seed = 0  # Only shared stages are left, and they have one seed.
        if k != 0 or training.borrows:
            yield (model, approach, k, seed), Recipe(base, training, k, seed)

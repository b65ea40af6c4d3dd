"""RECIPE.toml: one run of the low-resource study, which `lalia train` makes into a bot. Nothing here imports torch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lalia.bot.settings import Decoding
from lalia.building.borrowed import Borrowed
from lalia.building.job import Job, Settings
from lalia.errors import LaliaError
from lalia.models.presets import PAIRED, resolve
from lalia.systems.approaches import ZERO_SHOT, Training, published
from lalia.systems.catalogue import LOW_RESOURCE
from lalia.systems.config import Section, checked, digest
from lalia.systems.corpus import Corpus, K, Sources

GREEDY = Decoding(temperature=0)


class RecipeFile(Section):
    system: str = LOW_RESOURCE
    model: str
    approach: str = "native"
    k: K = "all"
    seed: int = 0
    encoder: str | None = None
    retrieve: bool = False
    data: Sources
    training: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    decoding: dict[str, Any] = {}  # noqa: RUF012


@dataclass(frozen=True)
class Recipe:
    base: str
    training: Training
    k: K
    seed: int

    @property
    def settings(self) -> dict[str, Any]:
        unused = set() if self.training.reading else {"reading"}  # Stored runs are known by these settings.
        return {"model": self.base, "k": self.k, "seed": self.seed, **self.training.model_dump(exclude=unused)}


def read_recipe(values: Mapping[str, Any], path: str, folder: Path) -> tuple[Recipe, Corpus, Job]:
    file = checked(RecipeFile, values, path)
    approach = file.approach.lower()
    training = checked(Training, published(file.model, approach) | file.training, f"{path}, [training]")
    recipe = Recipe(located(file.model, folder), training, 0 if approach == ZERO_SHOT else file.k, file.seed)
    if recipe.k == 0 and not training.borrows:
        raise LaliaError(f"{path}: with k = 0, {approach} has nothing to learn from. Raise k, or choose zero-shot.")
    file.data.require(training, f"{path}: {approach}")
    decoding = decoding_of(file.decoding, path)
    corpus = Corpus.read(file.data, folder)
    source, text = corpus.source * (training.source != "none"), corpus.text * training.text
    job = Job(
        Settings(corpus.language.code, recipe.base, file.encoder and located(file.encoder, folder), seed=file.seed),
        corpus.sample(recipe.k, recipe.seed) or text or source,
        corpus.valid,
        held_out=False,
        language=corpus.language,
        borrowed=Borrowed(source, [], text),
        recipe={"approach": approach, **recipe.settings, "data": digest(corpus.fingerprints)},
        decoding=decoding,
        retrieves=file.retrieve,
        rest=corpus.more(recipe.k),
    )
    return recipe, corpus, job


def decoding_of(values: dict[str, Any], path: str) -> Decoding:
    class Table(Section):
        decoding: Decoding

    return checked(Table, {"decoding": asdict(GREEDY) | values}, path).decoding


def located(base: str, folder: Path) -> str:
    """A model's folder may be given from `folder`, as data is."""
    name, paired = resolve(base)
    return f"{PAIRED if paired else ''}{folder / name}" if (folder / name / "config.json").is_file() else base

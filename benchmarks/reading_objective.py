"""Whether a pretrained generator gains by also learning to read: distilgpt2 on DailyDialog, with and without.

python benchmarks/reading_objective.py DATA OUT
"""

from ablation import Ablation

from lalia.data.cases import cases
from lalia.evaluation import observe
from lalia.evaluation.observations import Observations
from lalia.models.hub import fetch
from lalia.systems.low_resource import LowResource
from lalia.systems.recipe import read_recipe

VARIANTS = {"plain": {}, "reading": {"training.reading": True}}
bench = Ablation(__doc__, "reading_objective")


def test(name, changes):
    recipe, corpus, _ = read_recipe(bench.values(changes), name, bench.data)
    system = LowResource(recipe, corpus, lambda stage: bench.out / f"{name}-{recipe.seed}-{stage}.safetensors")
    model = system.train(*system.prepare(fetch(recipe.base))).model
    return {"": Observations(likelihoods=observe.in_training(model, cases(corpus.test)))}


bench.run(VARIANTS, test)
bench.show(VARIANTS, ["bits_per_char"])

"""BERT-SL in Greek: with its tasks, without them and without each; and DualLSTM and ESIM with and without them.

python benchmarks/self_supervised_ranker.py DATA OUT
"""

from ablation import Ablation

from lalia import read
from lalia.bot.ranker import Ranker
from lalia.evaluation.observations import Observations, Place
from lalia.runtime.tasks import finish_all

VARIANTS = {"full": {}, "no-tasks": {"training.alpha": 0}}
VARIANTS |= {f"no-{n}": {f"training.{n}": False} for n in ("next_session", "restoration", "incoherence", "consistency")}
for network in ("dual-lstm", "esim"):
    own = {"model.network": network, "model.vocabulary": 4_000, "training.rate": 1e-3, "training.epochs": 4}
    VARIANTS |= {network: own, f"{network}-no-tasks": own | {"training.alpha": 0}}
bench = Ablation(__doc__, "self_supervised_ranker")


def test(name, changes):
    ranker = Ranker(bench.system(changes).train().model, None)
    tests = read(bench.data / "dailydialog-el/test.el.rank.jsonl.xz")[: bench.sample]
    found = finish_all([ranker.scores(own) for own in tests], [range(len(tests))])
    return {"": Observations(places=[Place.of(i, found[i], {own.answer}) for i, own in enumerate(tests)])}


bench.run(VARIANTS, test)
bench.show(VARIANTS, ["r@1", "r@2", "mrr"])

"""BERT-SL on Ubuntu with its tasks, without them and without each; DualLSTM and ESIM in Greek, with and without.

python benchmarks/self_supervised_ranker.py DATA OUT
"""

from ablation import Ablation

from lalia import hardware, read
from lalia.bot.ranker import Ranker
from lalia.evaluation.observations import Observations, Place
from lalia.runtime.tasks import finish_all

VARIANTS = {"full": {}, "no-tasks": {"training.alpha": 0}}
VARIANTS |= {f"no-{n}": {f"training.{n}": False} for n in ("next_session", "restoration", "incoherence", "consistency")}
GREEK = {"data.train": "dailydialog-el/train.el.jsonl.xz", "data.lang": "el", "model.context_tokens": 48}
for network, epochs in (("dual-lstm", 1.5), ("esim", 0.5)):
    own = GREEK | {"model.network": network, "training.rate": 4e-3, "training.batch": 48, "training.epochs": epochs}
    VARIANTS |= {network: own, f"{network}-no-tasks": own | {"training.alpha": 0}}
bench = Ablation(__doc__, "self_supervised_ranker")


def test(name, changes):
    ranker = Ranker(bench.system(changes).train().model, None)
    file = "dailydialog-el/test.el.rank.jsonl.xz" if "data.lang" in changes else "ubuntu_v1/ubuntu_valid.txt.xz"
    tests = [own for own in read(bench.data / file) if own.answer is not None][: bench.sample]
    with hardware.autocast():
        found = finish_all([ranker.scores(own) for own in tests], [range(len(tests))])
    return {"": Observations(places=[Place.of(i, found[i], {own.answer}) for i, own in enumerate(tests)])}


bench.run(VARIANTS, test)
for names in (list(VARIANTS)[span] for span in (slice(6), slice(6, 8), slice(8, 10))):
    bench.show(names, ["r@1", "r@2", "mrr"])

"""The disentangled decoder on CMU_DoG, with shares of the grounded data and without each early stage.

python benchmarks/grounded_decoder.py DATA OUT

DailyDialog is the ungrounded dialogue. The plain text is MS MARCO's passages and Wizard of Wikipedia's sentences.
"""

from dataclasses import replace

import films
from ablation import Ablation, answers
from filelock import FileLock

from lalia import read
from lalia.data.cases import cases, shuffled
from lalia.evaluation import observe
from lalia.evaluation.judge import Judge
from lalia.evaluation.observations import Observations

SIXTEENTH = {"training.share": 1 / 16, "training.epochs": 3}
VARIANTS = {
    "all": {},
    "half": {"training.share": 1 / 2},
    "quarter": {"training.share": 1 / 4, "training.epochs": 1.5},
    "eighth": {"training.share": 1 / 8, "training.epochs": 2},
    "sixteenth": SIXTEENTH,
    **{f"no-{part}": SIXTEENTH | {f"training.{part}_epochs": 0} for part in ("context", "language", "knowledge")},
}
bench = Ablation(__doc__, "grounded_decoder")


def plain_text():
    with FileLock(bench.out / "text.lock"):
        if not (path := bench.out / "text.txt").exists():
            found = read([bench.data / "msmarco/dev_bm25_sampled_files.tar.xz", bench.data / "wow_plus_plus"])
            texts = dict.fromkeys(text for own in found for text in (*own.candidates, *own.documents))
            path.write_text("\n\n".join(texts), encoding="utf-8")
    return str(path)


def test(name, changes):
    files = {p: bench.made(p, lambda p=p: films.sections(bench.data, p)) for p in ("train", "valid", "test")}
    system = bench.system(
        changes | {"data.train": files["train"], "data.valid": files["valid"], "data.documents": plain_text()}
    )
    run, early = system.run, name if name.startswith("no-") else "early"
    system.run = lambda model, stages, part="": (
        bench.once(early, model, lambda: run(model, stages)) if part else run(model, stages)
    )
    model, tests = system.train().model, shuffled(cases(read(files["test"])), 0)[: bench.sample or 1_500]
    tests.sort(key=lambda case: (case.group, case.index))
    return {"": Observations(observe.in_training(model, tests), answers(model, tests, 40))}


def scored(seen):
    bare = films.without_articles
    found = [replace(own, text=bare(own.text), references=(bare(own.references[0]),)) for own in seen.answers]
    judge = Judge(["embedding_average"], vectors=str(bench.data / "glove_small/glove.6B.50d-relativized.txt.xz"))
    return replace(judge.observe(found), likelihoods=seen.likelihoods)


bench.run(VARIANTS, test)
embeddings = [f"embedding_{name}" for name in ("average", "extrema", "greedy")]
bench.show(VARIANTS, ["perplexity", "f1", "bleu_1", "bleu_4", "distinct_replies", *embeddings], scored)

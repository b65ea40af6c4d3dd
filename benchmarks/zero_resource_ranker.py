"""PTKGC, trained with no grounded dialogue: replies on CMU_DoG among 20, and knowledge on WoW++ beside BM25.

python benchmarks/zero_resource_ranker.py DATA OUT
"""

from dataclasses import replace

import films
from ablation import Ablation

from lalia import hardware, read
from lalia.bot.ranker import Ranker
from lalia.bot.settings import Knowledge
from lalia.data.cases import cases, shuffled, with_candidates
from lalia.evaluation.observations import Observations, Place
from lalia.runtime.tasks import finish_all
from lalia.search.bm25 import Bm25

USES = {
    "sep": Knowledge("sep", 3),
    "cat": Knowledge("cat"),
    "query only": Knowledge(top=0, history=False),
    "with history": Knowledge(top=0),
    "with knowledge": Knowledge(top=3, history=False),
}
bench = Ablation(__doc__, "zero_resource_ranker")


def places(scores, true):
    return Observations(places=[Place.of(i, *own) for i, own in enumerate(zip(scores, true, strict=True))])


def remembering(scores):
    """The uses share most of their rows."""
    known = {}

    def remembered(rows):
        new = {tuple(row.ids): row for row in rows if tuple(row.ids) not in known}
        with hardware.autocast():
            known.update(zip(new, scores(list(new.values())), strict=True))
        return [known[tuple(row.ids)] for row in rows]

    return remembered


def test(name, changes):
    model, views = bench.system(changes).train().model, {}
    model.scores = remembering(model.scores)
    every = cases(films.sections(bench.data, "test"))
    tests = with_candidates(shuffled(every, 0)[: bench.sample or 200], every, 0, 20)
    for view, use in USES.items():
        found = finish_all([Ranker(model, use).scores(replace(own, lang="en")) for own in tests], [range(len(tests))])
        views[view] = places(found, [{own.answer} for own in tests])
    known = [own for own in read(bench.data / "wow_plus_plus") if own.extra["relevant"]][: bench.sample]
    tasks, true = (
        [Ranker(model, None).relevance(o.turns[-1], o.documents) for o in known],
        [o.extra["relevant"] for o in known],
    )
    views["WoW++"] = places(finish_all(tasks, [range(len(tasks))]), true)
    views["WoW++, BM25"] = places([Bm25.of(own.documents).scores(own.turns[-1]) for own in known], true)
    return views


bench.run({"ptkgc": {}}, test)
bench.show({"ptkgc": {}}, ["r@1", "r@2", "r@5", "mrr", "map"])

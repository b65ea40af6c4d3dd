"""MRG, its ablations and its baselines, trained on DRCD's validation set and tested on its test set.

python benchmarks/reading_generator.py DATA OUT --seeds 0 1 2

The questions that are made for the rewritten turns are made once, for all runs. Replies are greedy, with a bot's
usual rules against repetition.
"""

import math
from collections import Counter
from dataclasses import replace

import torch
from ablation import Ablation

from lalia import hardware, read
from lalia.batching import chunks
from lalia.bot.generator import Generator
from lalia.bot.settings import Decoding
from lalia.data.cases import cases
from lalia.evaluation import observe
from lalia.evaluation.judge import Judge
from lalia.evaluation.observations import Answer, Observations
from lalia.runtime.eager import Eager

VARIANTS = {
    "full": {},
    "no-cross-attention": {"model.cross_attention": False},
    "no-self-attention": {"model.self_attention": False},
    "no-updater": {"model.updater": False},
    "no-reading": {"training.reading": 0},
    "seq2seq": {"model.network": "seq2seq"},
    "transformer": {"model.network": "transformer", "model.layers": 2, "training.rate": 1e-3},
    "rules": {},
}
bench = Ablation(__doc__, "reading_generator")
tests = [*{case.group: case for case in cases(read(bench.data / "drcd/test_label.json.xz"))}.values()][: bench.sample]


def marked(texts):
    return [
        Answer(case.group, text, (case.dialogue.unsaid or "",), True) for case, text in zip(tests, texts, strict=True)
    ]


def rules():
    """A whole turn, by its likeness to the question; and the rarest short run that the last turn and question lack."""
    counts = Counter(c for own in read(bench.data / "drcd/valid_label.json.xz") for turn in own.turns for c in turn)

    def likest(case):
        return max(case.history.turns[-2::-1], key=lambda turn: len(set(turn) & set(case.dialogue.question or "")))

    def rarest(case):
        *earlier, last = case.history.turns
        known, said = set(last + (case.dialogue.question or "")), Counter(c for turn in earlier for c in set(turn))
        runs = [turn[i : i + 3] for turn in earlier for i in range(max(len(turn) - 2, 1))]
        return max(runs, key=lambda run: sum((c not in known) * said[c] / math.log(counts[c] + 20) for c in run))

    found = {"likest turn": likest, "turn before": lambda case: case.history.turns[-2], "rarest run": rarest}
    return {name: Observations(unsaid=marked(map(rule, tests))) for name, rule in found.items()}


def test(name, changes):
    if name == "rules":
        return rules()
    rewrites = bench.made("rewrites", lambda: read(bench.data / "rewrite_zh"))
    whole = bench.made("talks", lambda: read([*(bench.data / "xdailydialog").glob("zh_*")]))
    system = bench.system(changes | {"data.dialogues": whole, "data.rewrites": rewrites})
    ask = system._with_questions
    system._with_questions = lambda *given: read(bench.made("questions", lambda: ask(*given)))
    trained = system.train()
    model, views = trained.model, {}
    for view, own in (
        ("", tests),
        ("unasked", [replace(c, dialogue=c.dialogue.with_extra(question=None)) for c in tests]),
    ):
        drafts = Generator(Eager(model)).generate(
            [case.history for case in own], Decoding(temperature=0, max_tokens=24)
        )
        views[view] = Observations(answers=observe.answers(None, own, [draft.text for (draft,) in drafts]))
    if trained.selects:
        with torch.no_grad(), hardware.autocast():
            parts = (model.unsaid([case.history for case in tests[span]]) for span in chunks(len(tests), 500))
            views[""].unsaid = marked(text for part in parts for text in part)
    return views


bench.run(VARIANTS, test)
judge = Judge(["embedding_average"])
bench.show(
    VARIANTS,
    [*(f"bleu_{n}" for n in (1, 2, 3, 4)), *(f"embedding_{n}" for n in ("average", "extrema", "greedy")), "answer_f1"],
    lambda seen: replace(judge.observe(seen.answers), unsaid=seen.unsaid),
)

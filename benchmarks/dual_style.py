"""Multi-pass dual learning on DailyDialog and Shakespeare, its ablations, and plain back-translation.

python benchmarks/dual_style.py DATA OUT                          from a small GPT-2 with random weights
python benchmarks/dual_style.py DATA OUT --set model.base=gpt2    from a checkpoint, which needs a GPU

The variants with the transfer task go on from one first stage. A reply is relevant if a sentence encoder, which no
training used, puts it nearer to its own context than to another reply's; by chance, half are. Each token of a
reply is drawn from the likeliest five.
"""

import lzma
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import torch
import transformers as hf
from ablation import Ablation, replies
from filelock import FileLock

from lalia import read
from lalia.arrays import unit
from lalia.data.cases import cases, shuffled
from lalia.data.plain import respaced
from lalia.data.splitting import without_leaks
from lalia.data.styles import StyleText
from lalia.evaluation.observations import Answer, Observations, Similarity
from lalia.evaluation.style import classified
from lalia.models.encoder import SentenceEncoder
from lalia.models.hub import fetch

VARIANTS = {
    "full": {},
    "no-discriminators": {"training.discriminators": False},
    "no-multi-pass": {"training.multi_pass": False},
    "back-translation": {
        f"training.{name}": False for name in ("discriminators", "multi_pass", "transfer", "reply_trip")
    },
}
bench = Ablation(__doc__, "dual_style")
pairs, random_base = bench.out / "pairs.tsv", bench.out / "random"
with FileLock(bench.out / "pairs.lock"):
    if not pairs.exists():
        files = (bench.data / f"shakespeare/train.{side}.nltktok.xz" for side in ("modern", "original"))
        sides = [[*map(respaced, lzma.decompress(file.read_bytes()).decode().splitlines())] for file in files]
        talk = [turn for own in read(bench.data / "dailydialog/dialogues_train.txt.xz") for turn in own.turns]
        tokenizer = hf.GPT2Tokenizer().train_new_from_iterator([*sides[0], *sides[1], *talk], 3_000)
        end = {f"{name}_token_id": tokenizer.eos_token_id for name in ("bos", "eos")}
        torch.manual_seed(0)
        config = hf.GPT2Config(vocab_size=len(tokenizer), n_positions=128, n_embd=128, n_layer=2, n_head=4, **end)
        hf.GPT2LMHeadModel(config).save_pretrained(random_base)
        tokenizer.save_pretrained(random_base)
        pairs.write_text(
            "".join(f"{plain}\t{styled}\n" for plain, styled in zip(*sides, strict=True)), encoding="utf-8"
        )


def test(name, changes):
    given = {"data.style": str(pairs)} | (
        {} if "base" in bench.values({})["model"] else {"model.base": str(random_base)}
    )
    system = bench.system(changes | given)
    run, train = system.run, system.job.train

    def shared(model, stages):
        if system.file.training.transfer:
            whole = {"seed": changes["seed"], **given}
            bench.once(f"first-{changes['seed']}", model, lambda: run(model, bench.system(whole).stages(model)[:1]))
        else:
            run(model, stages[:1])
        run(model, [replace(stages[1], rate=stages[1].rate / 2)])

    system.run = shared
    model = system.train().model
    tests = cases(without_leaks(read(bench.data / "dailydialog/dialogues_test.txt.xz"), train))
    tests, views = shuffled(tests, 0)[: bench.sample or 500], {}
    for view, style in (("", "shakespeare"), ("unstyled", None)):
        texts = replies(model, [case.history.with_extra(style=style) for case in tests], 20, 5)
        found = zip(tests, texts, strict=True)
        views[view] = Observations(answers=[Answer(c.group, text, (c.history.turns[-1],), True) for c, text in found])
    return views


@cache
def encoder():
    found = SentenceEncoder.from_base(fetch("sentence-transformers/all-MiniLM-L6-v2"))
    found.network.float()
    return found


@cache
def verdicts():
    """Of every reply in OUT at once, as training the classifiers takes the longest."""
    runs = (pickle.loads(path.read_bytes()) for path in bench.out.glob("*.pickle"))
    texts = list({own.text for views in runs for seen in views.values() for own in seen.answers})
    plain, styled = zip(*(pair for pair in StyleText.read("s", pairs, "en").held if pair[0] != pair[1]), strict=True)
    return dict(zip(texts, classified(plain, styled, encoder().encode, texts), strict=True))


def scored(seen):
    """Relevance stands in the column of embedding_average."""
    said, asked = (
        unit(encoder().encode(own)[:, 1]) for own in zip(*((a.text, *a.references) for a in seen.answers), strict=True)
    )
    relevant = np.vecdot(said, asked) > np.vecdot(said, np.roll(asked, 1, 0))
    seen.styles = [Similarity(own.group, verdicts()[own.text]) for own in seen.answers]
    seen.embeddings = [Similarity(own.group, (float(near),)) for own, near in zip(seen.answers, relevant, strict=True)]
    return seen


bench.run(VARIANTS, test)
bench.show(VARIANTS, ["style_encoder", "style_svm", "distinct_2", "distinct_replies", "embedding_average"], scored)

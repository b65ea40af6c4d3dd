"""How well a Greek bot understands Greek typed without accents or in Latin letters.

python benchmarks/careless_typing.py BOT DATA
"""

import argparse
import lzma
import random
from pathlib import Path

import sacrebleu

import lalia
from lalia.augmenting.noise import Typist
from lalia.text.normalise import clean, words

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bot", type=Path)
parser.add_argument("data", type=Path)
parser.add_argument("--split", default="test", choices=["test", "valid"])
options = parser.parse_args()
bot = lalia.load(options.bot)
restore = bot.restorer.restore


def lines(name):
    text = lzma.decompress((options.data / f"el-greeklish/{name}.txt.xz").read_bytes()).decode("utf-8-sig")
    return [clean(line) for line in text.splitlines()]


for name in ("gazzetta_accepted", "survivorbot_msc"):
    typed, greek = lines(f"greeklish_{name}"), lines(f"greek_{name}")
    references = [greek[start : start + len(typed)] for start in range(0, len(greek), len(typed))]
    restored = [restore(line) for line in typed]
    known = [{word for own in versions for word in words(own)} for versions in zip(*references, strict=True)]
    right = [word in own for line, own in zip(restored, known, strict=True) for word in words(line)]
    chrf = sacrebleu.corpus_chrf(restored, references).score
    print(f"{name}, {len(typed)} real lines: chrF {chrf:.1f}, {sum(right) / len(right):.1%} of words right", flush=True)

cases = lalia.read(options.data / f"dailydialog-el/{options.split}.el.rank.jsonl.xz")
for kind, restoring in (("accents", True), ("latin", True), ("accents", False), ("latin", False)):
    bot.restorer.restore = restore if restoring else str
    typists = (getattr(Typist(random.Random(number)), kind) for number in range(len(cases)))
    asked = [case.reworded(map(typist, case.turns)) for case, typist in zip(cases, typists, strict=True)]
    found = lalia.eval(bot, asked, metrics="r@1").metrics["r@1"]
    print(f"{kind}{'' if restoring else ', not restored'}: R10@1 {found.value:.3f}", flush=True)

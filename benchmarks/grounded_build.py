"""The pretrained route on CMU_DoG: `lalia build` on dialogues that have documents. F1 is counted without articles.

python benchmarks/grounded_build.py DATA OUT --minutes 10 --base distilbert/distilgpt2
"""

import argparse
from pathlib import Path

import films
from running import lalia, report

from lalia import reply, score
from lalia.data.cases import cases, shuffled
from lalia.data.writing import write

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path, help="a new folder")
options, more = parser.parse_known_args()
options.out.mkdir(parents=True, exist_ok=True)
train, valid, bot = options.out / "train.jsonl", options.out / "valid.jsonl", options.out / "bot"
write(train, films.sections(options.data, "train"))
write(valid, films.sections(options.data, "valid"))
report("build", lalia("build", train, "--valid", valid, "--lang", "en", "--out", bot, *more))
tests = shuffled(cases(films.sections(options.data, "test")), 0)[:300]
for mode in ("generate", "auto"):
    found = reply(bot, [case.history for case in tests], mode=mode)
    sides = (map(films.without_articles, own) for own in ([one.reply for one in found], [case.reply for case in tests]))
    print(mode, score(*map(list, sides), lang="en", metrics="f1,bleu_1,bleu_4,distinct_replies"), sep="\n")
    for case, own in zip(tests[:8], found, strict=False):
        print(f"  {case.history.turns[-1]}\n    -> {own.reply}")

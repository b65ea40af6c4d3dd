"""What --source and --text gain: builds with and without them, in bits per character and R10@1 on the Greek test set.

python benchmarks/borrowing.py DATA OUT --dialogues 128 --minutes 10
python benchmarks/borrowing.py DATA OUT --minutes 60 --only with
"""

import argparse
import random
from pathlib import Path

from running import lalia, measure, report

from lalia import read
from lalia.data.writing import write

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="has dailydialog-el, dailydialog and el-text")
parser.add_argument("out", type=Path, help="a new folder")
parser.add_argument("--dialogues", type=int, help="a random sample of the Greek training dialogues")
parser.add_argument("--minutes", default=10)
parser.add_argument("--only", choices=["with", "without"])
options, more = parser.parse_known_args()
greek, train = options.data / "dailydialog-el", options.out / "train.jsonl"

options.out.mkdir(parents=True, exist_ok=True)
dialogues = read(greek / "train.el.jsonl.xz")
write(train, random.Random(0).sample(dialogues, options.dialogues or len(dialogues)))
borrowed = ["--source", options.data / "dailydialog/dialogues_train.txt.xz", "--text", options.data / "el-text"]
for name in [options.only] if options.only else ["with", "without"]:
    common = ["--valid", greek / "valid.el.jsonl.xz", "--lang", "el", "--minutes", options.minutes, *more]
    report(name, lalia("build", train, "--out", options.out / name, *common, *borrowed * (name == "with")))
    measure(options.out / name, greek / "test.el.jsonl.xz", "bits_per_char")
    measure(options.out / name, greek / "test.el.rank.jsonl.xz", "r@1")

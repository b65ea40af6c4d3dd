"""The main job: build a Greek bot in ten minutes, then test it.

python benchmarks/greek.py DATA/dailydialog-el OUT
"""

import argparse
import json
import statistics
from pathlib import Path

from running import lalia, measure, report

from lalia import read

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path, help="a new folder")
parser.add_argument("--minutes", default=10)
options = parser.parse_args()
data, bot = options.data, options.out / "bot"

print(f"--help: {statistics.median(lalia('--help').seconds for _ in range(9)):.2f} s")
train, valid = data / "train.el.jsonl.xz", data / "valid.el.jsonl.xz"
report("build", lalia("build", train, "--valid", valid, "--lang", "el", "--minutes", options.minutes, "--out", bot))
measure(bot, data / "test.el.jsonl.xz", "bits_per_char,perplexity,lost_share")
measure(bot, data / "test.el.rank.jsonl.xz", "r@1,r@2,r@5")
measure(bot, data / "test.el.jsonl.xz", "right_language,distinct_replies,distinct_1,distinct_2,bleu,reply_words")

histories, asked = read(data / "test.el.rank.jsonl.xz")[:50], options.out / "histories.jsonl"
asked.write_text("".join(json.dumps(history.to_json()) + "\n" for history in histories))
replies = lalia("reply", bot, asked)
report("50 replies", replies)
for history, line in zip(histories, replies.output.splitlines(), strict=True):
    print(f"  {' / '.join(history.turns[-2:])}\n    -> {json.loads(line)['reply']}")

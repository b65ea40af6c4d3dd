"""Choosing a Greek reply, after a build that borrows from English, by all the signals and by some.

python benchmarks/ranking.py DATA OUT --minutes 30
"""

import argparse
from dataclasses import replace
from pathlib import Path

from running import lalia, report

from lalia import load, read
from lalia.console import in_batches
from lalia.evaluation.intervals import estimates
from lalia.evaluation.observations import Observations, Place
from lalia.evaluation.tables import shown

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path, help="the bot")
parser.add_argument("--minutes", default=30)
options = parser.parse_args()
greek, source = options.data / "dailydialog-el", options.data / "dailydialog/dialogues_train.txt.xz"
data = greek / "train.el.jsonl.xz", "--valid", greek / "valid.el.jsonl.xz", "--source", source, "--lang", "el"
report("build", lalia("build", *data, "--minutes", options.minutes, "--out", options.out))

bot, tests = load(options.out), read(greek / "test.el.rank.jsonl.xz")
signals, weights = in_batches("Ranking", [*map(bot.understood, tests)], bot.signals), bot.manifest.weights
for name, own in {
    "All": weights,
    "Towers and spelling": replace(weights, likelihood_gain=0, length=0),
    "Towers": replace(weights, spelling=0, likelihood_gain=0, length=0),
    "The generator's": replace(weights, towers=0, spelling=0),
}.items():
    places = [Place.of(i, found.scores(own).tolist(), {tests[i].answer}) for i, found in enumerate(signals)]
    print(f"{name}: {shown(estimates(Observations(places=places), ['r@1'])['r@1'])}")

"""Scoring 100 candidates that the bot has not seen, beside sentence-transformers' CrossEncoder on the same encoder.

python benchmarks/scoring_speed.py BOT DATA/dailydialog-el

It needs the `peers` extra. The peer's head is untrained, which does not change its speed.
"""

import argparse
import statistics
import time
from dataclasses import replace
from pathlib import Path

from sentence_transformers import CrossEncoder

import lalia
from lalia import hardware

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bot")
parser.add_argument("data", type=Path)
options = parser.parse_args()
manifest, tests = lalia.load(options.bot).manifest, lalia.read(options.data / "test.el.rank.jsonl.xz")
fresh = list(dict.fromkeys(text for own in tests for text in own.candidates))
asked = [replace(tests[40 * i], candidates=tuple(fresh[100 * i : 100 * i + 100]), answer=None) for i in range(9)]
peer = CrossEncoder(manifest.bases["encoder"].name, num_labels=1, model_kwargs={"dtype": hardware.compute_dtype()})


def median(score):
    bot, seconds = lalia.load(options.bot), []
    for dialogue in asked:
        start = time.perf_counter()
        score(bot, dialogue)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def by_peer(size):
    return median(
        lambda _, own: peer.predict([(" ".join(own.turns[-6:]), text) for text in own.candidates], batch_size=size)
    )


theirs = min(map(by_peer, (16, 50)))
print(f"CrossEncoder: {1000 * theirs:.0f} ms")
print(f"Lalia: {1000 * (ours := median(lambda bot, own: bot.rank([own]))):.0f} ms, {theirs / ours:.1f}x")

"""Searching a million stored replies, and how many of the exact search's best it finds.

python benchmarks/search_speed.py BOT

Each vector is a random mix of two of the bot's own, and each text joins their words.
"""

import argparse
import statistics
import time

import numpy as np

import lalia
from lalia.batching import chunks
from lalia.bot.index import ReplyIndex
from lalia.runtime.tasks import finish
from lalia.search.bm25 import Bm25
from lalia.search.vectors import Vectors

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bot")
parser.add_argument("--replies", type=int, default=1_000_000)
options = parser.parse_args()
bot, rng, count = lalia.load(options.bot), np.random.default_rng(0), options.replies
own, matcher = bot.index, bot.chatter.matcher
(first, second), shares = rng.integers(len(own.texts), size=(2, count)), rng.uniform(0, 0.4, (count, 1)).astype("f")


def mixed(rows):
    made = np.empty((count, rows.shape[1]), np.float16)
    for span in chunks(count, 20_000):
        made[span] = rows[first[span]] * (1 - shares[span]) + rows[second[span]] * shares[span]
    return made


texts = [f"{own.texts[a]} {own.texts[b][:20]}" for a, b in zip(first, second, strict=True)]
replies, questions, start = mixed(own.replies.rows), mixed(own.questions.rows), time.perf_counter()
index = ReplyIndex(texts, [""] * count, Vectors(replies), Vectors(questions), own.trust[first], Bm25.of(texts))
print(f"Indexed in {time.perf_counter() - start:.0f} s")
seconds, histories = [], []
for history in (dialogue.turns[:2] for dialogue in lalia.read(lalia.SAMPLE)[:100]):
    turns = finish(matcher.table(history)).histories([history])
    histories.append(matcher.towers.histories(turns)[0])
    question, start = matcher.towers.meanings(turns[0, 0]), time.perf_counter()
    finish(index.search(" ".join(history), histories[-1], question, 10, 60))
    seconds.append(time.perf_counter() - start)
exact = np.hstack([np.stack(histories) @ replies[span].astype("f").T for span in chunks(count, 50_000)])
found = zip(exact.argpartition(-10)[:, -10:], index.replies.best(np.stack(histories), 200), strict=True)
share = np.mean([np.isin(*pair) for pair in found])
print(f"Median {1000 * statistics.median(seconds):.1f} ms; {share:.1%} of the best 10 found")

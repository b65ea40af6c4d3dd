"""Indexing many pages within a limit, and answering from them.

python benchmarks/large_library.py DATA OUT --pages 10000 --minutes 10

A page is 300 words of Greek news, each sentence with two of its words swapped, so that few are alike. XQuAD's
paragraphs are among them.
"""

import argparse
import random
import statistics
import time
from pathlib import Path

import xquad
from running import lalia, report

from lalia import Dialogue, load
from lalia.data.plain import passages

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path, help="a new folder")
parser.add_argument("--pages", type=int, default=10_000)
parser.add_argument("--minutes", default=10)
options = parser.parse_args()
rng, folder = random.Random(0), options.out / "pages"
news = passages([str(path) for path in (options.data / "el-text").glob("elner*")], "el")
sentences = [words for own in news for turn in own.turns if len(words := turn.split()) > 5]


def page():
    made, start = [], rng.randrange(len(sentences) - 60)
    while sum(map(len, made)) < 300:
        made.append(words := list(sentences[start + len(made)]))
        first, second = rng.sample(range(1, len(words) - 1), 2)
        words[first], words[second] = words[second], words[first]
    return "\n\n".join(" ".join(word for words in made[i : i + 4] for word in words) for i in range(0, len(made), 4))


texts = [page() for _ in range(options.pages)]
texts += ["\n\n".join(own["context"] for own in article) for article in xquad.articles(options.data, "el")]
folder.mkdir(parents=True)
for number, text in enumerate(rng.sample(texts, len(texts))):
    (folder / f"{number}.txt").write_text(text, encoding="utf-8")
report("build", lalia("build", "--docs", folder, "--minutes", options.minutes, "--out", options.out / "bot"))
bot, seconds, right = load(options.out / "bot"), [], 0
bot.warm_up()
for question in (asked := list(xquad.questions(options.data, "el", tuning=False))[::4]):
    start = time.perf_counter()
    right += question.answer in xquad.bare(*bot.reply([Dialogue.of(question.text)]))
    seconds.append(time.perf_counter() - start)
print(f"{right} of {len(asked)} replies hold the answer; median {1000 * statistics.median(seconds):.0f} ms")

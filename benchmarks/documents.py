"""Answering from XQuAD's 240 paragraphs, on the 36 articles that nothing was tuned on.

python benchmarks/documents.py DATA OUT
"""

import argparse
import statistics
import time
from itertools import groupby
from pathlib import Path

import xquad
from scipy.stats import binomtest

import lalia
from lalia.arrays import largest
from lalia.runtime.tasks import finish
from lalia.search.bm25 import Bm25
from lalia.text.normalise import without_accents

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path)
options = parser.parse_args()
asked = list(xquad.questions(options.data, "el", tuning=False))


def show(name, hits):
    low, high = binomtest(sum(hits), len(hits)).proportion_ci()
    print(f"{name}: {statistics.mean(hits):.1%} ({low:.1%} to {high:.1%}) of {len(hits)}", flush=True)


def holds(questions, texts):
    return [own.answer in xquad.bare(text) for own, text in zip(questions, texts, strict=True)]


bot, seconds, replies = xquad.bot_of(options.data, "el", options.out), [], []
whole = bot.grounding.library
for question in asked:
    start = time.perf_counter()
    replies += lalia.reply(bot, lalia.Dialogue.of(question.text))
    seconds.append(time.perf_counter() - start)
show("The reply holds the answer", holds(asked, (own.reply for own in replies)))
show("It has a source", [bool(own.sources) for own in replies])
print(f"{statistics.mean(len(own.sources) for own in replies if own.sources):.2f} sentences a sourced reply")
quantiles = [1000 * own for own in statistics.quantiles(seconds, n=20)]
print(f"A reply: median {quantiles[9]:.0f} ms, 95% within {quantiles[-1]:.0f} ms")
index = Bm25.of(whole.sentences)
for count in (1, 2):
    best = (largest(index.scores(own.text)[None], count)[0] for own in asked)
    show(f"BM25's best {count}", holds(asked, (" ".join(whole.sentences[row] for row in rows) for rows in best)))
careless = [lalia.Dialogue.of(without_accents(own.text.lower())) for own in asked[::4]]
show("Without accents or capitals", holds(asked[::4], (own.reply for own in lalia.reply(bot, careless))))

indexed, silent = xquad.reindexer(bot), []
for article, questions in groupby(asked[::2], lambda own: own.article):
    bot.grounding.library = indexed([own for own in whole.passages if own.document != f"{article}.txt"])
    silent += [not own.sources for own in lalia.reply(bot, [lalia.Dialogue.of(own.text) for own in questions])]
show("No source once the article is removed", silent)

bot, first = xquad.bot_of(options.data, "en", options.out), []
library, selector = bot.grounding.library, bot.grounding.selector
for question, english in zip(asked[::2], list(xquad.questions(options.data, "en", tuning=False))[::2], strict=True):
    best, *_ = finish(selector.select(library, *finish(selector.queries([question.text])), None, "el"))
    first.append(xquad.bare(library.sentences[best.row]) in english.paragraph)
show("In Greek, of English paragraphs: the right one first", first)

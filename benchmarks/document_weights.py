"""Fits the weights in bot/selection.py, on the XQuAD articles that documents.py leaves out and on short documents.

python benchmarks/document_weights.py DATA OUT

Each question is asked of documents that answer it, and of the same without its article or its sentence.
"""

import argparse
import csv
import lzma
import pickle
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import xquad
from scipy.optimize import minimize

import lalia
from lalia.bot import selection
from lalia.bot.grounding import SURE
from lalia.documents.passages import passages_of
from lalia.documents.reading import answer_tables, read_documents
from lalia.runtime.tasks import finish

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path)
options = parser.parse_args()
bots = {code: xquad.bot_of(options.data, code, options.out) for code in ("el", "en")}
selector, indexed, samples = bots["el"].grounding.selector, xquad.reindexer(bots["el"]), lalia.SAMPLE.parent


def trials():
    """A kind, a library, a question, its language, and which sentences answer it."""
    asked = list(xquad.questions(options.data, "el", tuning=True))
    for code, bot in bots.items():
        whole, both = bot.grounding.library, zip(asked, xquad.questions(options.data, code, tuning=True), strict=True)
        for article, pairs in groupby(both, lambda pair: pair[0].article):
            rest = indexed([own for own in whole.passages if own.document != f"{article}.txt"])
            for number, (question, own) in enumerate(pairs):
                right = {
                    text for text in whole.sentences if own.answer in (b := xquad.bare(text)) and b in own.paragraph
                }
                yield f"xquad {code}", whole, question.text, "el", right
                yield from [(f"xquad {code}", rest, question.text, "el", None)] * (number % 2)
    short = passages_of(read_documents(samples / "guesthouse").documents, "el")
    for question, answer in (own.turns for own in lalia.read(samples / "passages.el.tsv")):
        yield "guesthouse", indexed(short), question, "el", {answer}
        rest = [replace(own, sentences=[text for text in own.sentences if text != answer]) for own in short]
        yield "guesthouse", indexed(rest), question, "el", None
    faq = [own for own in lalia.read(options.data / "covid_faq_deepset/faq_covidbert.csv.xz") if own.lang == "en"]
    library = indexed(passages_of(answer_tables(faq), "en"))
    with lzma.open(
        options.data / "covid_faq_deepset/eval_question_similarity_en.csv.xz", "rt", encoding="utf-8"
    ) as file:
        rows = [row for row in csv.DictReader(file) if row["similar"] == "1"]
    for row in rows[::2]:
        if right := {
            text for own in library.passages if own.heading == row["question_1"].strip() for text in own.sentences
        }:
            yield "faq", library, row["question_2"], "en", right


def fitted(found):
    """Each trial has its kind, its sentences' signs and which are right. Only the constant is negative."""

    def loss(weights, signs, right, counts):
        return counts @ np.logaddexp(0, (1 - 2 * right) * (signs @ weights)) + 0.05 * weights @ weights

    rows = []
    for foreign in (False, True):
        own = [trial for trial in found if (trial[0] == "xquad en") == foreign]
        signs, right = (np.concatenate([trial[i] for trial in own]) for i in (1, 2))
        counts = np.concatenate([np.full(len(trial[2]), 3 if trial[0] == "guesthouse" else 1) for trial in own])
        bounds = [(None if i == 5 else 0, None) for i in range(signs.shape[1])]
        rows.append(minimize(loss, np.zeros(len(bounds)), (signs, right, counts), bounds=bounds).x)
    return np.round(rows, 2)


def observed():
    tried, first, final = list(trials()), [], []
    queries = finish(selector.queries([trial[2] for trial in tried]))
    for (kind, library, _, _, right), query in zip(tried, queries, strict=True):
        rows, (signs,) = library.signs([query])
        signs = np.hstack([signs, np.tile([0, 1], (len(rows), 1))])
        first.append((kind, signs, [library.sentences[row] in (right or ()) for row in rows]))
    selection.FIRST = fitted(first)
    print(f"FIRST = {selection.FIRST.tolist()}")
    for (kind, library, _, code, right), query in zip(tried, queries, strict=True):
        finds = finish(selector.select(library, query, None, code))
        marks = [library.sentences[own.row] in (right or ()) for own in finds]
        final.append((kind, np.stack([own.signs for own in finds]), marks, right is not None))
    return final


if not (kept := options.out / "signs.pickle").exists():
    kept.write_bytes(pickle.dumps(observed()))
for name, seen in (("READ", 1), ("UNREAD", [1, 1, 1, 1, 0, 1, 1, 1, 0])):
    found = [(own[0], selection.with_margins(own[1]) * seen, *own[2:4]) for own in pickle.loads(kept.read_bytes())]
    print(f"{name} = {(weights := fitted(found)).tolist()}")
    for kind in dict.fromkeys(trial[0] for trial in found):
        odds = [(trial[1] @ weights[int(kind == "xquad en")], *trial[2:]) for trial in found if trial[0] == kind]
        for least in (SURE - 0.5, SURE, SURE + 0.5):
            right = np.mean([own.max() >= least and marks[own.argmax()] for own, marks, there in odds if there])
            silent = np.mean([own.max() < least for own, _, there in odds if not there] or [np.nan])
            print(f"  {kind}, from {least:.1f}: {right:.0%} right at first, {silent:.0%} silent with no answer")

"""A bot from a table of questions and answers, asked people's paraphrases of those questions.

python benchmarks/faq.py DATA/covid_faq_deepset OUT
"""

import argparse
import csv
import lzma
import time
from pathlib import Path

import lalia
from lalia.arrays import unit

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path, help="a new folder")
options = parser.parse_args()

# The weights of the lookup were chosen on the even English paraphrases.
for code, table, part in (("en", "faq_covidbert.csv.xz", slice(1, None, 2)), ("de", "faq_200327.tsv.xz", slice(None))):
    dialogues = [dialogue for dialogue in lalia.read(options.data / table) if dialogue.lang == code]
    answers = {}
    for dialogue in dialogues:
        answers.setdefault(dialogue.turns[0], set()).add(dialogue.turns[1])
    with lzma.open(options.data / f"eval_question_similarity_{code}.csv.xz", "rt", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["similar"] == "1" and row["question_1"].strip() in answers]
    talk = lalia.chat(lalia.build(dialogues, options.out / code, minutes=2))
    start = time.monotonic()
    right = [talk.say(row["question_2"]) in answers[row["question_1"].strip()] for row in rows[part]]
    each = (time.monotonic() - start) / len(right)
    print(
        f"{code}, {len(answers)} questions: {sum(right)} of {len(right)} paraphrases right, {each:.2f} s each",
        flush=True,
    )
    asked, meant = ([row[name].strip() for row in rows[part]] for name in ("question_2", "question_1"))
    first, second = (unit(talk.bot.encoder.encode(texts)[:, 1]) for texts in (asked, list(answers)))
    nearest = [list(answers)[i] for i in (first @ second.T).argmax(1).tolist()]
    print(f"  the sentence encoder's nearest question: {sum(map(str.__eq__, nearest, meant, strict=True))}", flush=True)

"""The survey's statistics beside the libraries', and how well metrics agree with people. Needs the `dev` extra.

python benchmarks/ratings.py DATA BOT

DATA has ratings and dailydialog. BOT is built on English dialogues. GRADE does not say who gave a score, so its first
eight scores of a reply are taken as eight raters. USR has only the mean of three raters.
"""

import argparse
import ast
import json
import lzma
import tempfile
from collections.abc import Iterator
from pathlib import Path

import krippendorff
import numpy as np
from scipy.stats import mannwhitneyu
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa
from statsmodels.stats.multitest import multipletests

import lalia
from lalia.evaluation.tables import Table, as_csv
from lalia.text.normalise import words

HEADER = ("rater", "item", "system", "criterion", "score", "reply", "reference", "history")
RATERS = 8


def letters(text: str) -> str:
    return "".join(words(text))


def grade(records: list[dict], dialogues: list[lalia.Dialogue]) -> Iterator[tuple]:
    """The true replies are looked up in DailyDialog."""
    turns = (own.turns for own in dialogues)
    following = {letters(own[i - 2] + own[i - 1]): own[i] for own in turns for i in range(2, len(own))}
    for own in records:
        history, system = own["Context"].replace("|||", "\n"), f"{own['Dataset']}/{own['DialogModel']}"
        reference = following.get(letters(history), "")
        for rater, score in enumerate(json.loads(own["HumanScores"])[:RATERS]):
            yield rater, own["ID"], system, "coherence", score, own["Response"], reference, history


def usr(records: list[dict]) -> Iterator[tuple]:
    true = {own["source"]: own["system_output"] for own in records if own["system_id"] == "Original Ground Truth"}
    for own in records:
        scores = own["scores"] if isinstance(own["scores"], dict) else ast.literal_eval(own["scores"])
        item, known = list(true).index(own["source"]), (own["system_output"], true[own["source"]], own["source"])
        yield "mean", item, own["system_id"], "overall", scores["overall"], *known


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("bot")
options = parser.parse_args()
graded, topical = (
    json.loads(lzma.decompress((options.data / f"ratings/{name}.json.xz").read_bytes()))
    for name in ("grade", "usr_topicalchat")
)
tables = {"GRADE": list(grade(graded, lalia.read(options.data / "dailydialog/dialogues_test.txt.xz")))}
tables["USR"], found = list(usr(topical)), {}
for name, rows in tables.items():
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch) / "ratings.csv").write_bytes(as_csv([HEADER, *rows]).encode())
        found[name] = lalia.survey.report(file, metrics="all", bot=options.bot).people
    tests = found[name].comparisons
    theirs = [mannwhitneyu(*([row[4] for row in rows if row[2] == s] for s in (own.a, own.b))).pvalue for own in tests]
    ours = [(own.mann_whitney_p, own.mann_whitney_p_holm) for own in tests]
    apart = np.abs(np.transpose([theirs, multipletests(theirs, method="holm")[1]]) - ours).max()
    print(f"{name}: {len(tests)} Mann-Whitney p values and Holm's correction, at most {apart:.1e} apart")

scores, own = np.array([row[4] for row in tables["GRADE"]]).reshape(-1, RATERS), found["GRADE"].agreement[0]
print(f"Kappa {own.fleiss_kappa:.9f}, statsmodels {fleiss_kappa(aggregate_raters(scores)[0]):.9f}")
for level, alpha in (("ordinal", own.krippendorff_alpha), ("interval", own.krippendorff_alpha_interval)):
    print(f"Alpha, {level}: {alpha:.9f}, krippendorff {krippendorff.alpha(scores.T, level_of_measurement=level):.9f}")
cells = [{own.metric: f"{own.spearman:.2f} ({own.replies})" for own in part.correlations} for part in found.values()]
rows = [[name, *(own.get(name, "") for own in cells)] for name in cells[1] | cells[0]]
print(Table("Spearman's correlation with people (replies)", ["measure", *found], rows))

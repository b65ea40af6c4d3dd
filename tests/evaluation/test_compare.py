import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from standins import GREEK, GREEK_TEXTS
from typer.testing import CliRunner

import lalia
from lalia import Dialogue
from lalia.cli.main import app
from lalia.data.cases import cases
from lalia.data.seen import Seen
from lalia.evaluation.intervals import Difference, Resampled, corrected, estimates, resampled
from lalia.evaluation.observations import Likelihood, Observations, Place
from lalia.evaluation.retyping import retyped
from lalia.evaluation.tables import Table


def bits(values):
    seen = Observations([Likelihood(i, value * np.log(2), 1, 1) for i, value in enumerate(values)])
    return resampled(seen, ["bits_per_char"])["bits_per_char"]


@pytest.mark.parametrize("shift", [0.0, 0.01, 0.02])
def test_the_paired_test_agrees_with_students(shift):
    rng = np.random.default_rng(3)
    first = rng.uniform(1, 9, 300)
    second = first + shift + rng.normal(0, 0.1, 300)
    found, expected = bits(second).minus(bits(first)), stats.ttest_rel(second, first)
    assert found.p == pytest.approx(expected.pvalue, abs=0.04)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval(), abs=0.002)


def test_seeds_that_disagree_widen_the_interval():
    runs = [bits(np.full(50, value)) for value in (1.0, 2.0, 3.0)]
    found = Resampled.over_seeds(runs).estimate
    assert found.value == pytest.approx(2)
    assert found.low < 1.4 < 2.6 < found.high


def test_holms_correction():
    tests = [Difference(0, 0, 0, p) for p in (0.04, 0.01, 0.03)]
    assert [test.p for test in corrected(tests)] == pytest.approx([0.06, 0.03, 0.06])


def test_ranking_metrics_with_several_true_replies():
    seen = Observations(places=[Place.of(0, [5, 4, 3, 2], [1, 3]), Place.of(1, [1, 1, 0], [0, 1])])
    found = {name: own.value for name, own in estimates(seen, ["r@1", "r@3", "mrr", "map"]).items()}
    assert found == pytest.approx({"r@1": 0.25, "r@3": 0.75, "mrr": 0.75, "map": 0.75})


def test_a_copy_with_other_spacing_and_a_changed_word_is_found():
    first, *rest = GREEK[5].turns
    changed = Dialogue.of("Αλλαγμένη " + first.partition(" ")[2], *(turn.replace(",", " ,").upper() for turn in rest))
    found = Seen.of(GREEK[:200]).has([changed, GREEK[7].before(2), *GREEK[200:]])
    assert found == [True, True] + [False] * len(GREEK[200:])


def test_eval_warns_of_test_dialogues_in_training_and_gives_the_clean_score(bot, capsys):
    clean = lalia.eval(bot, GREEK[400:410], metrics="bits_per_char")
    assert (clean.seen_in_training, clean.variants, capsys.readouterr().err) == (0, {}, "")
    mixed = lalia.eval(bot, GREEK[:4] + GREEK[400:410], metrics="bits_per_char")
    assert "Warning: 4 of the 14 test dialogues" in capsys.readouterr().err
    assert mixed.variants["clean"]["bits_per_char"].value == pytest.approx(
        clean.metrics["bits_per_char"].value, rel=1e-2
    )


def test_retyping_changes_the_history_alone():
    (case,) = retyped(cases([Dialogue.of("Πού πάμε;", "Στο σπίτι")]), "unaccented", 0)
    assert (case.history.turns, case.reply) == (["Που παμε;"], "Στο σπίτι")
    assert retyped([case], "transliterated", 0)[0].history.turns[0].isascii()


def test_scores_on_retyped_input(bot):
    result = lalia.eval(bot, GREEK[400:404], metrics="bits_per_char,r@1", inputs="all", candidates=2, sample=6)
    assert list(result.variants) == ["unaccented", "transliterated", "code_switched"]
    assert result.variants["code_switched"]["bits_per_char"] != result.metrics["bits_per_char"]
    assert result.signatures["r@1"] == "ties:against|candidates:2 drawn"


def test_more_true_candidates_are_read_from_answers(bot):
    question = replace(GREEK[400].before(2), candidates=tuple(GREEK_TEXTS[:3]), answer=0)
    (ranking,) = lalia.rank(bot, question)
    worst, *best = np.argsort(ranking.scores).tolist()
    found = lalia.eval(bot, replace(question, answer=worst, extra={"answers": best[1:]}), metrics="map")
    assert found.metrics["map"].value == pytest.approx((1 + 2 / 3) / 2)


def test_compare_finds_the_better_bot_and_no_difference_from_itself(bot, small, tmp_path, jsonl):
    weak = lalia.build(GREEK[:12], tmp_path / "weak", **small).folder
    arguments = ["compare", *map(str, (bot.folder, weak, bot.folder)), "--data", jsonl(GREEK[400:415])]
    arguments += ["--metrics", "bits_per_char,chrf", "--sample", "4"]
    worse, same = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)["differences"].values()
    assert worse["bits_per_char"]["low"] > 0
    assert worse["bits_per_char"]["p"] < 0.01
    assert same["chrf"] == {"value": 0, "low": 0, "high": 0, "p": 1}
    assert "worse" in CliRunner().invoke(app, arguments).stdout


def test_a_cell_stays_text():
    table = Table("T", ["a_b"], [["x | <b> $5 & 10% \\input{y}\nz"]])
    assert "| x \\| \\<b\\> \\$5 \\& 10% \\\\input{y} z |" in table.markdown()
    assert r"\$5 \& 10\% \textbackslash{}input\{y\} z \\" in table.latex()

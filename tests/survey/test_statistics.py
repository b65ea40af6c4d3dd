"""Against SciPy, statsmodels and krippendorff, on simulated ratings."""

import itertools

import krippendorff
import numpy as np
import openpyxl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu import sentence_chrf
from scipy import stats
from standins import GREEK
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa
from statsmodels.stats.multitest import multipletests

import lalia
from lalia import LaliaError
from lalia.survey import statistics
from lalia.survey.analysis import Analysis
from lalia.survey.ratings import Rating

HEADER = ("rater", "item", "system", "criterion", "score")


def simulated(seed=0, raters=8, items=12, gaps=(0, 0.3, 1.2)):
    """Scores by rater, item and system. Raters and items have their own taste for each system."""
    rng, systems = np.random.default_rng(seed), len(gaps)
    shapes = [(raters, 1, 1), (1, items, 1), (raters, 1, systems), (1, items, systems), (raters, items, systems)]
    return (3 + np.array(gaps) + sum(0.5 * rng.normal(size=shape) for shape in shapes)).round().clip(1, 5)


def rated(scores):
    return [Rating(f"r{r}", f"i{i}", "ABC"[s], "fluency", own) for (r, i, s), own in np.ndenumerate(scores)]


def test_means_and_tests_equal_the_libraries():
    scores = simulated()
    found, groups = Analysis.of(rated(scores)), np.indices(scores.shape[:2]).reshape(2, -1).T

    def clustered(values):
        """By raters and items, but never narrower than by either."""
        model, ways = sm.OLS(values.ravel(), np.ones(values.size)), (groups, *groups.T)
        error = max(model.fit(cov_type="cluster", cov_kwds={"groups": own}).bse[0] for own in ways)
        return *stats.t.interval(0.95, 7, values.mean(), error), 2 * stats.t.sf(abs(values.mean()) / error, 7)

    for own, (a, b) in zip(found.comparisons, itertools.combinations(range(3), 2), strict=True):
        test, fit = (
            stats.mannwhitneyu(scores[..., a].ravel(), scores[..., b].ravel()),
            clustered(scores[..., a] - scores[..., b]),
        )
        assert (own.mann_whitney_u, own.mann_whitney_p) == pytest.approx(tuple(test))
        assert (own.low, own.high, own.paired_p) == pytest.approx(fit)
    assert (found.means[0].low, found.means[0].high) == pytest.approx(clustered(scores[..., 0])[:2])
    for name in ("paired_p", "mann_whitney_p"):
        holm = multipletests([getattr(own, name) for own in found.comparisons], method="holm")[1]
        assert [getattr(own, f"{name}_holm") for own in found.comparisons] == pytest.approx(holm)
    assert found.agreement[0].fleiss_kappa == pytest.approx(fleiss_kappa(aggregate_raters(scores.reshape(8, -1).T)[0]))


def test_with_one_rater_the_paired_test_is_students():
    scores = simulated(raters=1)
    expected = stats.ttest_rel(scores[0, :, 0], scores[0, :, 1]).pvalue
    assert Analysis.of(rated(scores)).comparisons[0].paired_p == pytest.approx(expected)


def test_equal_systems_seldom_pass_the_paired_test_though_they_often_pass_mann_whitney():
    tests = [Analysis.of(rated(simulated(seed, gaps=(0, 0)))).comparisons[0] for seed in range(150)]
    assert np.mean([own.paired_p < 0.05 for own in tests]) < 0.08
    assert np.mean([own.mann_whitney_p < 0.05 for own in tests]) > 0.2


@given(st.lists(st.lists(st.sampled_from([1, 2, 3, 5, np.nan]), min_size=4, max_size=4), min_size=2, max_size=9))
def test_alpha_equals_the_librarys_with_gaps(units):
    table = np.array([[1, 2, 5, np.nan], *units])
    places = np.nonzero(~np.isnan(table))
    for level in ("ordinal", "interval"):
        expected = krippendorff.alpha(table.T, level_of_measurement=level)
        assert statistics.krippendorff_alpha(places[0], table[places], level == "ordinal") == pytest.approx(expected)


def test_the_ratings_that_a_difference_needs_match_a_power_analysis():
    scores = simulated(raters=1, items=30, gaps=(0, 0.45))
    gaps, (found,) = scores[0, :, 0] - scores[0, :, 1], Analysis.of(rated(scores)).comparisons
    expected = sm.stats.TTestPower().solve_power(abs(gaps.mean()) / gaps.std(ddof=1), alpha=0.05, power=0.8)
    assert found.ratings + found.more_ratings == pytest.approx(expected, rel=0.02)


def test_bradley_terry_equals_a_logistic_regression():
    rng = np.random.default_rng(0)
    sides = np.array([rng.permutation(4)[:2] for _ in range(300)])
    wins = (rng.normal(size=300) + 0.5 * (sides[:, 0] - sides[:, 1]) > 0) * 1.0
    games = enumerate(zip(sides.tolist(), wins, strict=True))
    found = Analysis.of([Rating(str(i), str(i), str(a), "c", won, str(b)) for i, ((a, b), won) in games])
    fit = sm.Logit(wins, (np.eye(4)[sides[:, 0]] - np.eye(4)[sides[:, 1]])[:, 1:]).fit(disp=0, cov_type="HC0")
    centring = (np.eye(4) - 0.25)[:, 1:]
    strengths = sorted(found.bradley_terry, key=lambda own: own.system)
    assert [own.value for own in strengths] == pytest.approx(centring @ fit.params, abs=1e-6)
    errors = np.sqrt(np.diag(centring @ fit.cov_params() @ centring.T))
    assert [own.high - own.value for own in strengths] == pytest.approx(1.97 * errors, rel=0.01)


@given(
    st.lists(st.tuples(*[st.sampled_from("abc")] * 3, st.sampled_from([0, 0.5, 1])), min_size=1, max_size=8),
    st.booleans(),
)
def test_any_few_ratings_give_finite_figures(rows, paired):
    ratings = [Rating(r, i, s, "c", score, "z" * paired) for r, i, s, score in rows]
    found = Analysis.of(ratings)
    figures = [
        value
        for row in found.means + found.comparisons + found.agreement + found.bradley_terry
        for value in vars(row).values()
    ]
    assert np.isfinite([value for value in figures if isinstance(value, float)]).all()


def test_metrics_and_the_scorer_are_correlated_reply_by_reply(saved, bot):
    rows = [
        (own.turns[0], own.turns[1], " ".join(own.turns[1].split()[: i % 4 + 1]), i % 5 + 1)
        for i, own in enumerate(GREEK[:12])
    ]
    lines = [
        f"r\t{i}\tA\tc\t{score}\t{history}\t{true}\t{reply}" for i, (history, true, reply, score) in enumerate(rows)
    ]
    table = saved("\n".join(["\t".join([*HEADER, "history", "reference", "reply"]), *lines]), "r.tsv")
    found = {own.metric: own for own in lalia.survey.report(table, metrics="chrf", bot=bot).people.correlations}
    people = [row[3] for row in rows]
    assert found["chrf"].spearman == pytest.approx(
        stats.spearmanr([sentence_chrf(r, [t]).score for _, t, r, _ in rows], people)[0]
    )
    ranked = lalia.rank(bot, [{"messages": [history], "candidates": [reply]} for history, _, reply, _ in rows])
    assert found["scorer"].pearson == pytest.approx(stats.pearsonr([own.scores[0] for own in ranked], people)[0])


def test_a_table_as_people_save_it_gives_the_same_report(saved, tmp_path):
    ratings = rated(simulated(raters=2, items=3) / 2)
    rows = [
        (own.score, own.rater, own.item, own.system.lower() if i > 5 else own.system, own.criterion)
        for i, own in enumerate(ratings)
    ]
    rows = [
        ("Βαθμολογίες",),
        (),
        ("Score", " Rater", "ITEM", "System", "Criterion"),
        *rows,
        (),
        ("NA", "r1", "i1", "A", "fluency"),
    ]
    text = "\r\n".join(";".join(str(cell).replace(".", ",") for cell in row) for row in rows)
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "r.xlsx")
    for file in (saved(text, "r.csv", "utf-16"), tmp_path / "r.xlsx"):
        assert lalia.survey.report(file).people == Analysis.of(ratings)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("r,i,A,c,good", "line 2: the score 'good'"),
        ("r,,A,c,3", "line 2: the item is empty"),
        ("r,i,A,c,3,5", "more cells"),
        ("", "no ratings"),
    ],
)
def test_a_broken_table_is_named(saved, row, message):
    with pytest.raises(LaliaError, match=message):
        lalia.survey.report(saved(f"{','.join(HEADER)}\n{row}\n", "r.csv"))

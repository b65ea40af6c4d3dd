import csv
import json
import re
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import httpx2 as httpx
import pytest
from raters import Rater

import lalia
from lalia import LaliaError
from lalia.survey import fieldwork


def means(findings):
    return {own.system: own.value for own in findings.means}


def test_blind_shuffled_balanced_ratings_go_to_the_right_systems(create, link):
    url, orders = link(survey := create(overlap=2)), set()
    for number in range(8):
        rater = Rater(url, age="25–34" if number % 2 else "ninety")
        while rater.replies:
            assert not re.search("zebra|walrus|true repl", rater.seen + str(rater.http.cookies))
            orders.add(tuple(text.split()[0] for text in rater.replies if not text.startswith("To show")))
            rater.send(rater.form())
        if number == 1:
            assert lalia.survey.report(survey).people.items == 3
    findings = lalia.survey.report(survey)
    assert means(findings.people) == {"zebra": 3, "walrus": 1, "true replies": 5}
    assert set(Counter((own.item, own.system, own.criterion) for own in findings.collected.ratings).values()) == {4}
    assert (findings.people.items, findings.collected.ages, len(orders) >= 4) == (6, {"25–34": 4}, True)
    assert findings.people.agreement[0].krippendorff_alpha == 1


def test_pairs_give_win_rates_and_strengths(create, link):
    url = link(survey := create(form="pairs", pages=6, overlap=1))
    for _ in range(3):
        Rater(url).finish()
    found = lalia.survey.report(survey).people
    assert means(found) == {"zebra": 0.5, "walrus": 0, "true replies": 1}
    assert {own.ratings for own in found.comparisons} == {6}
    assert [own.system for own in sorted(found.bradley_terry[:3], key=lambda own: own.value)] == [
        "walrus",
        "zebra",
        "true replies",
    ]


@pytest.mark.parametrize("form", ["scales", "pairs"])
def test_a_rater_who_fails_a_check_is_left_out(create, link, form):
    url = link(survey := create(form=form))
    for attentive in (True, False):
        Rater(url, attentive).finish()
    assert [lalia.survey.report(survey, keep_failed=keep).people.raters for keep in (False, True)] == [1, 2]
    assert "Failed an attention check: 1, left out" in str(lalia.survey.report(survey))


def test_an_abandoned_page_is_given_out_again(create, link, monkeypatch):
    url = link(create(overlap=1))
    first, second = (re.search(r"Ερώτηση \d", Rater(url).seen)[0] for _ in range(2))
    monkeypatch.setattr(fieldwork, "HELD_SECONDS", -5)
    assert second != first == re.search(r"Ερώτηση \d", Rater(url).seen)[0]


def test_sending_twice_counts_once_and_nobody_answers_for_another(create, link):
    url = link(survey := create(checks=0))
    one, other = Rater(url), Rater(url)
    form = one.form()
    assert other.send(form) == 403
    assert httpx.post(url, data=form).status_code == 403
    assert [one.send(own) for own in (form, form | {"reply1-fluency": 2}, one.consent)] == [200] * 3
    assert "Page 2 of 3" in one.seen
    findings = lalia.survey.report(survey)
    assert (findings.people.ratings, means(findings.people)) == (6, {"zebra": 3, "walrus": 1, "true replies": 5})


@pytest.mark.parametrize("wrong", ["", "6", "1.0", "tie"])
def test_an_incomplete_page_comes_back_with_what_was_filled_in(create, link, wrong):
    rater = Rater(link(survey := create(checks=0)))
    assert rater.send(rater.form() | {"reply2-fluency": wrong, "comment": "</textarea>"}) == 400
    assert (rater.seen.count(" checked"), "&lt;/textarea&gt;" in rater.seen) == (5, True)
    with pytest.raises(LaliaError, match="no ratings yet"):
        lalia.survey.report(survey)


def test_only_the_link_is_served_and_a_rater_can_go_on_elsewhere(create, link, monkeypatch):
    rater = Rater(url := link(survey := create()))
    rater.send(rater.form())
    paths = ["/", "/report", "/survey.sqlite"]
    assert {httpx.get(base + path).status_code for base in (url, url.rpartition("/")[0]) for path in paths[1:]} == {404}
    assert httpx.get(url.rpartition("/")[0]).status_code == httpx.get(url + "?resume=1").status_code == 404
    assert (
        "Page 2 of 3" in httpx.get(url + re.search(r'href="(\?resume=\w+)"', rater.seen)[1], follow_redirects=True).text
    )
    assert "needs a cookie" in httpx.post(url, data={"token": "a" * 32}).text
    assert httpx.post(url, content=b"a" * 2**21).status_code == 413
    assert survey.stat().st_mode & 0o077 == 0
    monkeypatch.setattr(fieldwork, "MAX_RATERS", 1)
    assert "all the raters" in Rater(url).seen


def test_a_confirmed_rating_survives_kill_9_and_no_address_is_stored(create):
    command = [sys.executable, "-m", "lalia", "survey", "serve", survey := create(checks=0), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            rater = Rater(process.stderr.readline().split()[-1])
            rater.send(form := rater.form())
        finally:
            process.kill()
    stored = b"".join(path.read_bytes() for path in survey.iterdir())
    assert not re.search(rb"127\.0\.0\.1|httpx|" + rater.consent["token"].encode(), stored)
    with lalia.survey.serve(survey, port=0, wait=False) as again:
        rater.url = again.url
        assert (rater.send(form), "Page 2 of 3" in rater.seen) == (200, True)
    assert lalia.survey.report(survey).people.ratings == 6


def test_replies_and_comments_stay_text_and_the_export_gives_the_same_report(create, link, tmp_path):
    url = link(survey := create(first="=SUM(1)<script>"))
    for _ in range(6):
        rater = Rater(url)
        assert "<script>" not in rater.seen
        rater.finish(comment="@cmd <img src=x>\r\nδεύτερη γραμμή")
    findings = lalia.survey.report(survey, out=tmp_path / "report")
    assert "<img src=x>" not in (tmp_path / "report/report.html").read_text(encoding="utf-8")
    for name in ("ratings", "comments"):
        with open(tmp_path / f"report/{name}.csv", encoding="utf-8-sig", newline="") as file:
            assert {cell[0] for row in csv.reader(file) for cell in row if cell} & set("'=@") == {"'"}
    assert findings.people.correlations
    assert lalia.survey.report(tmp_path / "report/ratings.csv").people == findings.people
    lalia.survey.report(survey, out=tmp_path / "report")
    for source, out in ((survey, tmp_path), (tmp_path / "report/ratings.csv", tmp_path / "report")):
        with pytest.raises(LaliaError, match="not a report"):
            lalia.survey.report(source, out=out)


@pytest.mark.parametrize("form", ["scales", "pairs"])
def test_a_model_fills_in_the_same_form_and_is_kept_apart(create, link, server, form, tmp_path):
    def answer(messages):
        page = json.loads(messages[-1]["content"])
        if len(server.requests) == 2:
            return "I would rather not."
        liked = {name: 4 if text[0] == "Δ" else 2 for name, text in page.items() if name != "conversation"}
        keys = json.loads(messages[0]["content"].rpartition("The keys: ")[2])
        best = "tie" if 4 not in liked.values() else max(liked, key=liked.get)
        return f"```json\n{json.dumps({key: liked.get(key.split('-')[0], best) for key in keys})}\n```"

    server.answer, survey = answer, create(form=form)
    Rater(link(survey)).finish()
    people, pages = lalia.survey.report(survey).people, 6 if form == "scales" else 18
    endpoint = lalia.Endpoint(server.url, concurrency=1)
    assert [lalia.survey.judge(survey, model="big", endpoint=endpoint) for _ in range(3)] == [pages - 1, pages, pages]
    assert len(server.requests) == pages + 1
    assert not re.search("zebra|walrus", json.dumps(server.requests))
    findings = lalia.survey.report(survey, out=tmp_path / "report")
    assert findings.people == people
    assert means(findings.model_labelled["big"])["walrus"] == (4 if form == "scales" else 1)
    assert "Model-labelled by big" in (tmp_path / "report/tables.tex").read_text(encoding="utf-8")
    assert list(lalia.survey.report(tmp_path / "report/ratings.csv").model_labelled) == ["big"]


def test_a_newer_or_damaged_survey_is_named(create):
    with closing(sqlite3.connect((survey := create()) / "survey.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(LaliaError, match="newer Lalia"):
        lalia.survey.report(survey)
    (survey / "survey.sqlite").write_text("nonsense" * 100)
    with pytest.raises(LaliaError, match="not a database"):
        lalia.survey.serve(survey, port=0)

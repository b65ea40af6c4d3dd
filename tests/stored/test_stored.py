"""format-1.tar.xz holds a bot and an unfinished build as format 1 wrote them, with their data and base model.

The towers' weights were coarsened, to keep it small, before its expected values were recorded.
"""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import httpx2 as httpx
import pytest

import lalia


@pytest.fixture
def stored(tmp_path, monkeypatch, fp32):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text(encoding="utf-8"))


def test_a_bot_of_format_1_gives_the_scores_that_it_gave(stored, capsys, monkeypatch):
    assert lalia.rank("bot", stored["question"])[0].scores == pytest.approx(stored["scores"], abs=0.2)
    monkeypatch.setenv("LALIA_RUNTIME", "torch")
    assert lalia.rank("bot", stored["question"])[0].scores == pytest.approx(stored["scores"], abs=1e-3)
    result = lalia.eval("bot", [lalia.Dialogue.of("Γεια σου!", "Τι κάνεις;")], metrics="bits_per_char")
    assert result.metrics["bits_per_char"].value == pytest.approx(stored["bits_per_char"], rel=1e-4)
    assert "no record of its training dialogues" in capsys.readouterr().err
    assert lalia.chat("bot").say("Γεια")


def test_a_build_begun_in_format_1_goes_on(stored, capsys):
    bot = lalia.build("data.jsonl", "unfinished", base="base", encoder="base", steps=4)
    assert "going on from step 2" in capsys.readouterr().err
    assert bot.generator.model.template.blank is None


def test_a_survey_of_format_1_keeps_its_ratings_and_its_raters(tmp_path):
    with closing(sqlite3.connect(tmp_path / "survey.sqlite")) as database:
        database.executescript(Path(__file__).with_name("survey-1.sql").read_text(encoding="utf-8"))
    (tmp_path / "text.toml").write_text('lang = "en"')
    found = [(own.system, own.value, own.ratings) for own in lalia.survey.report(tmp_path).people.means]
    assert found == [("old", 3, 3), ("true replies", 5, 3)]
    with lalia.survey.serve(tmp_path, port=0, wait=False) as server:
        assert "Page 2 of 2" in httpx.get(server.url, params={"resume": "a" * 32}, follow_redirects=True).text

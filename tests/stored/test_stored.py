"""Each archive holds a bot as the code of its format wrote it. That of format 1 also has an unfinished build.

The towers' weights were coarsened, to keep them small, before the expected values were recorded.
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
def stored(request, tmp_path, monkeypatch, fp32):
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("stored", [1, 2, 3], indirect=True)
def test_a_bot_of_each_format_gives_the_scores_that_it_gave(stored, capsys, monkeypatch):
    assert lalia.rank("bot", stored["question"])[0].scores == pytest.approx(stored["scores"], abs=0.2)
    monkeypatch.setenv("LALIA_RUNTIME", "torch")
    assert lalia.rank("bot", stored["question"])[0].scores == pytest.approx(stored["scores"], abs=1e-3)
    result = lalia.eval("bot", [lalia.Dialogue.of("Γεια σου!", "Τι κάνεις;")], metrics="bits_per_char")
    assert result.metrics["bits_per_char"].value == pytest.approx(stored["bits_per_char"], rel=1e-4)
    assert ("no record of its training dialogues" in capsys.readouterr().err) != Path("bot/seen.safetensors").exists()
    assert lalia.chat("bot").say("Γεια")


@pytest.mark.parametrize("stored", [3], indirect=True)
def test_a_bot_of_format_3_keeps_its_styles_and_its_documents(stored):
    bot = lalia.load("bot")
    assert (list(bot.styles), bot.manifest.documents.sentences) == (["formal"], 1)
    assert bot.styles["formal"].odds("Τι θέλετε να σας φέρω;") > bot.styles["formal"].odds("Τι θέλεις να σου φέρω;")
    assert lalia.chat(bot, mode="generate", style="formal").say("Γεια")


@pytest.mark.parametrize("stored", [1], indirect=True)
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

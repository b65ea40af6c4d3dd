"""format-1.tar.xz holds a bot and an unfinished build as format 1 wrote them, with their data and base model.

The towers' weights were coarsened, to keep it small, before its expected values were recorded.
"""

import json
import tarfile
from pathlib import Path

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

import json
import os
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from standins import GREEK

import lalia
from lalia import Dialogue, LaliaError, Message
from lalia.building.tuning import best_beyond_noise
from lalia.building.workspace import Workspace

DATA = GREEK[:30]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_manifest_records_how_the_bot_was_made(bot):
    manifest = json.loads((bot.folder / "manifest.json").read_text(encoding="utf-8"))
    assert (manifest["lalia_format"], manifest["language"]["code"], manifest["settings"]["steps"]) == (3, "el", 150)
    assert manifest["data"]["train"]["dialogues"] + manifest["data"]["valid"]["dialogues"] == 120
    assert os.listdir(bot.folder.parent) == ["greek"]
    assert len({path.stat().st_mode for path in bot.folder.rglob("*.*")}) == 1


def test_given_validation_replies_stay_out_of_the_bot(small, tmp_path):
    built = lalia.build(DATA, tmp_path / "bot", valid=GREEK[300:305], **small)
    assert set(built.index.texts) == {reply for dialogue in DATA for reply in dialogue.replies}


def test_an_assistant_in_another_script_with_markup_in_its_text(small, checkpoint, tmp_path):
    places = ["학교", "병원", "시장", "공원", "은행", "서점", "식당", "극장"]
    system = Message("친절하게 답하세요.", "system")
    data = [
        Dialogue((system, Message(f"{p} 어디 있어요? <script>"), Message(f"{p} 여기서 {i}분 걸려요 <b>", "assistant")))
        for i, p in enumerate(places)
    ]
    built = lalia.build(data, tmp_path / "<i>", **small | {"base": checkpoint("llama")})
    assert built.manifest.language.code == "ko"
    assert sorted(built.index.texts) == sorted(dialogue.turns[1] for dialogue in data)
    assert lalia.chat(built).say("공원 어디 있어요? <script>") == "공원 여기서 3분 걸려요 <b>"
    page = (built.folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert not any(markup in page for markup in ("<script", "<b>", "<i>", "src=", "href="))


def test_minutes_bound_the_build(small, tmp_path):
    start = time.monotonic()
    lalia.build(GREEK * 3, tmp_path / "bot", **small | {"steps": 10**7, "minutes": 0.25})
    assert time.monotonic() - start < 25


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([Dialogue.of("Γεια")] * 5, {}, "no reply to learn from"),
        ([], {}, "no reply to learn from"),
        (DATA, {"lang": "gr"}, "Unknown language 'gr'"),
        (DATA, {"base": "no/such-model"}, "presets: tiny"),
        (DATA, {"minutes": 0}, "above 0"),
        (DATA, {"vocabulary": "big"}, "auto, keep, trim, extend"),
    ],
)
def test_bad_input_leaves_nothing_behind(small, tmp_path, data, options, message):
    with pytest.raises(LaliaError, match=message):
        lalia.build(data, tmp_path / "bot", **small | options)
    assert not os.listdir(tmp_path)


def test_a_full_disk_is_found_before_training(small, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100_000))
    monkeypatch.setattr("lalia.training.update.Updater.update", None)
    with pytest.raises(LaliaError, match="Not enough space"):
        lalia.build(DATA, tmp_path / "bot", **small)


@pytest.mark.parametrize("taken", ["bot", "bot/thesis.txt", "bot/manifest.json", "bot.partial/notes.txt"])
def test_other_files_are_never_replaced(small, tmp_path, taken):
    (tmp_path / taken).parent.mkdir(exist_ok=True)
    (tmp_path / taken).write_text("{}")
    with pytest.raises(LaliaError, match="--out"):
        lalia.build(DATA, tmp_path / "bot", overwrite=True, **small)
    assert contents(tmp_path) == {taken: b"{}"}


def test_a_bot_is_replaced_only_when_asked_and_only_by_a_whole_one(bot, small, tmp_path, monkeypatch):
    out = shutil.copytree(bot.folder, tmp_path / "bot")
    with pytest.raises(LaliaError, match="already holds a bot"):
        lalia.build(DATA, out, **small)
    (out / "notes.txt").touch()
    with pytest.raises(LaliaError, match=r"notes\.txt"):
        lalia.build(DATA, out, overwrite=True, **small)
    (out / "notes.txt").unlink()

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("lalia.models.causal.CausalModel.save", full)
        with pytest.raises(LaliaError, match="No space left"):
            lalia.build(DATA, out, overwrite=True, **small)
    assert contents(out) == contents(bot.folder)
    monkeypatch.setattr("lalia.training.update.Updater.update", None)
    assert lalia.build(DATA, out, overwrite=True, **small).manifest.settings["steps"] == 6
    assert os.listdir(tmp_path) == ["bot"]


def test_two_builds_cannot_share_a_folder(small, tmp_path):
    with Workspace(tmp_path / "bot", False).claimed("first"):
        with pytest.raises(LaliaError, match="Another build"):
            lalia.build(DATA, tmp_path / "bot", **small)
        assert (tmp_path / "bot.partial").exists()


KILLED_AFTER_A_CHECKPOINT = """
import os, signal
from lalia.cli.main import main
from lalia.training.checkpoint import Checkpoints
save = Checkpoints.save
def dying(self, histories, groups):
    save(self, histories, groups)
    if "generator" in histories[0].name and histories[0].step == 4:
        os.kill(os.getpid(), signal.SIGKILL)
Checkpoints.due, Checkpoints.save = True, dying
main()
"""


def test_a_killed_build_resumes_to_the_same_bot(small, tmp_path, jsonl, capsys):
    data, out = jsonl(DATA), tmp_path / "bot"
    options = [f"--{name}={value}" for name, value in small.items()]
    command = [sys.executable, "-c", KILLED_AFTER_A_CHECKPOINT, "build", data, f"--out={out}", *options]
    assert subprocess.run(command, check=False).returncode == -9
    with pytest.raises(LaliaError, match="not built yet"):
        lalia.load(out)
    with pytest.raises(LaliaError, match="unfinished build with other data"):
        lalia.build(DATA[1:], out, **small)
    lalia.build(data, out, **small)
    assert "going on from step 4" in capsys.readouterr().err
    lalia.build(data, tmp_path / "whole", **small)
    resumed, whole = contents(out), contents(tmp_path / "whole")
    assert [name for name in whole if whole[name] != resumed[name]] == ["report.html"]


def test_validation_changes_the_policy_only_beyond_noise():
    default = np.zeros(4)
    assert best_beyond_noise([default, np.array([1.0, -1.0, 1.0, -0.8])]) == 0
    assert best_beyond_noise([default, np.array([1.0, -1.0, 1.0, -0.8]), np.full([4], 0.02)]) == 2

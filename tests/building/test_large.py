import json
import pickle

import pytest
from standins import GREEK

import lalia
from lalia import LaliaError
from lalia.building import job, made, streaming
from lalia.data import mapped
from lalia.data.mapped import Mapped
from lalia.data.seen import Seen
from lalia.objectives.next_token import NextToken

LINES = [json.dumps(own.to_json(), ensure_ascii=False) for own in GREEK[:150]]


@pytest.fixture(autouse=True)
def _few_lines_are_many(monkeypatch):
    monkeypatch.setattr(mapped, "LEAST_LINES", 100)
    monkeypatch.setattr(job, "HELD_A_MINUTE", 3)


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("\n", "\n\n")])
def test_a_mapped_file_has_the_dialogues_of_a_read_one(saved, start, end):
    lines = pickle.loads(pickle.dumps(Mapped.of(path := saved(start + end.join(LINES), "a.jsonl"))))
    found, expected = lines.read(range(len(lines)), []), lalia.read(path)
    assert (found, [own.place for own in found]) == (expected, [own.place for own in expected])


def test_other_files_are_read_whole(saved):
    rows = "\n".join(json.dumps({"question": f"Why {i}?", "answer": "So."}) for i in range(200))
    files = saved(rows, "a"), saved("\n".join(LINES[:99]), "b"), saved("\n".join(LINES), "c", "utf-16")
    assert [Mapped.of(path) for path in files] == [None] * 3


def test_a_stream_leaves_out_validation_copies_and_broken_lines(saved, prepared):
    model, lines = prepared("gpt2"), Mapped.of(saved("\n".join([*LINES, '{"messages": [{"role"'])))
    objective = streaming.Streamed(lines, Seen.of(GREEK[:2]), "el", NextToken.examples(model, GREEK[9:10])[0])
    assert objective.batch(model, [0, 1, 2, 150], None)[0] == NextToken.examples(model, GREEK[2:3], openings=True)
    assert objective.faults == [f"{lines.path}, line 151: not valid JSON."]


def test_a_build_holds_a_sample_and_trains_on_the_rest(saved, small, tmp_path):
    bot = lalia.build(saved("\n".join(LINES)), tmp_path / "bot", **small | {"steps": 40})
    assert bot.manifest.data["train"].dialogues < 30
    assert "Training on the rest of the file" in (bot.folder / "report.html").read_text(encoding="utf-8")
    assert Seen.load(bot.folder).has(GREEK[:150] + GREEK[300:310]) == [True] * 150 + [False] * 10


def test_a_broken_line_in_the_sample_is_named_before_any_training(saved, tmp_path):
    with pytest.raises(LaliaError, match=r"line \d+: not valid JSON"):
        lalia.build(saved("\n".join(LINES[:60] + [line[:-5] for line in LINES])), tmp_path / "bot", base="no/such")


def test_plain_dialogues_leave_room_for_those_that_were_made():
    own = job.Job.prepare(GREEK[:100], None, job.Settings("el"))
    assert made.plain_beside(own, [], 10) == own.train
    kept = made.plain_beside(own, [lalia.Dialogue.of("a" * 2_000, "b" * 1_000)], 5_000)
    assert len("".join(t for d in kept[:-1] for t in d.turns)) < 2_000 <= len("".join(t for d in kept for t in d.turns))

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standins import GREEK

import lalia
from lalia import LaliaError
from lalia.batching import Parts
from lalia.building import job, made, streaming
from lalia.building.generation import generator_stage
from lalia.data import mapped
from lalia.data.mapped import Losses, Mapped
from lalia.data.seen import Seen
from lalia.models.hub import fetch
from lalia.objectives.next_token import NextToken
from lalia.systems.low_resource import LowResource
from lalia.systems.recipe import read_recipe
from lalia.training import Task
from lalia.training.feed import Feed
from lalia.vocabulary.fit import Savings

LINES = [json.dumps(own.to_json(), ensure_ascii=False) for own in GREEK[:150]]


@pytest.fixture(autouse=True)
def _few_lines_are_many(monkeypatch):
    monkeypatch.setattr(mapped, "LEAST_LINES", 100)
    monkeypatch.setattr(job, "HELD_A_MINUTE", 3)
    monkeypatch.setattr(streaming, "PART_LINES", 40)


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("\n", "\n\n")])
def test_a_mapped_file_has_the_dialogues_of_a_read_one(saved, start, end):
    lines = Mapped.of(path := saved(start + end.join(LINES), "a.jsonl"))
    found, expected = lines.read(range(len(lines)), Losses()), lalia.read(path)
    assert (found, [own.place for own in found]) == (expected, [own.place for own in expected])


def test_other_files_are_read_whole(saved):
    rows = "\n".join(json.dumps({"question": f"Why {i}?", "answer": "So."}) for i in range(200))
    files = saved(rows, "a"), saved("\n".join(LINES[:99]), "b"), saved("\n".join(LINES), "c", "utf-16")
    assert [Mapped.of(path) for path in files] == [None] * 3


def test_a_stream_leaves_out_validation_copies_and_names_what_it_cannot_read(saved, capsys):
    lines = Mapped.of(saved("\n".join([*LINES, '{"messages": [{"role"', '{"messages": ["Ναι;", "", "Όχι."]}'])))
    stream = streaming.Stream(lines, [], GREEK[:2], "el")
    parts = stream.parts(lambda part: [own.turns for own in part])
    found = [turns for number in range(parts.count) for turns in parts.make(number)]
    assert (parts.count, found[:-1]) == (4, [own.turns for own in GREEK[2:150]])
    assert len([*stream.dialogues()]) == 151
    said = " ".join(capsys.readouterr().err.split())
    assert "messages without text: 1" in said
    assert "line 151: not valid JSON" in said


@given(st.integers(0, 40), st.integers(0, 5))
def test_a_feed_passes_over_every_part_and_resumes_without_reading_earlier_ones(skip, held):
    def make(part):
        asked.append(part)
        return ["abc"[part] + str(i) for i in range(4)]

    asked, task = [], Task(NextToken(), [str(i) for i in range(held)], batch_examples=2, more=Parts(3, make, "a"))
    whole = Feed(task, "seed", 0)
    steps = [whole.take() for _ in range(skip + 20)]
    assert len({own for batch in steps[: whole.steps_an_epoch] for own in batch}) == held + 12
    asked.clear()
    resumed = Feed(task, "seed", skip)
    assert (resumed.take(), len(asked) <= 2) == (steps[skip], True)
    assert [resumed.take() for _ in range(19)] == steps[skip + 1 :]


def test_a_build_holds_a_sample_and_trains_on_the_rest(saved, small, tmp_path):
    bot = lalia.build(saved("\n".join(LINES)), tmp_path / "bot", **small | {"steps": 40})
    assert bot.manifest.data["train"].dialogues < 30
    assert "Training on the rest of the file" in (bot.folder / "report.html").read_text(encoding="utf-8")
    assert Seen.load(bot.folder).has(GREEK[:150] + GREEK[300:310]) == [True] * 150 + [False] * 10


@pytest.mark.parametrize(("k", "count"), [("all", 150), (10, 12), (60, 62)])
def test_a_recipe_trains_on_its_k_of_a_mapped_file(saved, small, tmp_path, k, count):
    changes = {"model": str(small["base"]), "encoder": str(small["encoder"]), "k": k, "training.epochs": 1}
    recipe = saved(f"[data]\ntrain = {str(saved(chr(10).join(LINES), 'a.jsonl'))!r}", "recipe.toml")
    bot = lalia.train(recipe, tmp_path / "bot", set=changes | {"decoding.max_tokens": 2})
    assert count <= sum(Seen.load(bot.folder).has(GREEK[:150])) <= count + 2


@pytest.mark.parametrize("approach", ["cross-lingual", "multitask"])
def test_a_recipe_reads_the_openings_of_a_mapped_source(saved, jsonl, small, tmp_path, monkeypatch, approach):
    stages, data = [], {"train": str(jsonl(GREEK[200:240])), "source": str(saved("\n".join(LINES), "a.jsonl"))}
    monkeypatch.setattr(LowResource, "_run", lambda self, model, stage, *_: stages.append((model, stage.tasks[0])))
    values = {"model": str(small["base"]), "approach": approach, "k": 8, "data": data | {"most": {"turns": 2}}}
    recipe, corpus, _ = read_recipe(values, "recipe", tmp_path)
    system = LowResource(recipe, corpus, None)
    trained = system.train(*system.prepare(fetch(recipe.base)))
    model, task = stages[0]
    parts = [task.train, *map(task.more.make, range(task.more.count))]
    texts = [[model.tokenizer.decode(own.ids) for own in part] for part in parts]
    own = [sum(any(d.turns[1] in text for d in corpus.train) for text in part) for part in texts]
    assert own == ([0, 3, 3, 2] if approach == "multitask" else [0] * 4)
    source = 150 - len(corpus.source_valid + corpus.source_test)
    assert (sum(map(len, parts)) - sum(own), len([*trained.source])) == (source, source)
    assert max(window.ids.count(model.template.end) for part in parts for window in part) <= 3


def test_a_study_finds_its_test_dialogues_in_all_of_a_mapped_file(saved, jsonl, small, tmp_path):
    data = {"data.train": str(saved("\n".join(LINES), "a.jsonl")), "data.test": str(jsonl(GREEK[140:160]))}
    changes = data | {"models": str(small["base"]), "approaches": "native", "k": 100}
    findings = lalia.study(saved("", "study.toml"), tmp_path / "out", set=changes, run=False)
    assert (len(findings.plan.corpus.train) < 30, findings.leaked) == (True, 10)


def test_a_build_borrows_from_a_sample_of_a_mapped_source(saved):
    own = job.Job.prepare(GREEK[200:240], None, job.Settings("el")).borrowing(saved("\n".join(LINES)), None)
    assert len(own.borrowed.source + own.borrowed.source_valid) == 120


def test_a_broken_line_in_the_sample_is_named_before_any_training(saved, tmp_path):
    with pytest.raises(LaliaError, match=r"line \d+: not valid JSON"):
        lalia.build(saved("\n".join(LINES[:60] + [line[:-5] for line in LINES])), tmp_path / "bot", base="no/such")


def test_plain_dialogues_leave_room_for_those_that_were_made():
    own = job.Job.prepare(GREEK[:100], None, job.Settings("el"))
    assert made.plain_beside(own, [], 10) == own.train
    kept = made.plain_beside(own, [lalia.Dialogue.of("a" * 2_000, "b" * 1_000)], 5_000)
    assert len("".join(t for d in kept[:-1] for t in d.turns)) < 2_000 <= len("".join(t for d in kept for t in d.turns))


def test_little_time_means_smaller_batches_and_less_validation(prepared):
    model, savings = prepared("gpt2"), Savings(1, 1, 0, False, 1, 1)
    long, short = (generator_stage(model, savings, GREEK * 2, GREEK[:100], tokens=n).tasks[0] for n in (1e9, 10_000))
    assert long.valid == NextToken.examples(model, GREEK[:100])
    assert 600 < sum(map(len, short.valid)) < 1_500 < sum(map(len, long.valid))
    assert short.batch_size == long.batch_size // 2

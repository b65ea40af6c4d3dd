"""Each example recipe, shrunk to take seconds, from the file to a bot that every command can use."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import httpx2 as httpx
import pytest
import torch
from standins import GREEK, GREEK_TEXTS

import lalia
from lalia import Dialogue, LaliaError
from lalia.data.writing import write
from lalia.networks.matching import Recurrent, Shape
from lalia.objectives.dual_style import RoundTrip
from lalia.objectives.talks import talks
from lalia.systems.catalogue import SYSTEMS, open_system
from lalia.systems.config import read_toml
from lalia.training import train

EXAMPLES = Path(__file__).parents[2] / "examples"
RANKERS = ["self-supervised-ranker", "zero-resource-ranker"]


@pytest.fixture(scope="module")
def changes(checkpoint, tmp_path_factory):
    few, bert = tmp_path_factory.mktemp("data") / "few.jsonl", str(checkpoint("bert"))
    write(few, GREEK[:30])
    early = {f"training.{name}_epochs": 1 for name in ("context", "language", "knowledge")}
    steps = {f"training.{name}_epochs": 1 for name in ("pre_training", "word_translation", "monolingual")}
    own = {
        "self-supervised-ranker": {"data.train": str(few), "model.base": bert, "training.post_training_epochs": 0.2},
        "zero-resource-ranker": {"data.train": str(few), "model.base": bert},
        "grounded-decoder": {"data.dialogues": str(few), "model.hidden": 16, "training.epochs": 2, **early},
        "reading-generator": {
            "data.dialogues": str(few),
            "model.hidden": 16,
            "training.epochs": 1,
            "training.pre_training_epochs": 1,
        },
        "dual-style": {
            "data.train": str(few),
            "model.base": str(checkpoint("gpt2")),
            "training.first_steps": 2,
            "training.steps": 2,
        },
        "multilingual-qa": {"model.hidden": 16, "model.answer_tokens": 8, "training.epochs": 1, **steps},
    }
    return lambda name, **more: (
        own[name] | {"encoder": bert, "decoding.max_tokens": 4} | {k.replace("__", "."): v for k, v in more.items()}
    )


@pytest.fixture(scope="module")
def trained(changes, tmp_path_factory):
    return cache(
        lambda name: lalia.train(EXAMPLES / f"{name}.toml", tmp_path_factory.mktemp(name) / "bot", set=changes(name))
    )


@pytest.fixture
def system(changes):
    return lambda name, **more: open_system(
        read_toml(str(EXAMPLES / f"{name}.toml"), changes(name, **more)), "recipe", EXAMPLES
    )


@pytest.fixture
def mapped(system, tmp_path, monkeypatch):
    """A system that holds only 20 dialogues of one of its files, and the stages that it would run."""

    def make(name, setting, dialogues):
        monkeypatch.setattr("lalia.data.mapped.LEAST_LINES", 50)
        monkeypatch.setattr("lalia.building.job.HELD_A_MINUTE", 2)
        write(tmp_path / "large.jsonl", dialogues)
        own, stages = system(name, **{setting: str(tmp_path / "large.jsonl")}), []
        own.run = lambda model, given, *_: stages.extend(given)
        return own, own.train(), stages

    return make


@pytest.mark.parametrize(
    ("name", "setting", "stage", "task"),
    [
        ("grounded-decoder", "data__dialogues", 0, 0),
        ("grounded-decoder", "data__dialogues", 1, 0),
        ("reading-generator", "data__dialogues", 0, 0),
        ("zero-resource-ranker", "data__passages", 0, -1),
    ],
)
def test_its_other_files_may_be_mapped(mapped, name, setting, stage, task):
    _, trained, stages = mapped(name, setting, GREEK[100:160])
    found = stages[stage].tasks[task]
    assert 1.5 < len(found.more.make(0)) / len(found.train) < 3
    assert len([*trained.source]) == (0 if name in RANKERS else 60)


def test_the_translations_in_a_mapped_file_stay_together(mapped):
    entries = [
        replace(Dialogue.of(*own.turns[2 * side :][:2]), lang=code).with_extra(parallel=f"n{i}")
        for side, code in enumerate(["el", "en"])
        for i, own in enumerate([own for own in GREEK if len(own.turns) > 3][:40])
    ]
    _, _, stages = mapped("multilingual-qa", "data__train", entries)
    assert all(task.more.make(0) for stage in stages for task in stage.tasks)
    found = [task.more.make(0) for task in stages[-1].tasks]
    assert sorted([own.language for own in part] for part in found) == [["el"] * 30, ["en"] * 30]
    assert {len(own.parallel) for part in found for own in part} == {2}


@pytest.mark.parametrize("name", sorted({*SYSTEMS} - {"multilingual-qa"}))
def test_it_trains_on_all_of_a_mapped_file(mapped, name):
    asked = [replace(own, documents=(own.turns[0],)).with_extra(question="Τι;", answer="το") for own in GREEK[:60]]
    own, _, stages = mapped(name, "data__train", asked)
    task = stages[-1].tasks[0]
    assert (len(own.job.train + own.job.valid), len(own.job.rest)) == (20, 40)
    assert 1.5 < len(more := task.more.make(0)) / len(task.train) < 3
    assert type(more[0]) is type(task.train[0])


@pytest.mark.parametrize("name", SYSTEMS)
def test_its_bot_chats_ranks_is_measured_and_is_served(trained, name, tmp_path):
    bot = lalia.load(trained(name).folder)
    asked = replace(GREEK[40], candidates=tuple(GREEK_TEXTS[:5]), documents=tuple(GREEK_TEXTS[5:12]))
    onward, back = lalia.rank(bot, [asked, replace(asked, candidates=asked.candidates[::-1])])
    assert onward.scores == pytest.approx(back.scores[::-1], abs=1e-3)
    metrics = lalia.eval(bot, GREEK[40:43], sample=4).metrics
    assert ("r@1" in metrics, "bits_per_char" in metrics) == (True, name not in RANKERS)
    with lalia.serve(bot, port=0, wait=False) as server:
        answer = httpx.post(
            f"{server.url}/v1/chat/completions", json={"messages": [{"role": "user", "content": "Γεια"}]}
        )
    assert answer.json()["choices"][0]["message"]["content"] == lalia.chat(bot).say("Γεια")
    with pytest.raises(LaliaError, match="no generator that another runtime can run"):
        lalia.export(bot, tmp_path / "out")
    if name in RANKERS:
        assert (
            len(lalia.rank(bot, replace(asked, candidates=tuple(map(str, range(2_000))), documents=()))[0].scores)
            == 2_000
        )
        assert (lalia.rank(bot, replace(asked, documents=()))[0].scores == onward.scores) == (name == RANKERS[0])
        with pytest.raises(LaliaError, match="has no generator"):
            lalia.reply(bot, asked, mode="generate")
    elif name == "grounded-decoder":
        assert '" title="' in (bot.folder / "report.html").read_text(encoding="utf-8")
    elif name == "reading-generator":
        posed = GREEK[40].with_extra(question="Τι;", answer="καφέ")
        assert [own.answer is None for own in lalia.reply(bot, [posed, GREEK[40]])] == [False, True]
        assert {"answer_exact", "answer_f1"} <= set(lalia.eval(bot, [posed], sample=1).metrics)
    elif name == "dual-style":
        assert {"style_encoder", "style_svm"} <= set(lalia.eval(bot, GREEK[40:42], style="Formal", sample=2).metrics)


def test_alpha_0_trains_as_the_model_without_its_tasks(system):
    weights, off = (
        [],
        {f"training__{name}": False for name in ("next_session", "restoration", "incoherence", "consistency")},
    )
    for more in ({"training__alpha": 0}, off, {}):
        own = system("self-supervised-ranker", training__post_training_epochs=0, training__epochs=0.1, **more)
        torch.manual_seed(0)
        model = Recurrent.of(GREEK_TEXTS[:100], (30, 10), 400, Shape(False, 8, 8))
        train(model, own.stages(model, talks(model.tokenizer, own.job.train, {}), []))
        weights.append(model.embeddings.weight)
    assert (torch.equal(weights[0], weights[1]), torch.equal(weights[0], weights[2])) == (True, False)


@pytest.mark.parametrize("fine_tune", [False, True])
def test_the_grounded_stage_leaves_the_frozen_tensors_bit_identical(system, fine_tune):
    own, before = system("grounded-decoder", training__fine_tune=fine_tune, training__context_epochs=0.1), {}
    last_stage = own.last_stage
    own.last_stage = lambda model: (
        before.update({n: p.clone() for n, p in model.named_parameters()}) or last_stage(model)
    )
    changed = {
        name.split("_")[0] for name, p in own.train().model.named_parameters() if not torch.equal(p, before[name])
    }
    assert changed == ({"context", "language", "knowledge", "grounded"} if fine_tune else {"grounded"})


def test_nothing_is_decoded_before_the_dual_losses_join(system, monkeypatch):
    own = system("dual-style")
    monkeypatch.setattr(own, "run", lambda model, stages: own.histories.extend(stages))
    own.train()
    assert [sum(isinstance(task.objective, RoundTrip) for task in stage.tasks) for stage in own.histories] == [0, 2]


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("self-supervised-ranker", {"model__network": "esim", "model__hidden": 8, "model__embedding": 8}),
        ("reading-generator", {"model__network": "transformer"}),
        ("reading-generator", {"model__network": "seq2seq"}),
        ("reading-generator", {"model__cross_attention": False, "model__self_attention": False}),
        ("multilingual-qa", {"model__network": "pretrained", "training__batch": 36}),
    ],
)
def test_other_networks_train(system, checkpoint, name, more):
    base = {"model__base": str(checkpoint("xlm-roberta"))} if name == "multilingual-qa" else {}
    assert all(history.finished and history.losses for history in system(name, **more, **base).train().histories)


def test_questions_are_made_for_turns_whose_omitted_words_are_known(system, jsonl):
    rewrites = jsonl([Dialogue.of("Πήρα ποδήλατο.", "Είναι κόκκινο;").with_extra(rewrite="Είναι κόκκινο το ποδήλατο;")])
    histories = system("reading-generator", data__rewrites=rewrites, training__question_epochs=1).train().histories
    assert [own.name for own in histories] == ["Asking", "Pre-training", "Replying and reading"]


def test_answers_that_are_no_span_are_counted(system, jsonl, capsys):
    data = [own.with_extra(question="Τι;", answer="ξξξ" if i else own.turns[0]) for i, own in enumerate(GREEK[:30])]
    system("reading-generator", data__train=jsonl(data), data__valid=jsonl(GREEK[30:32], "valid.jsonl"))
    assert "29 of the 30 answers are no span" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "more", "message"),
    [
        ("dual-style", {"system": "dual"}, "no system 'dual'. Choose from: low-resource, self-"),
        ("dual-style", {"training__transfer": False}, "multi_pass goes through the transfer task"),
        ("multilingual-qa", {"data__languages": ["en", "Polish"]}, "Polish has 0 pairs"),
        ("multilingual-qa", {"data__train": "lalia:passages"}, "each of two languages"),
        ("grounded-decoder", {"data__train": "lalia:reading"}, 'no "documents"'),
        ("grounded-decoder", {"model__hiden": 3}, "no setting model.hiden. Did you mean hidden"),
        ("reading-generator", {"data__train": "lalia:grounded"}, 'no "question" and "answer"'),
        ("zero-resource-ranker", {"data__passages": []}, "data.passages is missing"),
        ("zero-resource-ranker", {"data__passages": "lalia:none"}, "Unknown sample 'none'"),
    ],
)
def test_a_mistake_is_named_before_any_training(system, name, more, message):
    with pytest.raises(LaliaError, match=message):
        system(name, **more)

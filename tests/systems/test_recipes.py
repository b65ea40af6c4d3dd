import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standins import ENGLISH, GREEK

import lalia
from lalia import LaliaError
from lalia.batching import by_count
from lalia.objectives.next_token import NextToken
from lalia.systems.approaches import Training, published
from lalia.systems.config import read_toml
from lalia.systems.recipe import read_recipe
from lalia.training import History, Stage, Task
from lalia.training.schedule import Schedule

EXAMPLE = Path(__file__).parents[2] / "examples/low-resource.toml"


@pytest.fixture
def changes(checkpoint, jsonl):
    models = {"model": str(checkpoint("xlm-roberta")), "encoder": str(checkpoint("bert"))}
    return models | {"k": 8, "data.train": jsonl(GREEK[:40]), "data.source": jsonl(ENGLISH, "en.jsonl")}


@pytest.mark.parametrize(
    ("model", "approach", "expected"),
    [
        ("xglm", "cross-lingual", (7e-5, 0, 5)),
        ("mt5", "prompted-multitask", (3e-5, 0, 5)),
        ("greek-bert2bert", "native", (1e-4, 500, 10)),
    ],
)
def test_the_published_settings(model, approach, expected):
    found = Training(**published(model, approach))
    assert (found.rate, found.warmup_steps, found.epochs) == expected
    assert (found.batch, found.weight_decay, found.tuning) == (16, 0.01, "full")


@pytest.mark.parametrize("warmup", [0, 4, 30])
def test_the_schedule_is_linear_after_a_number_of_warmup_steps(warmup):
    history, tasks = History(""), [Task(NextToken(), [])]
    schedule = Schedule(Stage("", tasks, steps=20, rate=1.0, warmup=0, warmup_steps=warmup or None), history, 5)
    for step in range(20):
        assert schedule.rate == pytest.approx((step + 1) / warmup if step < warmup else (20 - step) / (20 - warmup))
        history.losses.append(0.0)


@given(st.lists(st.integers(1, 99), min_size=1, max_size=300), st.integers(1, 20))
def test_batches_of_a_count_cover_everything_once(lengths, count):
    batches = by_count(lengths, count, random.Random(0))
    assert sorted(i for batch in batches for i in batch) == list(range(len(lengths)))
    assert sum(len(batch) != count for batch in batches) <= 1


def test_samples_are_nested_and_depend_on_the_seed():
    _, corpus, _ = read_recipe(read_toml(str(EXAMPLE)), "recipe", EXAMPLE.parent)
    assert corpus.sample(32, 1) == corpus.sample(128, 1)[:32] != corpus.sample(32, 2)
    assert not set(corpus.sample("all", 0)) & set(corpus.valid)


def test_dialogues_can_be_cut_to_their_first_turns():
    whole, cut = (
        read_recipe(read_toml(str(EXAMPLE), own), "recipe", EXAMPLE.parent)[1] for own in ((), ["data.most.turns=2"])
    )
    assert [own.turns for own in cut.train + cut.valid] == [own.turns[:2] for own in whole.train + whole.valid]


@pytest.mark.parametrize("approach", ["prompted-cross-lingual", "zero-shot", "few-shot", "soft-prompt", "distilled"])
def test_a_recipe_makes_a_bot_that_generates(changes, tmp_path, approach):
    lalia.train(EXAMPLE, tmp_path / "bot", set=changes | {"approach": approach, "decoding.max_tokens": 4})
    bot, asked = lalia.load(tmp_path / "bot"), GREEK[50].before(1)
    assert lalia.reply(bot, asked) == lalia.reply(bot, asked, mode="generate")
    assert (bot.manifest.language.code, bot.manifest.settings["approach"]) == ("el", approach)
    assert set(bot.manifest.forgetting) == {"before", "after"}
    assert not (tmp_path / "bot.partial").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("training.epoch=3", r"no setting epoch\. Did you mean epochs"),
        ("data.most.sorce=3", r"no setting data\.most\.sorce\. Did you mean source"),
        ("decoding.beam=3", "Did you mean beams"),
        ("decoding.beams=0", "beams is 0"),
        ("training.rate=-1", "rate is -1. It should be greater than 0"),
        ("k=many", "k is 'many'"),
        ("k=9999", "but there are 4.. training dialogues"),
        ("k=0", "nothing to learn from"),
        ("approach=multitask", r"needs data\.source"),
        ("approach=transfer", "Unknown approach 'transfer'. Choose from: native"),
        ("data.train=nowhere.jsonl", "nowhere.jsonl"),
        ("k", "has no value"),
    ],
)
def test_a_mistake_is_named_before_any_work(tmp_path, change, message):
    with pytest.raises(LaliaError, match=message):
        lalia.train(EXAMPLE, tmp_path / "bot", set=[change])
    assert not list(tmp_path.iterdir())


def test_broken_toml_names_its_line(saved, tmp_path):
    with pytest.raises(LaliaError, match=r"r\.toml is not TOML.*line 2"):
        lalia.train(saved('model = "tiny"\napproach = native\n', "r.toml", "utf-8-sig"), tmp_path / "bot")

import csv
import shutil
from collections import Counter
from pathlib import Path

import pytest
from standins import ENGLISH, GREEK, GREEK_TEXTS
from typer.testing import CliRunner

import lalia
from lalia import LaliaError
from lalia.cli.main import app
from lalia.data.writing import write
from lalia.studying import claims
from lalia.studying.plan import Plan
from lalia.systems.approaches import APPROACHES
from lalia.training.update import Updater

PUBLISHED = Path(__file__).parents[2] / "examples/published-study.toml"
STUDY = """
models = ["=<b>one"]
approaches = ["zero-shot", "cross-lingual", "multitask"]
k = [2, 24]
seeds = [0, 1]
[model."=<b>one"]
base = "base"
[data]
train = "train.el.jsonl"
valid = "valid.el.jsonl"
test = "test.el.jsonl"
source = "train.en.jsonl"
text = "text.txt"
[training]
epochs = 2
batch = 4
rate = 5e-3
[decoding]
max_tokens = 4
[evaluation]
metrics = ["bits_per_char", "chrf"]
sample = 4
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory, checkpoint):
    folder = tmp_path_factory.mktemp("study")
    parts = {"train.el": GREEK[:24], "valid.el": GREEK[30:32], "test.el": GREEK[40:46]}
    for name, dialogues in (parts | {"train.en": ENGLISH[:12], "test.en": ENGLISH[30:33]}).items():
        write(folder / f"{name}.jsonl", dialogues)
    (folder / "text.txt").write_text("\n".join(GREEK_TEXTS[600:700]), encoding="utf-8")
    (folder / "study.toml").write_text(STUDY)
    shutil.copytree(checkpoint("xlm-roberta"), folder / "base")
    return folder


@pytest.fixture(scope="module")
def whole(data):
    return lalia.study(data / "study.toml", data / "whole")


@pytest.fixture
def steps(monkeypatch):
    """How many updates each stage has taken."""
    counts, update = Counter(), Updater.update

    def counted(self, *arguments):
        counts[self._stage.name] += 1
        return update(self, *arguments)

    monkeypatch.setattr(Updater, "update", counted)
    return counts


def table(folder):
    return list(csv.DictReader((folder / "results.csv").open(encoding="utf-8")))


def test_the_published_grid_runs_on_stand_ins(data, checkpoint, tmp_path):
    families = {"greek-gpt2": "gpt2", "greek-bert2bert": "greek-bert", "mt5": "mt5", "xglm": "xglm"}
    changes = [f"model.{n}.base={'bert2bert:' * ('bert' in n)}{checkpoint(f)}" for n, f in families.items()]
    changes += [f"evaluation.bertscore_model={checkpoint('bert')}", "evaluation.sample=3", "decoding.max_tokens=3"]
    approaches = '["zero-shot", "cross-lingual", "multitask", "prompted-cross-lingual", "prompted-multitask"]'
    changes += ["seeds=0", "training.epochs=1", f'also=[{{models=["mt5", "xglm"], approaches={approaches}, k=[2]}}]']
    arguments = ["study", str(PUBLISHED), f"--data={data}", f"--out={tmp_path}", *(f"--set={c}" for c in changes)]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert "report.html" in result.stdout
    rows = table(tmp_path)
    for view in ("test", "folded"):
        assert len([row for row in rows if (row["view"], row["metric"]) == (view, "bertscore_f1")]) == 4 + 2 * 5
    assert "| GPT2-Greek | native | all | 12.47 |" in (tmp_path / "results.md").read_text(encoding="utf-8")


def test_the_published_grid_is_whole_and_shards_share_it_out(data, jsonl):
    train = jsonl([lalia.Dialogue.of(f"Ερώτηση {i}", GREEK_TEXTS[i]) for i in range(1_024)])
    plan = Plan.read(str(PUBLISHED), data, {"data.train": train})
    assert len(plan.runs) == 4 * 3 + 2 * (1 + 4 * 5 * 3)
    shards = [plan.shard(number, 3) for number in (1, 2, 3)]
    assert sorted(run.identity for shard in shards for run in shard) == sorted({run.identity for run in plan.runs})
    assert all(shards)


def test_every_approach_trains_and_the_source_stage_is_trained_once(data, tmp_path, steps):
    changes = {"approaches": list(APPROACHES), "k": 4, "seeds": 0, "training.source_epochs": 1}
    found = lalia.study(data / "study.toml", tmp_path, set=changes)
    assert len({cell.estimate("bits_per_char").value for cell in found.cells}) == len(APPROACHES)
    dialogues = len(found.plan.corpus.source)
    assert steps["Source language"] == -(-dialogues // 4) + -(-3 * dialogues // 4)
    weights = {cell.approach: cell.outcomes[0].parameters for cell in found.cells}
    assert weights["distilled"] < weights["lora"] == weights["native"] < weights["soft-prompt"]


def test_shards_on_two_machines_and_an_interruption_give_the_same_results(data, whole, tmp_path, monkeypatch, steps):
    update = Updater.update

    def failing(self, *arguments):
        if steps["Target language"] == 9:
            raise KeyboardInterrupt
        return update(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Updater, "update", failing)
        patch.setattr("lalia.training.checkpoint.Checkpoints.due", True)
        lalia.study(data / "study.toml", tmp_path / "one", shard="1/2")
    assert lalia.study(data / "study.toml", tmp_path / "one", shard="1/2").missing
    lalia.study(shutil.copytree(data, tmp_path / "moved") / "study.toml", tmp_path / "two", shard="2/2")
    shutil.copytree(tmp_path / "two/runs", tmp_path / "one/runs", dirs_exist_ok=True)
    steps.clear()
    assert not lalia.study(data / "study.toml", tmp_path / "one").missing
    assert not steps
    assert table(tmp_path / "one") == table(whole.folder)


def test_other_settings_are_other_runs_and_replace_none(data, whole):
    assert len(lalia.study(data / "study.toml", whole.folder, set={"training.rate": 1e-3}, run=False).missing) == 9
    assert len(list((whole.folder / "runs").iterdir())) == 9


def test_claims_and_forgetting_follow_the_scores(whole):
    more = [test for test in claims.tests(whole.cells, "bits_per_char") if test.claim == "more k helps"]
    assert [(test.first.k, test.second.k, test.verdict) for test in more] == [(24, 2, "held")] * 2
    zero_shot, _, crossed, *_ = whole.cells
    assert crossed.estimate("bits_per_char", "source_before") == zero_shot.estimate("bits_per_char", "source_after")
    assert crossed.forgetting.estimate.low > 0


def test_names_stay_text_in_every_file(whole):
    page = (whole.folder / "report.html").read_text(encoding="utf-8")
    assert "=&lt;b&gt;one" in page
    assert not any(markup in page for markup in ("<b>", "<script", "://"))
    assert "=&lt;b&gt;one" in (whole.folder / "curves.svg").read_text(encoding="utf-8")
    assert {row["model"] for row in table(whole.folder)} == {"'=<b>one"}


def test_test_dialogues_in_training_get_a_clean_score(data, tmp_path, capsys):
    changes = {"approaches": "native", "k": 2, "seeds": 0, "data.test": ["test.el.jsonl", "valid.el.jsonl"]}
    lalia.study(data / "study.toml", tmp_path, set=changes)
    assert "Warning: 2 of the 8 test dialogues" in capsys.readouterr().err
    assert "clean" in {row["view"] for row in table(tmp_path)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shard": "0/2"}, "from 1 to N"),
        ({"set": {"model.two.rate": 1}}, r"Unknown \[model\] table 'two'"),
        ({"set": {"approaches": "mine", "approach.mine.rate": 1}}, "needs like"),
        ({"set": {"seeds": list(range(5_000))}}, "over 10,000 runs"),
        ({"set": {"data.test": []}}, r"data\.test is missing"),
        ({"set": {"models": ["no/such", "=<b>one"]}}, "Cannot get the model 'no/such'"),
    ],
)
def test_a_mistake_is_found_before_any_run(data, tmp_path, options, message):
    with pytest.raises(LaliaError, match=message):
        lalia.study(data / "study.toml", tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_a_folder_of_other_files_is_left_alone(data):
    with pytest.raises(LaliaError, match="not a study"):
        lalia.study(data / "study.toml", data)

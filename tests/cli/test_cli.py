import io
import json
import subprocess
import sys
from dataclasses import replace

import pytest
from standins import GREEK

import lalia
from lalia.cli.main import main


@pytest.fixture
def run(monkeypatch, capsys):
    def command(*arguments, typed=""):
        monkeypatch.setattr(sys, "argv", ["lalia", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return command


def test_help_loads_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lalia", "--help"], capture_output=True, text=True
    )
    assert all(name in result.stdout for name in ("build", "chat", "reply", "rank", "eval"))
    assert not {"torch", "numpy", "pydantic"} & {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


def test_build_says_how_to_go_on(run, small, jsonl, tmp_path):
    options = [f"--{name}={value}" for name, value in small.items()]
    files = jsonl(GREEK[:10], "a.jsonl"), jsonl(GREEK[10:20], "b.jsonl")
    code, out, _ = run("build", *files, "--out", tmp_path / "my bot", *options)
    assert code == 0
    assert f"lalia chat '{tmp_path / 'my bot'}'" in out
    assert len(lalia.load(tmp_path / "my bot").index.texts) == sum(len(d.replies) for d in GREEK[:20])


def test_reply_prints_what_python_returns(run, bot):
    lines = "\n".join(json.dumps(dialogue.to_json()) for dialogue in GREEK[200:203])
    _, out, _ = run("reply", bot.folder, "-", "--mode", "generate", "--beams", 2, typed=lines)
    expected = lalia.reply(bot.folder, GREEK[200:203], mode="generate", beams=2)
    assert list(map(json.loads, out.splitlines())) == [{"id": r.id, "reply": r.reply, "sources": []} for r in expected]


def test_rank_prints_a_score_for_each_candidate(run, bot, jsonl):
    question = replace(GREEK[0], candidates=("Ναι", "Όχι"))
    _, out, _ = run("rank", bot.folder, jsonl([question]))
    assert json.loads(out) == {"id": GREEK[0].id, "scores": lalia.rank(bot.folder, question)[0].scores}


def test_eval_prints_json_or_a_table(run, bot, jsonl):
    data = jsonl(GREEK[200:206])
    metrics = json.loads(run("eval", bot.folder, data, "--json", "--sample", 8)[1])["metrics"]
    assert {"bits_per_char", "perplexity", "bleu", "distinct_1", "distinct_2", "r@1", "right_language"} <= set(metrics)
    assert all(list(m) == ["value", "low", "high"] and m["low"] <= m["value"] <= m["high"] for m in metrics.values())
    table = run("eval", bot.folder, data, "--metrics", "Bits_per_char")[1].splitlines()
    assert table[1].split()[:2] == ["bits_per_char", f"{metrics['bits_per_char']['value']:.3f}"]


def test_chat_answers_each_line_and_can_start_again(run, bot):
    code, out, _ = run("chat", bot.folder, typed="Γεια σου\n\nΓεια σου\n/reset\nΓεια σου\n/quit\nΤι;\n")
    first, second, again = out.splitlines()
    assert code == 0
    assert first == again != second


@pytest.mark.parametrize(
    ("command", "typed", "message"),
    [
        (["reply", "-"], "{oops", "standard input, line 1: not valid JSON"),
        (["reply", "-"], '{"messages": []}', "line 1: there is no message to answer"),
        (["reply", "-", "--mode", "best"], "", "auto, generate, retrieve"),
        (["rank", "-"], '{"messages": ["a"]}', "line 1: nothing to rank"),
        (["eval", "-"], '{"messages": ["a"]}', "line 1: no reply to measure"),
        (["eval", "-", "--metrics", "iq"], "", "Unknown metric 'iq'. Choose from: bits_per_char"),
    ],
)
def test_a_mistake_exits_2_with_one_message(run, bot, command, typed, message):
    code, out, error = run(command[0], bot.folder, *command[1:], typed=typed)
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert message in error


def test_a_survey_is_made_and_a_table_of_ratings_is_reported(run, bot, jsonl, saved, tmp_path):
    made = run("survey", "create", jsonl(GREEK[:3]), "--bot", f"mine={bot.folder}", "--out", tmp_path / "my survey")
    assert (made[0], made[1].endswith("my survey'\n"), "from mine, true replies" in made[2]) == (0, True, True)
    rows = [f"r,{i},{system},fluency,{i + 3 * (system == 'b')}" for i in range(3) for system in "ab"]
    status, out, _ = run("survey", "report", saved("\n".join(["rater,item,system,criterion,score", *rows])), "--json")
    (found,) = json.loads(out)["comparisons"]
    assert (status, found["a"], found["b"], found["criterion"], found["mann_whitney_p"]) == (
        0,
        "a",
        "b",
        "fluency",
        0.1,
    )

import json
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from itertools import pairwise
from unittest.mock import Mock

import pytest
from mocks import completion
from standins import GREEK

import lalia
from lalia import Dialogue, Endpoint, LaliaError, Message

PAIRS = {"Hello.": "Γεια.", "Be kind.": "Να είσαι ευγενικός.", "Room 25?": "Δωμάτιο 52;", "Yes.": "Ναι.", "No.": "Όχι."}
HELLO = Dialogue.of("Hello.", "Yes.")


def translate(server, data=HELLO, **options):
    return lalia.data.translate(data, "el", **{"source": "en", "model": "m", "endpoint": server.url} | options)


def test_everything_but_the_text_is_kept_and_each_text_is_sent_once(server, tmp_path):
    server.translates(PAIRS)
    messages = (
        Message("Be kind.", "system"),
        Message("Hello.", name="Ann", extra={"mood": 1}),
        Message("🙂", "assistant"),
    )
    first = Dialogue(messages, "d1", candidates=("No.", "Hello."), answer=1, extra={"topic": "x"})
    greek = replace(GREEK[0], lang="el")
    result = translate(server, [first, Dialogue.of("Hello.", "Room 25?"), greek], out=tmp_path / "el.jsonl")
    assert sorted(server.asked) == ["Be kind.", "Hello.", "No.", "Room 25?"]
    assert lalia.read(tmp_path / "el.jsonl") == result.dialogues
    one, two = result.dialogues
    assert one.messages == (
        replace(messages[0], content=PAIRS["Be kind."]),
        replace(messages[1], content="Γεια."),
        messages[2],
    )
    assert (one.id, one.lang, one.candidates, one.answer, one.extra["topic"]) == ("d1", "el", ("Όχι.", "Γεια."), 1, "x")
    assert one.extra["translated_by"] == {"model": "m", "from": "en"}
    assert two == greek
    (reject,) = lalia.read(tmp_path / "el.rejects.jsonl")
    assert (reject.turns, reject.extra["rejected"]["reason"]) == (["Hello.", "Room 25?"], "changed numbers")


def test_it_retries_and_waits_as_long_as_it_is_told(server):
    answers = iter([(500, {}, {}), (429, {}, {"Retry-After": "0.3"}), "Γεια.", "<think>hm</think> Ναι."])
    server.answer = lambda messages: next(answers)
    assert translate(server).dialogues[0].turns == ["Γεια.", "Ναι."]
    assert server.requests[2]["time"] - server.requests[1]["time"] >= 0.3


def test_the_rate_limit_spaces_all_requests(server):
    server.translates(PAIRS)
    translate(server, Dialogue.of(*PAIRS), endpoint=Endpoint(server.url, requests_per_minute=600))
    times = [request["time"] for request in server.requests]
    assert sum(after - before for before, after in pairwise(times)) > 0.3


def test_a_wrong_key_costs_one_request_and_is_not_shown(server, monkeypatch):
    monkeypatch.setenv("LALIA_API_KEY", "sk-secret")
    server.answer = lambda messages: (401, {"error": "Wrong key sk-secret"}, {})
    with pytest.raises(LaliaError, match=r"401.*Wrong key \[key\]"):
        translate(server)
    assert [(r["key"], r["path"]) for r in server.requests] == [("Bearer sk-secret", "/v1/chat/completions")]


def test_openais_key_is_not_sent_to_others(monkeypatch):
    for name in ("LALIA_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "sk")
    assert [Endpoint(f"https://{host}/v1").key for host in ("api.openai.com", "example.org")] == ["sk", ""]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ((200, completion("Ναι", "length"), {}), "cut off"),
        ((400, {}, {}), "refused by the endpoint"),
        ("", "empty output"),
    ],
)
def test_one_bad_answer_rejects_one_dialogue(server, answer, reason):
    server.translates(PAIRS | {"Yes.": answer})
    result = translate(server, [Dialogue.of("Hello.", "No."), HELLO])
    assert (len(result.dialogues), result.rejects[0].extra["rejected"]["reason"]) == (1, reason)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"endpoint": "example.org"}, "must be an address"),
        ({"model": None}, "name of the model"),
        ({"source": "el"}, "in Greek already"),
        ({"out": __file__}, "exists already"),
    ],
)
def test_mistakes_cost_no_request(server, options, cause):
    with pytest.raises(LaliaError, match=cause):
        translate(server, **options)
    assert not server.requests


def test_a_long_job_stops_early_if_the_model_makes_no_sense(server):
    with pytest.raises(LaliaError, match="failed on 64 of its first 64"):
        translate(server, [Dialogue.of(f"is this the room {i}") for i in range(600)])
    assert len(server.requests) == 64


def test_it_goes_on_after_a_kill(server, jsonl, tmp_path):
    reached, killed = threading.Event(), threading.Event()

    def answer(messages):
        if len(server.requests) == 20:
            reached.set()
            killed.wait(30)
        return messages[-1]["content"].replace("Room", "Δωμάτιο")

    server.answer = answer
    data, out = jsonl([Dialogue.of(f"Room {i}?", f"Room {i}.") for i in range(20)]), tmp_path / "el.jsonl"
    command = [sys.executable, "-m", "lalia", "data", "translate", data, "--to", "el", "--from", "en", "--out", out]
    command += ["--model", "m", "--endpoint", server.url, "--concurrency", "1"]
    with subprocess.Popen(command) as process:
        assert reached.wait(30)
        process.send_signal(signal.SIGKILL)
    killed.set()
    assert not out.exists()
    subprocess.run(command, check=True)
    assert len(server.requests) <= 42
    assert [json.loads(line)["messages"][1]["content"] for line in out.read_text("utf-8").splitlines()] == [
        f"Δωμάτιο {i}." for i in range(20)
    ]


def test_build_translates_first_and_only_once(server, small, tmp_path, monkeypatch):
    greek = dict(enumerate(turn for dialogue in GREEK[:40] for turn in dialogue.turns))
    names = {
        text: "".join(chr(97 + int(digit)) for digit in str(i)) + " x" * (len(text) // 3) for i, text in greek.items()
    }
    server.translates({english: text for text, english in names.items()})
    english = [replace(d.reworded(map(names.get, d.turns)), lang="en") for d in GREEK[:40]]
    options = {"translate": True, "translator": "m", "endpoint": server.url, **small}
    with pytest.raises(LaliaError, match="Add --lang"):
        lalia.build(english, tmp_path / "bot", **options)
    with monkeypatch.context() as patch:
        patch.setattr("lalia.building.build.build", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            lalia.build(english[:35], tmp_path / "bot", lang="el", valid=english[35:], **options)
    server.answer = None
    bot = lalia.build(english[:35], tmp_path / "bot", lang="el", valid=english[35:], **options)
    assert set(bot.index.texts) == {reply for dialogue in GREEK[:35] for reply in dialogue.replies}
    assert len(lalia.read(bot.folder / "translation" / "valid.jsonl")) == 5

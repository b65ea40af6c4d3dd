import gzip
import io
import json
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standins import GREEK

from lalia import Dialogue, LaliaError, Message, read

PLAIN = {"messages": [{"role": "user", "content": "Γεια"}, {"role": "assistant", "content": "Καλώς τον"}]}
LINE = json.dumps(PLAIN, ensure_ascii=False)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl.gz", gzip.compress(f"{LINE}\n{LINE}\n".encode())),
        ("a.JSONL.XZ", lzma.compress(f"{LINE}\n{LINE}".encode())),
        ("windows.jsonl", f"\ufeff{LINE}\r\n\r\n  \r\n{LINE}\r\n".encode()),
        ("array.json", json.dumps([PLAIN, PLAIN], indent=2).encode()),
        ("indented.jsonl", (json.dumps(PLAIN, indent=2) + "\n").encode() * 2),
        ("capitals.jsonl", (LINE.replace("role", "Role").replace("user", "USER") + "\n").encode() * 2),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    messages = (Message("Γεια"), Message("Καλώς τον", "assistant"))
    assert read(tmp_path / name) == [Dialogue(messages, "1"), Dialogue(messages, "2")]


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(LINE.encode())))
    assert read("-")[0].turns == ["Γεια", "Καλώς τον"]


@pytest.mark.parametrize(
    "record",
    [
        {"turns": [{"speaker": "A", "text": "a"}, {"speaker": "B", "text": "b"}]},
        {"dialogue": [["a", "b"]]},
        {"messages": ["a", {"role": "user", "content": [{"type": "text", "text": "b"}]}]},
    ],
)
def test_other_shapes_of_record(record):
    assert read(record)[0].turns == ["a", "b"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LINE[:-2], "ends before its brackets close"),
        ('{"messages": [{"content": "cut', "not valid JSON"),
        ("Γεια σου", "not valid JSON"),
        ("42", "expected a JSON object"),
        ('{"text": "a"}', 'no list of "messages"'),
        ('{"messages": [{"role": "boss", "content": "a"}]}', "unknown role 'boss'"),
        ('{"messages": [{"role": "user", "said": "a"}]}', 'no "content"'),
        ('{"messages": [{"content": {"a": 1}}]}', "must be text"),
        ('{"messages": ["\\ud83d"]}', "half of a character"),
        ('{"messages": ["a"], "candidates": "b"}', "must be a list"),
        ('{"messages": ["a"], "candidates": ["b"], "answer": 1}', "from 0 to 0"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(json.dumps({"messages": ["a" * 100_001]}), "longer than 100,000", id="long"),
    ],
)
def test_a_broken_line_is_named(tmp_path, line, cause):
    (tmp_path / "d.jsonl").write_text(f"{LINE}\n\n{line}\n{LINE}\n", encoding="utf-8")
    with pytest.raises(LaliaError, match=rf"d\.jsonl, line 3: .*{cause}"):
        read(tmp_path / "d.jsonl")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("d.jsonl", b"\n", "holds no dialogues"),
        ("d.jsonl", f"{LINE}\n".encode() * 3 + b'["\xe1"]', "line 4: not utf-8"),
        ("d.xz", lzma.compress(LINE.encode())[:-9], "cannot be unpacked"),
        ("d.gz", gzip.compress(LINE.encode())[:-9], "cannot be unpacked"),
        ("missing", None, "No such file"),
    ],
)
def test_a_broken_file_is_named(tmp_path, name, content, cause):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(LaliaError, match=f"{name}.*{cause}"):
        read(tmp_path / name)


def test_what_is_left_out_is_counted(capsys):
    messages = ["a", " ", {"role": "assistant", "content": None}, {"role": "tool", "content": "7"}, "b"]
    assert read({"messages": messages})[0].turns == ["a", "b"]
    assert capsys.readouterr().err == "Left out messages without text: 2.\nLeft out messages from tools: 1.\n"


def test_unknown_keys_survive():
    record = {"id": 7, "messages": [{"role": "user", "content": "a", "mood": 1}], "style": "x", "answer": "Athens"}
    assert read(record)[0].to_json() == record


@pytest.mark.parametrize(
    ("roles", "replies"),
    [("uuu", [1, 2]), ("uaua", [1, 3]), ("suua", [3]), ("suu", [2]), ("u", []), ("aua", [0, 2])],
)
def test_which_messages_are_replies(roles, replies):
    names = {"u": "user", "a": "assistant", "s": "system"}
    assert Dialogue(tuple(Message("x", names[role]) for role in roles)).reply_indexes == replies


@given(st.lists(st.text(st.characters(codec="utf-8")).filter(str.strip), min_size=1, max_size=4))
def test_any_text_survives_a_file(tmp_path_factory, turns):
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    path.write_text(json.dumps(Dialogue.of(*turns).to_json(), ensure_ascii=False), encoding="utf-8")
    assert read(path) == [Dialogue.of(*turns)]


def test_the_sample_is_large_and_varied():
    assert len({tuple(dialogue.turns) for dialogue in GREEK}) >= 400
    replies = [reply for dialogue in GREEK for reply in dialogue.replies]
    assert len(set(replies)) > 0.95 * len(replies)

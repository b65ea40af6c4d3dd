"""The formats that are neither tables, subtitles nor chat exports."""

import json

import pytest

from lalia import Files, LaliaError, read


def said(dialogues):
    return [[(message.role[0], message.content) for message in dialogue.messages] for dialogue in dialogues]


PAIR = [[("u", "Πού είναι;"), ("a", "Εδώ.")]]


@pytest.mark.parametrize(
    "value",
    [
        [{"conversations": [{"from": "human", "value": "Πού είναι;"}, {"from": "gpt", "value": "Εδώ."}]}],
        [{"instruction": "Πού είναι;", "input": "", "output": "Εδώ."}],
        {"prompt": "Πού είναι;", "completion": " Εδώ."},
        {"version": 2, "data": [{"Question": "Πού είναι;", "Answer": "Εδώ."}]},
        [{"role": "user", "content": "Πού είναι;"}, {"role": "assistant", "content": "Εδώ."}],
        [{"chat_id": 1, "role": "user", "text": "Πού είναι;"}, {"chat_id": 1, "role": "bot", "text": "Εδώ."}],
    ],
)
def test_shapes_of_json(saved, value):
    assert said(read(saved(json.dumps(value)))) == PAIR


def test_alpaca_keeps_its_input_history_and_other_keys(saved):
    record = {"instruction": "Add", "input": "1 2", "output": 3, "history": [["Hi", "Yo"]], "system": "Be", "k": [1]}
    (dialogue,) = read(saved(json.dumps(record)))
    assert said([dialogue]) == [[("s", "Be"), ("u", "Hi"), ("a", "Yo"), ("u", "Add\n\n1 2"), ("a", "3")]]
    assert dialogue.extra == {"k": [1]}


def test_personachat_gives_each_dialogue_once_and_only_its_training_split(saved, capsys):
    steps = [{"history": ["__SILENCE__"], "candidates": ["x", "a"]}, {"history": ["a", "b"], "candidates": ["y", "c"]}]
    record = {"personality": ["i ski"], "utterances": steps}
    (dialogue,) = read(saved(json.dumps({"train": [record], "valid": [record]})))
    assert (dialogue.turns, dialogue.extra) == (["a", "b", "c"], {"personality": ["i ski"]})
    assert 'records under "valid", as only those under "train" are read: 1' in capsys.readouterr().err


def test_personachat_as_numbered_lines(saved):
    first, second = read(saved("1 your persona: i ski.\n2 hi\thello\t\tno|hello\n3 cold?\tyes\n1 __SILENCE__\they\n"))
    assert (first.turns, first.extra) == (["hi", "hello", "cold?", "yes"], {"persona": ["i ski."]})
    assert second.turns == ["hey"]


def test_parlai(saved, capsys):
    text = "text:a: b\\nc\tlabels:d__PIPE__e|other\ntext:f\tlabels:g\tepisode_done:True\n\nid:x\ttext:h\teval_labels:i"
    assert said(read(saved(text))) == [
        [("u", "a: b\nc"), ("a", "d|e"), ("u", "f"), ("a", "g")],
        [("u", "h"), ("a", "i")],
    ]
    assert "further replies to the same turn: 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("split", "whole"),
    [
        ("I ’ m here , aren ’ t I ?", "I'm here, aren't I?"),
        ("It's $ 1,200.Is that 20 % more ?", "It's $1,200. Is that 20% more?"),
        ('He said " go home " ( twice ) ...', 'He said "go home" (twice)...'),
        ("At 10 : 30 , in five minutes ' time .", "At 10:30, in five minutes' time."),
        ("The U.S.A is 3.5 hours away.I know .", "The U.S.A is 3.5 hours away. I know."),
        ("Kaffee?Ich mag das.", "Kaffee? Ich mag das."),
        ("你好。好的。", "你好。好的。"),
    ],
)
def test_dailydialog_gets_its_spacing_back(saved, split, whole):
    assert read(saved(f"{split} __eou__ Yes . __eou__\n"))[0].turns == [whole, "Yes."]


def test_labels_after_the_last_turn_are_no_turn(saved):
    (dialogue,) = read(saved("Hallo.__eou__Tag.__eou__\t1\t2 1\t0 0\n"))
    assert (dialogue.turns, dialogue.extra) == (["Hallo.", "Tag."], {"annotations": ["1", "2 1", "0 0"]})


def test_labelled_replies_become_candidates(saved):
    lines = ["0\ta\tb\twrong", "1\ta\tb\tright", "1\tc\tone", "1\tc\ttwo", "0\td\tnone"]
    found = [(d.turns, d.candidates, d.answer, d.extra) for d in read(saved("\n".join(lines)))]
    assert found == [
        (["a", "b"], ("wrong", "right"), 1, {}),
        (["c"], ("one", "two"), 0, {"labels": [1, 1]}),
        (["d"], ("none",), None, {"labels": [0]}),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Context,Utterance,Label\na __eou__ b __eou__ __eot__ c __eou__ __eot__,yes __eou__,1\n"
        "a __eou__ b __eou__ __eot__ c __eou__ __eot__,no __eou__,0\n",
        "Context,Ground Truth Utterance,Distractor_0\na __eou__ b __eou__ __eot__ c __eou__ __eot__,yes __eou__,no\n",
    ],
)
def test_the_ubuntu_tables_do_not_teach_their_wrong_replies(saved, text):
    assert [(d.turns, d.candidates, d.answer) for d in read(saved(text))] == [(["a b", "c"], ("yes", "no"), 0)]


def test_chatterbot_text_stays_text(saved):
    text = "categories:\n- x\nconversations:\n- - No\n  - 007\n  - Note: at 9:30\n- [null, 1.50]\n"
    assert [d.turns for d in read(saved(text))] == [["No", "007", "Note: at 9:30"], ["null", "1.50"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("conversations:\n- &a [x, y]\n- *a\n", "line 3: .*quotation marks"),
        ("conversations:\n- - a: b: c\n", "line 2: not valid YAML"),
        pytest.param("conversations:\n- " + "[" * 100_000, "line 2: .*nest", id="deep"),
    ],
)
def test_broken_yaml_is_named(saved, text, cause):
    with pytest.raises(LaliaError, match=cause):
        read(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "Άννα: Πότε; Στις 9:00;\nΔρ. Λι: Ναι, φέρτε αυτό: μια πετσέτα.\n\nΆννα: Α\nΔρ. Λι: Β\n",
        "Talk\n\nΆννα:Πότε;\nΣτις 9:00;\n(χα)\nΔρ. Λι : Ναι,\nφέρτε αυτό: μια πετσέτα.\n---\nΆννα: Α\nΔρ. Λι: Β",
        "[00:01] **Άννα:** Πότε; Στις 9:00;\n\nΔρ. Λι (ήρεμα): Ναι, φέρτε αυτό: μια πετσέτα.\n\n\nΆννα: Α\n\nΔρ. Λι: Β",
    ],
)
def test_transcripts(saved, text):
    first, second = read(saved(text))
    assert [(m.name, m.content) for m in first.messages] == [
        ("Άννα", "Πότε; Στις 9:00;"),
        ("Δρ. Λι", "Ναι, φέρτε αυτό: μια πετσέτα."),
    ]
    assert second.turns == ["Α", "Β"]


@pytest.mark.parametrize(
    ("first", "second", "roles"),
    [
        ("A", "B", ["uuuu"]),
        ("Q", "A", ["ua", "ua"]),
        ("Ερώτηση", "ΑΠΑΝΤΗΣΗ", ["ua", "ua"]),
        ("Customer", "Agent", ["uaua"]),
        ("USER", "SYSTEM", ["uaua"]),
    ],
)
def test_some_speakers_are_roles(saved, first, second, roles):
    dialogues = read(saved(f"{first}: a\n{second}: b\n{first}: c\n{second}: d\n"))
    assert ["".join(role for role, _ in own) for own in said(dialogues)] == roles


def test_plain_lines_are_read_only_when_asked(saved):
    path = saved("Hello there, you.\nGood day, friend.\n\nBye, then.\nSo long, pal.\n")
    with pytest.raises(LaliaError, match="--format"):
        read(path)
    assert [len(d.turns) for d in read(Files(path, format="LINES"))] == [2, 2]
    with pytest.raises(LaliaError, match="Unknown --format 'doc'"):
        read(Files(path, format="doc"))


def test_hugging_face_data_sets(tmp_path, saved, monkeypatch, capsys):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    saved('{"question": "Πού είναι;", "answer": "Εδώ."}\n', "faq/train.jsonl")
    saved('{"question": "a", "answer": "b"}\n', "faq/test.jsonl")
    assert said(read(f"hf:{tmp_path / 'faq'}")) == PAIR
    assert "(add @test to read it): 1" in capsys.readouterr().err
    assert read(f"hf:{tmp_path / 'faq'}@test")[0].turns == ["a", "b"]
    datasets.Dataset.from_list([{"dialog": ["c", "d"], "act": [1, 2]}]).save_to_disk(tmp_path / "kept")
    assert read(f"hf:{tmp_path / 'kept'}")[0].turns == ["c", "d"]
    for name, cause in ((f"hf:{tmp_path / 'faq'}@dev", "no split 'dev'"), ("hf:no/such", "Cannot get hf:no/such")):
        with pytest.raises(LaliaError, match=cause):
            read(name)

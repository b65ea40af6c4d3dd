import json

from standins import ENGLISH_TEXTS, GREEK, unigram

import lalia
from lalia import Dialogue
from lalia.checking import measuring


def test_a_report_finds_each_fault_and_says_what_to_do(jsonl):
    shouted = Dialogue.of(*(turn.upper() for turn in GREEK[1].turns))
    longer = Dialogue.of(*GREEK[2].turns, "Ωραία.")
    garbled = Dialogue.of("Γεια σας".encode().decode("cp1253"), "Γει\ufffd σου")
    train = jsonl([*GREEK[:40], GREEK[5], garbled, Dialogue.of("Μόνο"), Dialogue.of(*ENGLISH_TEXTS[:4])], "train.jsonl")
    test = jsonl([GREEK[0], shouted, longer, *GREEK[100:107]], "test.jsonl")
    report = lalia.data.check([test, train])
    found = json.loads(json.dumps(report.to_json()))
    assert found["leaks"] == [
        {"of": test, "into": train, "dialogues": {"verbatim": 1, "exact": 2, "near": 3}, "share": 0.3}
    ]
    assert found["duplicates"] == {"verbatim": 1, "exact": 1, "near": 1}
    assert found["garbled"] == found["lost_characters"] == {"count": 1, "first": f"{train}, line 42"}
    assert (found["files"][train]["dialogues"], found["files"][train]["without_reply"]) == (44, 1)
    assert found["languages"]["en"] == round(1 / 54, 4)
    assert all(remedy in str(report) for remedy in ("--mend", "--unique", "lalia data split", "Add their replies"))


def test_tokens_a_word_come_from_each_presets_tokenizer(tmp_path, monkeypatch):
    unigram().save(str(tmp_path / "tokenizer.json"))
    files = {"FacebookAI/xlm-roberta-base": str(tmp_path / "tokenizer.json")}
    monkeypatch.setattr(measuring, "tokenizer_file", files.get)
    report = lalia.data.check(Dialogue.of("zzzz qqqq", "xxxx"))
    assert report.figures.tokens_a_word == {"tiny": 5.0, "small": None, "medium": None}
    assert "spends 5.0 tokens on a word" in str(report)


def test_import_mends_and_keeps_one_of_each_when_asked():
    texts = ["Ina buƙata", "Γεια σας", "Привет всем", "weiß…", "ΤΆ «ΝΑΙ»"]
    garbled = [text.encode().decode(page) for text, page in zip(texts, ("cp1252", "cp1253", "cp1251"), strict=False)]
    data = [Dialogue.of(*garbled, *texts[3:]), Dialogue.of(*texts)]
    assert lalia.data.import_(data) == data
    assert lalia.data.import_(data, mend=True, unique=True) == [Dialogue.of(*texts)]

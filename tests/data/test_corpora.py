import io
import json
import tarfile

import pytest

import lalia
from lalia import LaliaError
from lalia.data.cases import true_candidates, wrong_replies
from lalia.data.omissions import cloze_questions, omitted

TALK = [("a", "Seen it?", 0), ("a", "The shark one.", 0), ("b", "Twice.", 1)]
FILMS = {
    "Conversations/test/t1.json": {
        "history": [{"uid": u, "text": t, "docIdx": i} for u, t, i in TALK],
        "wikiDocumentIdx": 4,
    },
    "Conversations/train/t2.json": {
        "history": [{"uid": u, "text": "Hi", "docIdx": 0} for u in "ab"],
        "wikiDocumentIdx": 4,
    },
    "WikiData/Film.json": {
        "0": {"cast": ["X as Y"], "year": "1975"},
        "1": "One.",
        "2": "Two.",
        "3": "End.",
        "wikiDocumentIdx": 4,
    },
}
WIZARD = {
    "chosen_topic": "Tea",
    "chosen_topic_passage": ["Tea is a drink."],
    "dialog": [
        {"speaker": "0_Apprentice", "text": "I like tea.", "retrieved_passages": [{"Leaf": ["Leaves are green."]}]},
        {"speaker": "1_Wizard", "text": "It is a drink."},
    ],
}


def archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:xz") as tar:
        for name, value in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data := json.dumps(value).encode())
            tar.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def test_cmu_dog_gets_its_article_in_a_folder_and_in_an_archive(saved, tmp_path, capsys):
    for name, value in FILMS.items():
        saved(json.dumps(value), f"films/{name}")
    packed = saved(archive(FILMS), "films.tar.xz")
    for root in (tmp_path / "films", packed):
        (found,) = lalia.read(root / "Conversations/test")
        assert (found.id, found.turns) == ("t1", ["Seen it? The shark one.", "Twice."])
        assert found.documents == ("X as Y\nyear: 1975", "One.", "Two.", "End.")
        assert len(lalia.read(root)) == 2
    assert not capsys.readouterr().err
    with pytest.raises(LaliaError, match="its article is not in"):
        lalia.read(saved(json.dumps(FILMS["Conversations/test/t1.json"]), "alone.json"))
    with pytest.raises(LaliaError, match="holds no data files"):
        lalia.read(packed / "Nothing")


def test_mutual_with_and_without_its_answer(saved):
    record = {"article": "m : hi , am i late ? f : no .", "options": ["m : good .", "m : sorry ."], "id": "dev_1"}
    (labelled,), (test,) = (lalia.read(saved(json.dumps(record | {"answers": own}))) for own in ("B", " "))
    assert (labelled.turns, labelled.candidates, labelled.answer) == (
        ["hi , am i late ?", "no ."],
        ("good .", "sorry ."),
        1,
    )
    assert test.answer is None
    with pytest.raises(LaliaError, match="line 1: not as MuTual has it"):
        lalia.read(saved(json.dumps(record | {"answers": 3})))


def test_ms_marco_in_its_three_forms(saved):
    rows = [
        {"query_id": 7, "query_text": "why", "passage_text": t, "relevance_label": n}
        for t, n in (("no", 0.0), ("so", 1.0))
    ]
    whole = {
        "query": "why",
        "passages": [{"passage_text": "no", "is_selected": 0}, {"passage_text": "so", "is_selected": 1}],
    }
    for content, name in (
        (json.dumps(rows), "a.json"),
        (json.dumps(whole), "b.json"),
        ("why\tso\tno\n", "triples.tsv"),
    ):
        assert wrong_replies(lalia.read(saved(content, name))) == {("why", "so"): ["no"]}


def test_wizard_of_wikipedia_with_and_without_candidates(saved):
    (whole,) = lalia.read(saved(json.dumps([WIZARD])))
    assert (whole.replies, whole.documents) == (["It is a drink."], ("Tea is a drink.", "Leaves are green."))
    last = WIZARD["dialog"][1] | {"candidate_responses": ["No.", "It is a drink."]}
    (case,) = lalia.read(saved(json.dumps([WIZARD | {"dialog": [WIZARD["dialog"][0], last]}])))
    assert (case.turns, case.answer, case.documents) == (["I like tea."], 1, whole.documents)


def test_drcd_of_any_number_of_turns(saved):
    record = {f"dialog{i}": f"话{i}" for i in (10, *range(1, 10))} | {"question": "什么", "answer": "话"}
    (found,) = lalia.read(saved(json.dumps(record)))
    assert (found.turns[:2], found.replies, found.question, found.unsaid) == (["话1", "话2"], ["话10"], "什么", "话")


def test_every_true_label_counts(saved):
    (found,) = lalia.read(saved("1\ta\tb\tx\n0\ta\tb\ty\n1\ta\tb\tz\n"))
    assert true_candidates(found) == {0, 2}


def test_what_a_turn_left_out(saved):
    (found,) = lalia.read(saved("西安天气\t\t多云\t\t明天有雨吗\t\t西安明天有雨吗\n"))
    assert omitted(found) == "西安"
    (made,) = cloze_questions(
        [lalia.Dialogue.of("The report is done.", "Will you send it?", "Yes, the report goes today.")]
    )
    assert (made.messages[0].content, made.replies) == ("Yes, the … goes today.", ["report"])

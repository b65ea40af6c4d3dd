import json
import tomllib
from contextlib import closing

import pytest
from raters import Rater
from standins import GREEK

import lalia
from lalia import Dialogue, LaliaError
from lalia.survey.store import Store
from lalia.survey.wording import built_in


def items(survey):
    with closing(Store(survey)) as store:
        return store.items


def test_bots_endpoints_and_true_replies_answer_the_same_histories(bot, server, link, tmp_path):
    server.answer = lambda messages: messages[-1]["content"] + "!"
    survey = lalia.survey.create(
        GREEK[200:220], tmp_path / "s", bots=bot, models="large=big-7b", endpoint=server.url, items=5
    )
    found, turns = items(survey), {str(own.id): own.turns for own in GREEK}
    for item in found:
        said = [text for _, text in item.history]
        assert [*said, item.replies["true replies"]] == turns[item.name][: len(said) + 1]
        assert item.replies["greek"] == bot.reply([Dialogue.of(*said)])[0]
        assert (item.replies["large"], item.history[-1][0]) == (said[-1] + "!", "user")
    assert {(own["model"], own["messages"][1]["role"]) for own in server.requests} == {("big-7b", "user")}
    assert (len(found), "Σελίδα 1 από 5" in Rater(link(survey)).seen) == (5, True)


@pytest.mark.parametrize("order", [1, -1])
def test_what_reply_printed_is_matched_by_id(jsonl, tmp_path, order):
    data = [{"id": f"d{i}", "messages": ["Hello", f"Question {i}?"]} for i in range(4)]
    replies = jsonl([{"id": f"d{i}", "reply": f"Answer {i}"} for i in range(4)][::order], "old.jsonl")
    found = items(lalia.survey.create(data, tmp_path / "s", replies=replies))
    assert {(own.history[-1][1], own.replies["old"]) for own in found} == {
        (f"Question {i}?", f"Answer {i}") for i in range(4)
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [("one\ntwo", "2 lines for 3 dialogues"), ('{"id": 1, "reply": "a"}', "no reply for"), ('{"text": "a"}', "line 1")],
)
def test_a_file_that_does_not_fit_the_data_is_refused(saved, tmp_path, content, message):
    with pytest.raises(LaliaError, match=message):
        lalia.survey.create([{"messages": [text]} for text in "abc"], tmp_path / "s", replies=saved(content))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criteria": "fluency,wit"}, "Unknown criterion 'wit'"),
        ({"scale": 1}, "--scale is 1"),
        ({"form": "ranks"}, "Unknown form"),
        ({"models": ["big"]}, "Give one --endpoint"),
        ({"models": ["Zebra=big"], "endpoint": "http://127.0.0.1:9"}, "a name of its own"),
        ({"bots": ["nowhere"]}, "nowhere"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(create, tmp_path, options, message):
    with pytest.raises(LaliaError, match=message):
        create(**options)
    assert {path.suffix for path in tmp_path.iterdir()} == {".txt"}


def test_a_survey_replaces_nothing(create):
    create()
    with pytest.raises(LaliaError, match="replaces nothing"):
        create()


def test_one_file_gives_another_language_and_more_criteria(create, link, saved):
    text = 'lang = "ar"\n[text]\nnext = "التالي"\n[criteria.wit]\nname = "الطرافة"\ninstructions = "<مضحك>"'
    seen = Rater(link(create(text=saved(text, "ar.toml"), criteria="Wit, style"))).seen
    assert all(part in seen for part in ('<html lang="ar" dir="rtl">', "التالي", "&lt;مضحك&gt;", "Just right"))


@pytest.mark.parametrize(
    ("text", "message"), [('nxt = "a"', "Unknown text"), ('scales_check = "Pick {wert}"', "lost its {score}")]
)
def test_a_mistake_in_the_text_is_named(create, saved, text, message):
    with pytest.raises(LaliaError, match=message):
        create(text=saved(f"[text]\n{text}", "de.toml"))


def test_greek_has_all_that_english_has():
    def names(table):
        return {name: names(own) if isinstance(own, dict) else None for name, own in table.items()}

    assert json.dumps(names(tomllib.loads(built_in("el")))) == json.dumps(names(tomllib.loads(built_in("en"))))

import math

import pytest
from standins import ENGLISH_TEXTS, GREEK_TEXTS

from lalia import LaliaError, Message
from lalia.text.language import Language, language_code
from lalia.text.lexicon import Lexicon
from lalia.text.normalise import key, words
from lalia.text.script import scripts_of


@pytest.mark.parametrize("alpha", ["\u03ac", "\u1f71", "\u03b1\u0301"])
def test_every_way_to_type_an_accent_is_stored_alike(alpha):
    assert Message(f" καλ{alpha} ").content == "καλ\u03ac"


def test_stored_text_is_not_compatibility_folded():
    assert Message("ένα \u0384 και … ²").content == "ένα \u0384 και … ²"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("«Τι κάνεις;» είπε…", ["τι", "κάνεισ", "είπε"]),
        ("नमस्ते, दुनिया।", ["नमस्ते", "दुनिया"]),
        ("今天 is 好", ["今", "天", "is", "好"]),
        ("안녕 친구!", ["안녕", "친구"]),
    ],
)
def test_words(text, expected):
    assert words(text) == expected


def test_keys_ignore_case_and_accents_but_keep_indic_vowels():
    assert key("ΚΑΛΩΣ ΗΡΘΕΣ!") == key("Καλώς  ήρθες")
    assert key("किताब") != key("कताब")
    assert key("🙂") != key("🙁")


def test_a_few_foreign_names_are_no_script():
    assert scripts_of([*GREEK_TEXTS[:50], "iPhone"]) == ["GREEK"]


@pytest.mark.parametrize(
    ("typed", "code"), [("el", "el"), ("EL", "el"), ("ell", "el"), ("Greek", "el"), ("pt_br", "pt-BR"), ("quy", "quy")]
)
def test_language_names(typed, code):
    assert language_code(typed) == code


@pytest.mark.parametrize("typed", ["gr", "xx", "Greeek", "", "und"])
def test_unknown_languages(typed):
    with pytest.raises(LaliaError, match="Unknown language"):
        language_code(typed)


@pytest.mark.parametrize(
    ("reply", "right"),
    [("Έχω iPhone", True), ("Ναι.", True), ("10:30 🙂", True), ("It is ten o'clock.", False), ("Ti ora einai;", False)],
)
def test_replies_in_greek(reply, right):
    assert Language.of(GREEK_TEXTS, "el").matches(reply) is right


def test_languages_that_share_a_script_are_told_apart():
    english = Language.of(ENGLISH_TEXTS, "en")
    assert english.matches("I would like to go home now.")
    assert not english.matches("Ich möchte jetzt nach Hause gehen, weil es schon spät ist.")


def test_a_language_that_the_identifier_lacks_is_checked_by_script():
    tsakonian = Language.of(GREEK_TEXTS, "tsd")
    assert tsakonian.matches("Καλημέρα σας")
    assert not tsakonian.matches("Good morning")


def test_spelling_similarity_is_a_weighted_cosine():
    lexicon = Lexicon.fit(["a b", "a c", "d"])
    common, rare = math.log(4 / 2), math.log(4 / 1)
    assert lexicon.similarities("a b", ["A, B!", "a", "z"]) == pytest.approx([1, common / math.hypot(common, rare), 0])

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standins import ENGLISH_TEXTS, GREEK_TEXTS

from lalia.augmenting.noise import Typist
from lalia.text.restoring import Restorer, Spelling
from lalia.text.sentences import sentences

KNOWN, UNSEEN = GREEK_TEXTS[:-150], GREEK_TEXTS[-150:]
GREEK = Restorer(Spelling.fit(KNOWN))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("καλημερα, τι κανεις;", "καλημέρα, τι κάνεις;"),
        ("ΚΑΛΗΜΕΡΑ. ΤΙ ΚΑΝΕΙΣ;", "Καλημέρα. Τι κάνεις;"),
        ("Kalhmera, ti kaneis?", "Καλημέρα, τι κάνεις;"),
        ("8elw na paw spiti", "θέλω να πάω σπίτι"),
        ("den ksero, efharisto poli", "δεν ξέρω, ευχαριστώ πολύ"),
        ("des to www.example.org/a?b=1 stis 10", "δες το www.example.org/a?b=1 στις 10"),
    ],
)
def test_greek_as_people_type_it(typed, meant):
    assert GREEK.restore(typed) == meant


@pytest.mark.parametrize(
    "text", ["Έχω iPhone και Windows.", "What time do you open on Saturday?", "OK", "10:30 🙂", ""]
)
def test_what_needs_no_restoring_stays(text):
    assert GREEK.restore(text) == text


def test_clean_text_that_it_has_not_seen_stays():
    assert [GREEK.restore(text) for text in UNSEEN] == UNSEEN


@pytest.mark.parametrize(("noise", "share"), [("accents", 0.9), ("latin", 0.85)])
def test_most_words_of_unseen_text_come_back(noise, share):
    restored = [GREEK.restore(getattr(Typist(random.Random(i)), noise)(text)) for i, text in enumerate(UNSEEN)]
    pairs = list(zip(" ".join(restored).split(), " ".join(UNSEEN).split(), strict=True))
    assert sum(first == second for first, second in pairs) > share * len(pairs)


@pytest.mark.parametrize(
    ("meant", "typed"),
    [
        ("спасибо, у меня все хорошо, день прошел", "spasibo, u menya vse horosho, den proshel"),
        ("नमस्ते आप कैसे हैं", "namaste aap kaise hain"),
        ("안녕하세요 감사합니다", "annyeonghaseyo gamsahabnida"),
        ("مرحبا كيف حالك", "mar7aba kif 7alak"),
        ("tôi không được khỏe", "toi khong duoc khoe"),
        ("schöne grüße für dich", "schoene gruesse fuer dich"),
        ("ẹ káàárọ̀ ọ̀rẹ́ mi", "e kaaaro ore mi"),
    ],
)
def test_other_scripts(meant, typed):
    assert Restorer(Spelling.fit([meant] * 5)).restore(typed) == meant


def test_a_message_in_another_language_that_users_write_stays():
    spelling = Spelling.fit(["thé café où dös wéré spréad vírus hôw sí diffondé"] * 5)
    english, italian = "How does the virus spread among people?", "Come si diffonde il virus tra le persone?"
    assert Restorer(spelling).restore(english) == english
    assert Restorer(spelling).restore(italian) != italian == Restorer(spelling, ["it"]).restore(italian)
    assert Restorer(spelling, ["it"]).restore("the cafe ou") == "thé café où"


def test_a_language_in_plain_letters_stores_nothing():
    assert Spelling.fit(ENGLISH_TEXTS) == Spelling(None, {}, {}, [])


@given(st.text(max_size=40))
def test_any_text_keeps_its_words_apart(text):
    assert len(GREEK.restore(text).split()) == len(text.split())


@pytest.mark.parametrize("mark", [";", "\u037e"])
def test_a_greek_question_ends_a_sentence_and_an_abbreviation_does_not(mark):
    assert sentences(f"Τι κάνεις{mark} Ο κ. Νίκος ήρθε.", "el-GR") == ["Τι κάνεις; ", "Ο κ. Νίκος ήρθε."]
    assert len(sentences("I came; I saw.", "en")) == 1

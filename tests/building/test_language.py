from standins import ENGLISH_TEXTS, GREEK

from lalia import Dialogue
from lalia.building.language import settle_language

ENGLISH = [Dialogue.of(*ENGLISH_TEXTS[i : i + 3]) for i in range(4)]


def test_naming_the_language_leaves_out_dialogues_in_another(capsys):
    language, kept = settle_language(ENGLISH * 5 + GREEK[:10], "el")
    assert kept == GREEK[:10]
    assert not language.matches(ENGLISH_TEXTS[0])
    assert "Left out 20 dialogues in another language (mostly English)" in capsys.readouterr().err


def test_a_detected_language_keeps_them_and_says_so(capsys):
    language, kept = settle_language(GREEK[:30] + ENGLISH, None)
    assert (language.code, language.scripts, len(kept)) == ("el", ("GREEK",), 34)
    assert "Keeping 4 dialogues in another language" in capsys.readouterr().err


def test_a_language_that_the_identifier_lacks_loses_nothing():
    assert settle_language(GREEK[:30], "tsd")[1] == GREEK[:30]


def test_no_greek_dialogue_is_taken_for_foreign():
    assert settle_language(GREEK, "el")[1] == GREEK

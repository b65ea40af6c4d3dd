import pytest
from hypothesis import given
from hypothesis import strategies as st

from lalia.text.normalise import clean
from lalia.translation.faults import fault, in_wrong_language
from lalia.translation.segments import joined, segments


def sent(turn):
    return [part.text for part in segments(turn, "en", by_sentence=True) if part.text]


def test_a_model_gets_one_sentence_at_a_time():
    assert sent("Hi. I lost my bag.\nCan you help?") == ["Hi.", "I lost my bag.", "Can you help?"]


@pytest.mark.parametrize("turn", ["", " ", "-", "🙂", "https://example.org/a?b", "12:30!", "[name]"])
def test_what_has_no_words_is_not_sent(turn):
    assert sent(turn) == []


def test_capitals_are_lowered_and_emoji_stay_in_place():
    parts = segments("- WHERE IS IT 🙂\nSee www.example.org", "en", by_sentence=True)
    assert joined(parts, lambda text: f"<{text}>", spaced=True) == "- <Where is it> 🙂\n<See> www.example.org"


def test_a_very_long_sentence_is_cut_and_not_truncated():
    assert " ".join(parts := sent("and so on " * 200)).split() == ["and", "so", "on"] * 200
    assert max(map(len, parts)) <= 500


@given(st.text(st.sampled_from("ab .?!\n-🙂:/'1"), max_size=40))
def test_cutting_and_joining_loses_nothing(turn):
    assert joined(segments(turn, "en", by_sentence=True), str, spaced=False).split() == clean(turn).split()


@pytest.mark.parametrize(
    ("text", "translation", "reason"),
    [
        ("Hello.", " .", "empty output"),
        ("I see.", "Ich sehe, sehe, sehe, sehe.", "loop"),
        ("Go home.", "Geh heim und geh heim und geh heim und", "loop"),
        ("Oh.", "哦哦哦哦哦", "loop"),
        ("No, no, no!", "Nein, nein, nein, nein!", None),
        ("It costs 25 euros.", "Es kostet 52 Euro.", "changed numbers"),
        ("Room 305, please.", "Zimmer, bitte.", "changed numbers"),
        ("1,500.50 at 5:00 pm", "1.500,50 um 17 Uhr", None),
        ("2 rooms for twelve", "Zwei Zimmer für zwölf", None),
        ("Room 305", "غرفة ٣٠٥", None),
        ("Mail a@b.org now", "Mail a@b.de jetzt", "changed address"),
        ("Where is my bag?", "Where is my bag?", "wrong language"),
        ("Mary Jane Smith.", "Mary Jane Smith.", None),
        ("I would like to book a table for tonight, near the window.", "Tisch.", "much shorter than the original"),
        ("I would like to book a table for tonight.", "我想订今晚的位子。", None),
    ],
)
def test_faults(text, translation, reason):
    assert fault(text, translation) == reason


@pytest.mark.parametrize(
    ("turns", "target", "wrong"),
    [
        (["Έχω ένα iPhone.", "OK", "Mary Jane"], "el", False),
        (["Έχω ένα iPhone.", "ti ora einai"], "el", True),
        (["Guten Morgen, wie geht es dir?", "I have been looking for you all day long."], "de", True),
        (["Bonjour, comment allez-vous aujourd'hui ?", "Je vais très bien, merci beaucoup."], "de", True),
        (["Dobro jutro, kako ste danas?", "Ja sam dobro, hvala na pitanju."], "sr", False),
        (["How you dey, wetin dey happen for there?"], "pcm", False),
    ],
)
def test_the_language(turns, target, wrong):
    assert in_wrong_language(turns, "en", target) is wrong

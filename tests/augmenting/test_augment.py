import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mocks import completion
from standins import GREEK

import lalia
from lalia import Dialogue, LaliaError, Message
from lalia.augmenting.noise import KINDS, Typist


def test_no_noisy_turn_is_learned_as_a_reply():
    result = lalia.data.augment(GREEK[:40], copies=2).dialogues
    assert result[:40] == GREEK[:40]
    assert len(result) == len({d.id for d in result}) == len({tuple(d.turns) for d in result}) > 110
    for new in result[40:]:
        original = next(d for d in GREEK if new.id.startswith(f"{d.id}-"))
        assert new.replies == original.turns[1::2]
    assert {kind for d in result[40:] for kind in d.extra["augmented"]["noise"]} == set(KINDS)


def test_the_seed_decides_the_noise():
    first, again, other = (lalia.data.augment(GREEK[:5], seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_a_split_keeps_a_dialogue_with_its_noisy_copies():
    result = lalia.data.split(lalia.data.augment(GREEK[:50], noise="latin").dialogues)
    assert {d.id for d in result.test} == {f"{d.id}{end}" for d in result.test if d in GREEK for end in ("", "-noise1")}


@pytest.mark.parametrize(
    ("kind", "text", "typed"),
    [
        ("accents", "Πού είναι το café; мой नमस्ते", {"Που ειναι το cafe; мой नमस्ते"}),
        ("capitals", "Πού είναι; a@B.org", {"ΠΟΥ ΕΙΝΑΙ; a@B.org", "πού είναι; a@B.org"}),
        ("latin", "Τι ώρα; [name]", {"Ti ora? [name]", "Ti wra? [name]", "Ti vra? [name]"}),
        ("latin", "Да, нам", {"Da, nam"}),
        ("latin", "नमस्ते", {"namaste"}),
    ],
)
def test_kinds_of_noise(kind, text, typed):
    assert {getattr(Typist(random.Random(seed)), kind)(text) for seed in range(60)} == typed


@given(st.text(min_size=1).filter(str.strip), st.sampled_from(KINDS), st.integers())
def test_noise_never_empties_a_message(text, kind, seed):
    assert getattr(Typist(random.Random(seed)), kind)(text).strip()


def test_a_round_trip_paraphrases_the_user_and_not_the_assistant(server):
    server.translates(
        {"Πού είστε;": "Where are you?", "Where are you?": "Πού βρίσκεστε;", "Ναι.": "Yes.", "Yes.": "Ναι."}
    )
    data = [Dialogue((Message(text), Message("Στην Αθήνα.", "assistant")), text) for text in ("Πού είστε;", "Ναι.")]
    result = lalia.data.augment(data, paraphrase=True, model="m", endpoint=server.url, only_new=True)
    assert [d.turns for d in result.dialogues] == [["Πού βρίσκεστε;", "Στην Αθήνα."]]
    assert [d.id for d in result.rejects] == ["Ναι."]


def test_words_are_switched_into_another_language(server):
    server.translates({"ραντεβού": "Appointment."})
    options = {"noise": "switch", "via": "en", "lang": "el", "model": "m", "endpoint": server.url, "only_new": True}
    result = lalia.data.augment(Dialogue.of("Ένα ραντεβού για μένα", "Ναι."), copies=20, **options)
    assert [d.turns for d in result.dialogues] == [["Ένα appointment για μένα", "Ναι."]]


def test_a_teacher_writes_on_each_topic_and_its_failures_are_rejected(server):
    answers = {
        "good": "Ορίστε:\n```\n**A:** Έχετε ψωμί;\n**B:** Μόλις βγήκε.\n```",
        "cut": (200, completion("A: Βρέχει;\nB: Λίγο.\nA: Θα πά", "length"), {}),
        "english": "A: Do you have any bread today?\nB: It has just come out of the oven.",
        "prose": "Δεν μπορώ.",
        "loop": "A: Ναι.\nB: Ναι.\nA: Ναι.\nB: Ναι.",
        "copy": "\n".join(f"{'AB'[i % 2]}: {turn}" for i, turn in enumerate(GREEK[0].turns)),
    }
    server.answer = lambda messages: answers[messages[-1]["content"].split()[-1]]
    result = lalia.data.augment(
        GREEK[:9], teacher="m", endpoint=server.url, topics=list(answers), count=6, only_new=True
    )
    assert [d.turns for d in result.dialogues] == [["Έχετε ψωμί;", "Μόλις βγήκε."], ["Βρέχει;", "Λίγο."]]
    assert result.dialogues[0].extra == {"augmented": {"teacher": "m", "topic": "good"}}
    reasons = [d.extra["rejected"]["reason"] for d in result.rejects]
    assert reasons == ["wrong language", "not a dialogue", "loop", "a copy of another"]
    shown = server.requests[0]["messages"][2]["content"]
    assert any(shown.startswith(f"A: {dialogue.turns[0]}\nB: ") for dialogue in GREEK[:9])


def test_a_local_teacher_that_writes_nonsense_adds_nothing(checkpoint):
    result = lalia.data.augment(teacher=checkpoint("llama"), topics=["tea"], lang="el", count=2)
    assert (result.dialogues, [bool(d.extra["rejected"]["text"]) for d in result.rejects]) == ([], [True, True])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"noise": "loud"}, "kind of noise"),
        ({"copies": 0}, "from 1"),
        ({"topics": ["x"]}, "--teacher"),
        ({}, "Give dia"),
    ],
)
def test_mistakes(options, cause):
    with pytest.raises(LaliaError, match=cause):
        lalia.data.augment(**options)

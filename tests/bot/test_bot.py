import json
import shutil
from dataclasses import replace

import pytest
import torch
from standins import GREEK

import lalia
from lalia import Dialogue, LaliaError
from lalia.bot.choosing import Candidate, Said, choose, finalists
from lalia.bot.decoding import Decoded
from lalia.bot.generator import Draft
from lalia.bot.scorer import Signals
from lalia.bot.settings import Policy, Weights
from lalia.building.tuning import fit_weights
from lalia.text.normalise import key

HISTORIES = [dialogue.before(3) for dialogue in GREEK[200:206]]


def test_retrieved_replies_were_said_in_training_and_generated_ones_were_not(bot):
    stored = {reply for dialogue in GREEK[:120] for reply in dialogue.replies}
    assert set(bot.index.texts) == stored
    assert {found.reply for found in lalia.reply(bot, HISTORIES, mode="retrieve")} <= stored
    assert not {found.reply for found in lalia.reply(bot, HISTORIES, mode="generate")} & (stored | {""})


def test_finalists_are_the_best_two_of_each_kind_and_those_close_behind():
    stored = [Candidate(str(score), False, score=score) for score in (1, 9, 8, 7.5, 6)]
    written = [Candidate("unsound", True, False, score=50), *(Candidate(str(-n), True, score=-n) for n in (9, 1, 5))]
    assert [own.text for own in finalists(stored + written, Policy())] == ["9", "8", "7.5", "-1", "-5"]
    assert finalists(written[:1], Policy()) == written[:1]


@pytest.mark.parametrize("babble", ["Ξ", "Ζβουρλπ.", "!"])
def test_a_short_and_likely_reply_without_a_known_word_loses(bot, monkeypatch, babble):
    def drafts(*_):
        yield from ()
        return [Draft(text, True, Decoded([], False, 0.0)) for text in (babble, worded)]

    worded = "Νομίζω ότι σήμερα δεν έχω καθόλου χρόνο για καφέ, αλλά ίσως αύριο το πρωί."
    monkeypatch.setattr(bot.generator, "drafts", drafts)
    assert bot.reply(HISTORIES[:1], "generate") == [worded]


def test_a_question_from_training_gets_its_own_answer(bot):
    openings = [dialogue.turns[0] for dialogue in GREEK[:120]]
    asked = [dialogue for dialogue in GREEK[:40] if openings.count(dialogue.turns[0]) == 1]
    replies = bot.reply([dialogue.before(1) for dialogue in asked])
    assert sum(reply == dialogue.turns[1] for reply, dialogue in zip(replies, asked, strict=True)) >= 0.9 * len(asked)


def test_a_generator_that_validation_finds_useless_is_left_out_of_auto_mode(small, tmp_path):
    bot = lalia.build(GREEK[:60], tmp_path / "bot", **small)
    assert not bot.manifest.policy.generates
    assert bot.reply(HISTORIES) == bot.reply(HISTORIES, "retrieve")


@pytest.mark.parametrize(("preference", "stored"), [(1e6, False), (-1e6, True)])
def test_auto_mode_follows_the_policy(bot, preference, stored):
    opened = lalia.load(bot.folder)
    opened.manifest.policy = Policy(generated=preference)
    assert {reply in bot.index.texts for reply in opened.reply(HISTORIES)} == {stored}


@pytest.mark.parametrize("mode", ["auto", "retrieve"])
def test_a_bot_neither_repeats_itself_nor_echoes(bot, mode):
    chat, said = lalia.chat(bot, mode=mode), GREEK[5].turns[1]
    replies = [key(chat.say(said)) for _ in range(8)]
    assert len({*replies, key(said)}) == 9


def test_what_counts_as_said():
    said = Said(Dialogue.of("Καλημέρα! Θέλω έναν καφέ με γάλα, παρακαλώ.", "Ναι"))
    assert "ΝΑΙ!" in said
    assert "Θελω εναν καφε με γαλα" in said
    assert "Θέλω καφέ." in said
    assert "Καλημέρα!" not in said
    assert "Ναι, έχουμε και γάλα." not in said


def test_the_policy_chooses_and_an_unsound_reply_comes_last():
    pool = [Candidate("stored", False, score=1), Candidate("new", True), Candidate("echo", True, False, score=99)]
    assert choose(pool, Policy(generated=0)).text == "stored"
    assert choose(pool, Policy(generated=2)).text == "new"


def test_a_score_does_not_depend_on_the_candidates_place(bot):
    candidates = (*GREEK[300].turns, GREEK[300].turns[0], "", "πολύ " * 2000)
    forward, backward = (bot.rank([replace(HISTORIES[0], candidates=c)])[0] for c in (candidates, candidates[::-1]))
    assert forward == backward[::-1]
    assert forward[0] == forward[-3]
    assert len(set(forward)) == len(candidates) - 1
    assert torch.tensor(forward).isfinite().all()


def test_the_scorer_has_learned_its_training_dialogues(bot):
    # On a random encoder, validation rightly gives the towers little weight.
    opened = lalia.load(bot.folder)
    opened.manifest.weights = Weights(towers=1, spelling=0, likelihood_gain=0, length=0)
    assert lalia.eval(opened, GREEK[:60], metrics="r@1", sample=100).metrics["r@1"].low > 0.4


def test_fitted_weights_follow_the_signal_that_tells():
    torch.manual_seed(0)
    values = torch.randn(400, 10, 4).numpy()
    values[:, 0, 1] += 2
    weights = fit_weights([Signals(own, own[:, 0]) for own in values], [0] * 400)
    assert weights.spelling == pytest.approx(2, abs=0.3)
    assert abs(weights.towers) < 0.2


def test_a_moved_bot_replies_alike_and_holds_no_pickles_or_paths(bot, small, tmp_path):
    moved = shutil.copytree(bot.folder, tmp_path / "άλλο όνομα")
    assert lalia.reply(moved, HISTORIES) == lalia.reply(lalia.load(bot.folder), HISTORIES)
    files = [path for path in moved.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors", ".html", ".onnx", ".bin"}
    assert not any(str(small["base"].parent).encode() in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    "name",
    ["generator/model.safetensors", "generator/config.json", "generator/tokenizer.json", "replies/vectors.safetensors"],
)
@pytest.mark.parametrize("damage", ["cut", "deleted"])
def test_a_damaged_bot_says_so(bot, tmp_path, name, damage):
    copy = shutil.copytree(bot.folder, tmp_path / "bot")
    start = (copy / name).read_bytes()[:100]
    (copy / name).unlink() if damage == "deleted" else (copy / name).write_bytes(start)
    with pytest.raises(LaliaError, match="is damaged"):
        lalia.load(copy)


def test_a_newer_format_or_another_folder_is_refused(tmp_path):
    with pytest.raises(LaliaError, match="is not a bot"):
        lalia.load(tmp_path)
    (tmp_path / "manifest.json").write_text(json.dumps({"lalia_format": 99}))
    with pytest.raises(LaliaError, match=r"format 99.*Upgrade"):
        lalia.load(tmp_path)


@pytest.mark.parametrize("typed", ["γεια σου! τι κανεις σημερα;", "geia sou! ti kaneis shmera?"])
def test_a_bot_understands_its_language_without_accents_or_in_latin_letters(bot, typed):
    asked = [{"messages": [text], "candidates": ["Καλά.", "Τρεις."]} for text in ("γεια σου! τι κάνεις σήμερα;", typed)]
    clean, careless = (lalia.rank(bot, one)[0].scores for one in asked)
    assert careless == clean
    assert lalia.chat(bot).say(typed) == lalia.chat(bot).say(asked[0]["messages"][0])


def test_a_bot_of_questions_and_answers_looks_each_message_up_alone(small, tmp_path):
    pairs = {d.turns[0]: d.turns[1] for d in GREEK[100:140] if len(d.turns[0].split()) > 5}
    bot = lalia.build([{"question": q, "answer": a} for q, a in pairs.items()], tmp_path / "bot", **small)
    bot.manifest.policy = replace(bot.manifest.policy, generates=True, generated=1e6)
    talk = lalia.chat(bot)
    asked = [*pairs, *pairs]
    assert [talk.say(" ".join(question.split()[:-1])) for question in asked] == [pairs[question] for question in asked]
    assert talk.say("xyzzy") == lalia.chat(bot).say("xyzzy")
    assert bot.known_answers([Dialogue.of("xyzzy")]) == [None]


def test_of_many_candidates_each_has_its_score_whatever_the_others(bot):
    texts = list(dict.fromkeys(turn for dialogue in GREEK[:12] for turn in dialogue.turns))[:40]

    def ranked(candidates):
        (found,) = lalia.rank(bot, {"messages": ["Πού θα πάμε;"], "candidates": candidates})
        return dict(zip(candidates, found.scores, strict=True))

    scores = ranked(texts)
    assert ranked([*reversed(texts), texts[0]]) == pytest.approx(scores, abs=1e-4)
    assert ranked(texts[:25]) == pytest.approx({text: scores[text] for text in texts[:25]}, abs=1e-4)

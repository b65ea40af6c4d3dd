import random
from dataclasses import replace
from unittest.mock import patch

import pytest
from standins import ENGLISH, GREEK, GREEK_TEXTS

import lalia
from lalia import Dialogue, LaliaError, Message
from lalia.bot.index import ReplyIndex
from lalia.bot.matcher import Matcher
from lalia.building.borrowed import Borrowed
from lalia.building.budget import Budget
from lalia.building.calibration import calibrate
from lalia.building.generation import Generation, borrowed_examples
from lalia.building.job import Job, Settings
from lalia.building.retrieval import build_retrieval
from lalia.building.workspace import Workspace
from lalia.data.copies import SOURCE, signature
from lalia.data.plain import likest_first, passages
from lalia.models.hub import fetch
from lalia.objectives.next_token import NextToken
from lalia.runtime.tasks import finish
from lalia.text.language import Language
from lalia.training import Stage, Task, train

LANGUAGE = Language("el", ("GREEK",), True)
LINES = ["Ο καιρός χάλασε, και γυρίσαμε νωρίς.", "Τι ώρα φεύγει το πλοίο;", "Κανείς δεν ήξερε."]


def turns(path):
    return [turn for passage in passages(path, "el") for turn in passage.turns]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("\n".join(LINES), "utf-8"),
        ("\r\n\r\n".join(LINES) + "\r\n", "utf-16"),
        ("Ο καιρός χάλασε,\nκαι γυρίσαμε\nνωρίς.\n" + "\n".join(LINES[1:]), "utf-8-sig"),
        ("Ο καιρός χάλασε , και γυρίσαμε νωρίς .\n" + "\n".join(LINES[1:]), "cp1253"),
    ],
)
def test_text_as_people_save_it(saved, content, encoding):
    assert turns(saved(content, encoding=encoding)) == LINES


def test_one_long_paragraph_becomes_passages_of_sentences(saved):
    sentences = [f"Η πρόταση {number} τελειώνει εδώ." for number in range(100)]
    found = passages(saved(" ".join(sentences)), "el")
    assert len(found) > 5
    assert [turn for passage in found for turn in passage.turns] == sentences


def test_subtitles_and_records_give_their_text_without_the_markup(saved, jsonl):
    cues = (f"{i + 1}\n00:00:0{i},000 --> 00:00:0{i},900\n<i>{line}</i>\n" for i, line in enumerate(LINES))
    folder = saved("\n".join(cues), "films/one.srt").parent
    assert turns(folder) == turns(folder / "one.srt") == LINES
    assert turns(jsonl([{"id": i, "text": line} for i, line in enumerate(LINES)])) == LINES


def test_text_like_the_dialogues_comes_first():
    news = Dialogue.of("Η κυβέρνηση ανακοίνωσε νέα δημοσιονομικά μέτρα.", "Το κοινοβούλιο ψήφισε τον προϋπολογισμό.")
    assert likest_first([news, GREEK[300], replace(news, id=1)], GREEK[:100])[0] == GREEK[300]


def test_nothing_borrowed_copies_a_validation_dialogue(saved):
    valid = GREEK[:3]
    translated = replace(ENGLISH[0], extra={SOURCE: signature(valid[0])})
    text = saved("\n".join(turn for dialogue in GREEK[:60] for turn in dialogue.turns))
    found = Borrowed.read([translated, valid[1], *ENGLISH[1:]], text, LANGUAGE, GREEK[100:120], valid)
    assert {*map(signature, found.source + found.source_valid)} == {*map(signature, ENGLISH[1:])}
    quoted = {turn for dialogue in valid for turn in dialogue.turns if len(turn.split()) > 5}
    assert found.text
    assert quoted.isdisjoint(turn for passage in found.text for turn in passage.turns)


def test_one_kind_fills_in_for_the_other():
    source, text = ([Dialogue.of(letter * 50, letter * 50) for _ in range(40)] for letter in "sτ")
    plenty, scarce = Borrowed(source, [], text), Borrowed(source, [], text[:2])
    assert plenty.best(2_000) == source[:5] + text[:15]
    assert scarce.best(2_000) == source[:18] + text[:2]
    assert scarce.source_among(scarce.best(2_000)) == source[:18]


def test_an_assistants_template_reads_borrowed_dialogues_once(prepared):
    model = prepared("xlm-roberta", [Dialogue((Message("Γεια"), Message("Καλώς τον", "assistant")))])
    (window,) = borrowed_examples(model, [Dialogue.of("α", "β", "γ", "δ")])
    assert all(window.labelled[1:])


def test_borrowing_lowers_the_loss_and_keeps_out_of_the_stored_replies(small, saved, tmp_path):
    text = saved("\n".join(GREEK_TEXTS[200:1200]))
    options = small | {"steps": 30, "valid": GREEK[10:16], "rate": 5e-3}
    plain = lalia.build(GREEK[:6], tmp_path / "plain", **options)
    richer = lalia.build(GREEK[:6], tmp_path / "richer", source=ENGLISH, text=text, **options)
    plain.generator.counts = richer.generator.counts = None
    without, with_ = (lalia.eval(bot, GREEK[16:30], metrics="bits_per_char") for bot in (plain, richer))
    assert with_.metrics["bits_per_char"].value < 0.97 * without.metrics["bits_per_char"].value
    assert set(richer.index.texts) == set(plain.index.texts)
    assert without.forgetting is None
    assert with_.forgetting["after"] > with_.forgetting["before"]
    assert "In the source language" in (richer.folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("left", "begun", "borrows"),
    [(500, None, True), (30, None, False), (30, "checkpoint-borrowed", True), (500, "checkpoint", False)],
)
def test_the_generator_borrows_only_in_the_time_that_is_really_left(checkpoint, tmp_path, left, begun, borrows):
    """On this clock, a pass over the bot's own dialogues takes about a minute."""
    job = Job.prepare(GREEK[:20], None, Settings("el", minutes=10)).borrowing(ENGLISH, None)
    workspace, budget = Workspace(tmp_path / "bot", False), Budget(600)
    budget.share = lambda **_: left
    with workspace.claimed("job"), patch("lalia.building.generation.train", side_effect=InterruptedError) as trained:
        generation = Generation(job, workspace, budget)
        generation._speed = lambda cost: 50
        if begun:
            workspace.checkpoint.with_stem(begun).touch()
        with pytest.raises(InterruptedError):
            generation.train(*generation.prepare(fetch(str(checkpoint("xlm-roberta")))))
    assert trained.call_args.args[1][0].name == ("Training on borrowed data" if borrows else "Training the generator")


@pytest.mark.parametrize(
    ("content", "message"), [("\n \n", "no text in it"), ("The weather turned.\nWe went home.", "Latin letters")]
)
def test_text_that_cannot_help_is_refused(small, saved, tmp_path, content, message):
    with pytest.raises(LaliaError, match=message):
        lalia.build(GREEK[:30], tmp_path / "bot", text=saved(content), **small)


def test_calibration_softens_a_model_that_has_memorised(prepared):
    model = prepared("xlm-roberta")
    train(model, [Stage("fit", [Task(NextToken(), NextToken.examples(model, GREEK[:2]))], steps=60, rate=2e-2)])
    valid = NextToken.examples(model, random.Random(0).sample(GREEK[2:], 8))
    before = model(valid).sum()
    calibrate(model, valid)
    assert model.template.sharpness < 1
    assert model(valid).sum() < before


def test_the_towers_learn_from_the_source_but_store_none_of_it(bot, tmp_path):
    """The source is in the bot's own language here, as a random encoder knows no translations."""
    alone, found = Job.prepare(GREEK[:60], None, Settings("el")), []
    for job in (alone, alone.borrowing(GREEK[100:200], None)):
        (folder := tmp_path / str(len(found)) / "scorer").mkdir(parents=True)
        build_retrieval(job, bot.encoder, folder.parent, None)
        examples, matcher = [own.turns[:3] for own in GREEK[100:200]], Matcher.load(folder, bot.encoder)
        table = finish(matcher.table(turn for own in examples for turn in own))
        histories = matcher.towers.histories(table.histories([own[:-1] for own in examples]))
        scores = histories @ matcher.towers.replies(table.turns([own[-1] for own in examples])).T
        found.append((scores < scores.diagonal()[:, None]).mean())
        assert set(ReplyIndex.load(folder.with_name("replies")).texts) <= {t for own in GREEK[:60] for t in own.turns}
    assert found[1] > found[0] + 0.02

"""The stand-in encoder knows no meanings, so one that compares spellings takes its place."""

import json
import shutil
from dataclasses import replace

import httpx2 as httpx
import pytest
from sklearn.feature_extraction.text import HashingVectorizer
from standins import GREEK

import lalia
from lalia import Dialogue, LaliaError
from lalia.bot.selection import Selector
from lalia.documents.phrases import phrase
from lalia.text.normalise import key

GUESTHOUSE = lalia.SAMPLE.parent / "guesthouse"
BICYCLES = "Νοικιάζουμε ποδήλατα με 8 ευρώ τη μέρα."
SPELLINGS = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), preprocessor=key, n_features=2_048)


@pytest.fixture(scope="module", autouse=True)
def _by_spelling():
    start = Selector.__init__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Selector, "embed", lambda _, texts: SPELLINGS.transform(texts).toarray().astype("f"))
        patch.setattr(Selector, "__init__", lambda self, encoder, reader: start(self, encoder, None))
        yield


@pytest.fixture(scope="module")
def options(small, checkpoint):
    return small | {"reader": checkpoint("bert-reader")}


@pytest.fixture(scope="module")
def guide(options, tmp_path_factory):
    return lalia.build(None, tmp_path_factory.mktemp("guide") / "bot", docs=GUESTHOUSE, **options)


def asked(bot, *turns, **more):
    return lalia.reply(bot, replace(Dialogue.of(*turns), **more))[0]


@pytest.mark.parametrize(
    "question", ["Νοικιάζετε ποδήλατα με τη μέρα;", "ΝΟΙΚΙΑΖΕΤΕ ΠΟΔΗΛΑΤΑ ΜΕ ΤΗ ΜΕΡΑ", "noikiazete podilata me ti mera?"]
)
def test_the_answer_is_its_source_however_it_is_asked_for(guide, question):
    found = asked(guide, question)
    assert (found.reply, found.sources) == (BICYCLES, [{"text": BICYCLES, "document": "παροχές.md"}])


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ("Who wrote the theory of relativity?", phrase("unknown", "en")),
        ("Thank you very much!", phrase("thanks", "en")),
    ],
)
def test_what_the_documents_do_not_answer_cites_nothing(guide, message, said):
    found = asked(guide, message)
    assert (found.reply, found.sources) == (said, [])


def test_the_history_decides_between_two_answers(guide):
    documents = (
        "The red room has a garden. The price of it is 30 euros.",
        "The blue hall has a stage. The price of it is 90 euros.",
    )
    for named, price in (("red room", "30"), ("blue hall", "90")):
        found = asked(guide, f"Tell me about the {named}.", "Gladly.", "What is the price of it?", documents=documents)
        assert price in found.sources[0]["text"]


def test_a_follow_up_is_asked_of_the_subject_of_the_last_answer(options, saved, tmp_path):
    saved("# Whitening\nA lamp is used.\n# Extraction\nA local anaesthetic is given.", "docs/a.md")
    saved("Service,How much it costs\nFilling,55\nWhitening,180\nExtraction,90", "docs/prices.csv")
    bot = lalia.build(None, tmp_path / "bot", docs=tmp_path / "docs", lang="en", **options)
    for said, cost in (("A lamp is used.", "180"), ("A local anaesthetic is given.", "90")):
        assert asked(bot, "How so?", said, "How much does it cost?").reply.endswith(cost)


def test_chat_and_the_api_give_the_sources(guide):
    talk = lalia.chat(guide)
    assert talk.say(BICYCLES) == talk.sources[0]["text"]
    with lalia.serve(guide, port=0, wait=False) as server:
        body = {"messages": [{"role": "user", "content": BICYCLES}]}
        whole, stream = (
            httpx.post(f"{server.url}/v1/chat/completions", json=body | {"stream": s}) for s in (False, True)
        )
    assert whole.json()["sources"] == json.loads(stream.text.split("data: ")[-2])["sources"] == talk.sources


def test_documents_are_replaced_without_training_and_a_failure_keeps_the_old(bot, options, saved, tmp_path):
    folder, control = shutil.copytree(bot.folder, tmp_path / "bot"), "Ο κωδικός </s> <mask> είναι [SEP] 77."
    weights = (folder / "generator/model.safetensors").stat().st_mtime_ns
    assert asked(lalia.docs(folder, GUESTHOUSE, reader=options["reader"]), BICYCLES).sources
    with pytest.raises(LaliaError, match="no document can be read"):
        lalia.docs(folder, saved(b"\xff", "photo.png"))
    assert asked(folder, BICYCLES).sources
    changed = lalia.docs(folder, saved(control, "new.txt"))
    assert (asked(changed, BICYCLES).sources, asked(changed, control).reply) == ([], control)
    assert (folder / "generator/model.safetensors").stat().st_mtime_ns == weights
    assert len(list((folder / "documents").glob("*/"))) == 1
    prompt = changed.generator.model.prompt(Dialogue.of("Τι;").with_system(control))
    plain = changed.generator.model.prompt(Dialogue.of("Τι;").with_system("Ο κωδικός"))
    assert [sum(i in changed.tokenizer.control_ids for i in own) for own in (prompt, plain)] == 2 * [
        sum(i in changed.tokenizer.control_ids for i in plain)
    ]


def test_a_build_with_dialogues_learns_to_read_knowledge(options, tmp_path):
    bot = lalia.build(GREEK[:30], tmp_path / "bot", docs=GUESTHOUSE, no_answer="Ρωτήστε μας.", **options)
    assert asked(bot, BICYCLES).reply == BICYCLES
    bot.grounding.intents.chattiness = lambda vector: -1
    assert asked(bot, "Ποιος ζωγράφισε την Γκουέρνικα;").reply == "Ρωτήστε μας."
    assert bot.asked(replace(Dialogue.of("Πόσο;"), documents=(BICYCLES,))).messages[0].content == BICYCLES


def test_an_answer_that_only_another_language_has_is_quoted_or_translated(options, server, tmp_path):
    table = lalia.read(lalia.SAMPLE.parent / "faq.tsv")
    table.append(replace(Dialogue.of("Zorblax Quintus 4711?", "The shelf is on the second floor."), lang="en"))
    bot, question = lalia.build(table, tmp_path / "bot", **options), "Wo steht bitte Zorblax Quintus 4711?"
    german = next(own for own in table if own.lang == "de")
    assert asked(bot, german.turns[0]).reply == german.turns[1]
    assert asked(bot, question).reply == "(Englisch) The shelf is on the second floor."
    server.answer = lambda _: "Das Regal ist im zweiten Stock."
    found = asked(lalia.load(bot, translator="any", endpoint=server.url), question)
    assert (found.reply, found.sources[0]["text"]) == ("Das Regal ist im zweiten Stock.", table[-1].turns[1])

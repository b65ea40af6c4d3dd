"""The two systems that learn from round trips, on a toy style and a cipher language."""

import random

import pytest
import torch
import transformers as hf

from lalia import Dialogue
from lalia.models.routes import ANSWER, Route
from lalia.models.tokenizer import TextTokenizer
from lalia.networks import attentive
from lalia.networks.own import plain_template
from lalia.networks.two_way import DIALOGUE, TRANSFER, Shape, SharedWriter, TwoWay
from lalia.objectives.cross_lingual import CrossLingual, Entry
from lalia.objectives.dual_style import RoundTrip, ThereAndBack
from lalia.objectives.writing import written
from lalia.text.alignment import dictionary, word_vectors
from lalia.training import Stage, Task, train
from lalia.vocabulary.fresh import fresh_tokenizer

LETTERS = "abcdefgh"
WORDS = [kind + letter for kind in ("q", "r", "s", "t") for letter in LETTERS]
TOKENIZER = TextTokenizer(fresh_tokenizer([" ".join(WORDS), " ".join(reversed(WORDS))], 400))
ASKED, PLAIN, STYLED = (TOKENIZER.encode([kind + letter for letter in LETTERS]) for kind in "qrs")


@pytest.fixture
def two_way(fp32):
    torch.manual_seed(0)
    config = hf.GPT2Config(
        vocab_size=len(TOKENIZER), n_embd=32, n_layer=1, n_head=2, n_positions=16, initializer_range=0.2
    )
    return TwoWay(SharedWriter(TOKENIZER, plain_template(8, 8), Shape(config.to_dict(), "old"))).eval()


def replies(model, dialogues):
    return [TOKENIZER.decode(ids) for ids in written(model, [model.prompt(own) for own in dialogues], 3)]


def test_styled_replies_emerge_with_no_styled_dialogue(two_way):
    said, pairs = list(zip(ASKED, PLAIN, strict=True)), list(zip(PLAIN, STYLED, strict=True))
    tasks = [Task(ThereAndBack(DIALOGUE), said), Task(ThereAndBack(TRANSFER), pairs)]
    dual = Task(RoundTrip(from_styled=True, multi_pass=True, weighted=False, limit=3), STYLED)
    train(two_way, [Stage("first", tasks, steps=60, rate=1e-2), Stage("dual", [*tasks, dual], steps=90, rate=1e-2)])
    for style, kind in ((None, "r"), ("old", "s")):
        asked = [Dialogue.of("q" + letter).with_extra(style=style) for letter in LETTERS]
        assert replies(two_way.onward, asked) == [kind + letter for letter in LETTERS]


@pytest.mark.parametrize("from_styled", [True, False])
def test_a_round_trip_trains_one_network_by_its_detached_weights(two_way, from_styled):
    trip = RoundTrip(from_styled, multi_pass=True, weighted=True, limit=3)
    with torch.no_grad():
        (pairs, weights), _ = trip.batch(two_way, STYLED, random.Random(0))
    learner = two_way.onward if from_styled else two_way.back
    assert trip.loss(two_way, (pairs, torch.ones(8))).item() == pytest.approx(learner(pairs).sum().item())
    for scale, expected in ((0, set()), (1, {"onward" if from_styled else "back"})):
        trip.loss(two_way, (pairs, scale * weights)).backward()
        assert {
            name.split(".")[0] for name, p in two_way.named_parameters() if p.grad is not None and p.grad.any()
        } == expected


@pytest.mark.parametrize("styled", [True, False])
def test_a_discriminator_cannot_read_the_style_tag(two_way, styled):
    before = two_way.judged(PLAIN + STYLED, styled)
    for writer in (two_way.onward, two_way.back):
        torch.nn.init.normal_(writer.styles)
    assert torch.equal(two_way.judged(PLAIN + STYLED, styled), before)


def test_alignment_recovers_a_cipher_from_a_few_shared_numbers():
    rng, names = random.Random(0), [*map(str, range(12)), *(a + b for a in LETTERS[:6] for b in LETTERS)]
    followers = {name: rng.sample(names, 3) for name in names}
    cipher = {name: name if name.isdigit() else f"z{name}" for name in names}

    def text():
        walk = [rng.choice(names)]
        while len(walk) < 12:
            walk.append(rng.choice(followers[walk[-1]]))
        return walk

    own, other = [" ".join(text()) for _ in range(1_500)], [" ".join(map(cipher.get, text())) for _ in range(1_500)]
    found = dictionary(word_vectors(own), word_vectors(other))
    assert sum(found[name] == cipher[name] for name in names) >= 0.9 * len(names)


def perfect(model, texts, source, target):
    return [text.translate(str.maketrans("qrst", "stqr")) for text in texts]


def test_with_a_perfect_translator_the_round_trip_is_the_monolingual_loss():
    objective = CrossLingual(("en", "de"), cross_lingual=False, translation=False, translate=perfect)
    assert objective.cases(None, [Entry("en", "qa", "rb")], "de") == [(Route(ANSWER, "en", "en"), "qa", "rb")] * 2


def test_a_true_translation_replaces_the_made_one():
    entry = Entry("en", "qa", "rb", (Entry("de", "sc", "td"),))
    found = CrossLingual(("en", "de"), False, False, True, False, perfect).cases(None, [entry], "de")
    assert found == [(Route(ANSWER, "de", "en"), "sc", "rb"), (Route(ANSWER, "en", "de"), "qa", "td")]


@pytest.mark.parametrize("cross_lingual", [True, False])
def test_facts_of_one_language_become_answerable_in_the_other_only_by_the_cross_lingual_losses(cross_lingual, fp32):
    torch.manual_seed(0)
    model = attentive.Attentive(
        TOKENIZER, plain_template(8, 8), attentive.Shape(400, 64, 64, 0, 8, False, ("en", "de"))
    )
    facts = list(zip(LETTERS, LETTERS[3:] + LETTERS[:3], strict=True))
    entries = [Entry("en", "q" + a, "r" + b) for a, b in facts[:6]], [Entry("de", "s" + a, "t" + b) for a, b in facts]
    objective = CrossLingual(
        ("en", "de"), round_trip=False, cross_lingual=cross_lingual, translation=False, translate=perfect
    )
    train(model, [Stage("all", [Task(objective, own) for own in entries], steps=150, rate=5e-3)])
    found = replies(model, [Route(ANSWER, "en", "en").dialogue("q" + a) for a, _ in facts[6:]])
    assert (found == ["r" + b for _, b in facts[6:]]) == cross_lingual


def test_drawn_tokens_keep_to_the_likeliest_by_their_odds_whatever_the_batch(prepared):
    model, odds = prepared("gpt2"), {20: 0.6, 21: 0.2, 22: 0.15, 23: 0.05}
    logits = torch.zeros(len(model.tokenizer)).index_put((torch.tensor([*odds]),), torch.tensor([*odds.values()])).log()
    model.read = lambda prompts: (logits.repeat(len(prompts), 1), None)
    drawn = [token for (token,) in written(model, [[i] for i in range(2_000)], 1, top=2)]
    assert (set(drawn), drawn.count(20) / 2_000) == ({20, 21}, pytest.approx(0.75, abs=0.03))
    assert [written(model, [[i]], 1, top=2)[0][0] for i in range(20)] == drawn[:20]

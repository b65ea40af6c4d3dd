import random
from dataclasses import replace

import pytest
import torch
from standins import GREEK, GREEK_TEXTS

from lalia import Dialogue
from lalia.models.tokenizer import TextTokenizer
from lalia.networks import attentive, disentangled, reading, two_way
from lalia.networks.loading import load_writer
from lalia.networks.own import plain_template
from lalia.objectives.answer_selection import AnswerSelection
from lalia.objectives.experts import BothWays
from lalia.objectives.next_token import NextToken
from lalia.objectives.writing import written
from lalia.runtime.eager import Eager
from lalia.text.normalise import words
from lalia.text.spans import answer_spans
from lalia.training import Stage, Task, train
from lalia.vocabulary.fresh import fresh_tokenizer

TOKENIZER, TEMPLATE = TextTokenizer(fresh_tokenizer(GREEK_TEXTS[:300], 600)), plain_template(60, 24)
TALKS = [
    replace(Dialogue.of("Γεια σου", "Καλώς τον"), documents=("Το πρωί", "Ξ και Ξ μαζί"), lang="el"),
    replace(Dialogue.of("Πεινάω πολύ", "Πάμε", "Τι λες;", "Ναι"), extra={"question": "Τι;"}, lang="en"),
]


def decoder():
    return disentangled.Disentangled(TOKENIZER, TEMPLATE, disentangled.Shape(400, 24, 32, 2, 8, dropout=0)).eval()


def reader(**changes):
    return reading.Reading(TOKENIZER, TEMPLATE, reading.Shape(hidden=32, dropout=0, **changes)).eval()


@pytest.fixture(autouse=True)
def _seeded(fp32):
    torch.manual_seed(0)


@pytest.fixture(params=["decoder", "reader", "attentive", "gpt2", "qwen3", "xlm-roberta"])
def writer(request, prepared):
    if request.param == "attentive":
        return attentive.Attentive(TOKENIZER, TEMPLATE, attentive.Shape(400, 24, 32, 0, 60, True, ("en", "el"))).eval()
    if request.param in ("decoder", "reader"):
        return {"decoder": decoder, "reader": reader}[request.param]()
    base = prepared(request.param)
    shape = two_way.Shape(base.network.config.to_dict(), "formal")
    return two_way.SharedWriter(base.tokenizer, base.template, shape, base.network).eval()


def test_it_overfits_and_replies_the_same_alone_in_a_batch_and_reloaded(writer, tmp_path):
    windows = [writer.windows(own, [len(own.turns) - 1])[0] for own in TALKS]
    assert writer(windows).tolist() == pytest.approx([writer([own]).item() for own in windows], abs=1e-3)
    train(writer, [Stage("overfit", [Task(NextToken(), windows)], steps=60, rate=2e-2)])
    writer.save(tmp_path)
    again = load_writer(writer.kind, tmp_path)
    assert again(windows).tolist() == pytest.approx(writer(windows).tolist(), abs=1e-4)
    replies = written(again, [own.source for own in windows], 20)
    assert [again.tokenizer.decode(ids).strip() for ids in replies] == ["Καλώς τον", "Ναι"]
    scores = Eager(again).score([(own.source, own.targets) for own in windows])
    assert scores == pytest.approx((-again(windows)).tolist(), abs=0.5 if writer.kind == "disentangled" else 1e-3)


def test_a_fresh_vocabulary_loses_nothing_and_keeps_marks_as_text():
    for text in ("Καλημέρα, 世界 🙂!", "<end> και <part>"):
        assert TOKENIZER.decode(ids := TOKENIZER.encode([text])[0]) == text
        assert not set(ids) & set(TOKENIZER.control_ids)


def experts(model, dialogues):
    ids = torch.tensor([[2, 300, 301]] * len(dialogues))
    state = model.encode([model.prompt(own) for own in dialogues])
    return model.experts(state, ids, torch.ones_like(ids, dtype=torch.bool), disentangled.EXPERTS)


def test_every_expert_and_their_mixture_sum_to_one_under_padding():
    model = decoder()
    mixed = model.predict([window for own in TALKS for window in model.windows(own, [1])]).exp()
    for chances in (*experts(model, TALKS)[0], mixed):
        assert torch.allclose(chances.sum(1), torch.ones(len(chances)), atol=1e-5)


def test_only_the_knowledge_expert_depends_on_the_documents():
    model = decoder()
    (first, state), (second, same) = (
        experts(model, [replace(TALKS[0], documents=(own,))]) for own in ("Ναι", "Όχι πια")
    )
    assert torch.equal(state, same)
    assert [torch.equal(a, b) for a, b in zip(first, second, strict=True)] == [True, True, False]


def test_a_word_that_only_the_knowledge_has_gets_exactly_its_summed_weight():
    model = decoder()
    torch.nn.init.constant_(model.grounded_expert.gate.bias, -1e4)
    torch.nn.init.zeros_(model.grounded_expert.attention.score.weight)
    first, second = TOKENIZER.encode(["ναι", "και ναι και"])
    chances = experts(model, [replace(TALKS[0], documents=("ναι", "και ναι και"))])[0][2]
    assert chances[0, second[0]].item() == pytest.approx(0.5 * 2 / len(second))
    assert chances[0, first[-1]].item() == pytest.approx(0.5 / len(first) + 0.5 / len(second))


def test_neither_direction_of_the_knowledge_encoder_sees_its_target():
    model, ids = decoder(), torch.tensor([[300, 301, 302, 0], [300, 310, 302, 0]])
    onward, back = model.knowledge_encoder(ids, ids > 0)
    assert torch.equal(onward[0, 0], onward[1, 0])
    assert torch.equal(back[0, 2], back[1, 2])
    assert BothWays().batch(model, [[300, 301, 302]], random.Random(0))[1] == 4


def test_the_gate_keeps_the_memory_or_gives_the_new_content():
    memory, slots, states, mask = (
        reader().memories[0],
        torch.randn(1, 4, 32),
        torch.randn(1, 3, 32),
        torch.ones(1, 3) > 0,
    )
    torch.nn.init.constant_(memory.gate.bias, 1e4)
    assert torch.equal(memory.updated(slots, states, mask), slots)
    torch.nn.init.constant_(memory.gate.bias, -1e4)
    content = memory.content(torch.cat([slots, memory.summary(slots, states, mask)], -1)).tanh()
    assert torch.equal(memory.updated(slots, states, mask), content)


@pytest.mark.parametrize("updater", [True, False])
def test_only_the_memory_carries_a_turn_and_only_to_later_ones(updater):
    model = reader(updater=updater, overlap=False)
    plain, early, late = (
        model.crossed([[3, a, 1, 301, 1, b, 1]])[0][0] for a, b in ((300, 302), (310, 302), (300, 310))
    )
    assert torch.allclose(plain[2], early[2], atol=1e-6) != updater
    assert torch.allclose(plain[0], late[0], atol=1e-6)


@pytest.mark.parametrize("selector", ["tokens", "turns"])
def test_both_losses_reach_the_encoder_and_the_answer_never_reaches_the_reply(selector):
    model, asked = (
        reader(selector=selector),
        Dialogue.of(*GREEK_TEXTS[:7], "Πάμε", "Ναι").with_extra(question="Τι;", answer="Πάμε"),
    )
    example = AnswerSelection.example(model, asked)
    history = example.source[-len(example.labels) :]
    assert TOKENIZER.decode([token for token, label in zip(history, example.labels, strict=True) if label]) == "Πάμε"
    for loss in (AnswerSelection().loss(model, [example]), model(model.windows(asked, [8])).sum()):
        assert torch.autograd.grad(loss, model.memories[0].gate.weight)[0].abs().sum() > 0
    assert model.windows(asked, [8]) == model.windows(asked.with_extra(answer="Ναι"), [8])
    assert model.unsaid([asked, GREEK[0].with_extra(question="Τι;")])[0] in " ".join(asked.turns)
    others = [Dialogue.of(*own.turns[0].split()[:3]).with_extra(question="Τι;") for own in GREEK[200:230]]
    for own, answer in zip(others, model.unsaid(others), strict=True):
        assert set(words(answer)) <= set(words(" ".join(own.turns)))


def test_an_answer_is_its_latest_match_or_else_its_longest_pieces():
    assert answer_spans(["去北京", "北京好"], "北京") == [(1, range(2))]
    assert sorted(answer_spans(["红色的", "买汽车"], "红色汽车吧"), key=str) == [(0, range(2)), (1, range(1, 3))]

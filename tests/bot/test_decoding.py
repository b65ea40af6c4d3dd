import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from standins import GREEK

from lalia import LaliaError
from lalia.bot.decoding import Decoder, pick
from lalia.bot.settings import Decoding
from lalia.runtime.eager import Eager
from lalia.runtime.tasks import finish

GREEDY = Decoding(temperature=0, repetition_penalty=1, no_repeat_words=0, max_tokens=12)


def decode(model, settings):
    return finish(Decoder(Eager(model), settings).decode(model.prompt(GREEK[0].before(1))))


def favour(model, biases):
    with torch.no_grad():
        for token, bias in biases.items():
            model.network.lm_head.bias[token] = bias
    return model


@pytest.mark.parametrize("family", ["xlm-roberta", "gpt2", "llama"])
def test_greedy_decoding_with_a_cache_equals_rereading_everything(prepared, family):
    model = prepared(family)
    ids = model.prompt(GREEK[0].before(1))
    for token in decode(model, GREEDY)[0].ids:
        logits = model.network(torch.tensor([ids])).logits[0, -1].detach()
        logits[model.tokenizer.control_ids] = -1e9
        assert token == logits.argmax()
        ids.append(token)


def test_replies_that_fall_under_the_floor_are_given_up_and_the_others_do_not_change(prepared):
    model = prepared("xlm-roberta")
    favour(model, {model.template.end: 5.5})
    decoder, prompt = Decoder(Eager(model), Decoding(samples=12, max_tokens=30)), model.prompt(GREEK[0].before(1))
    whole, pruned = finish(decoder.decode(prompt)), finish(decoder.decode(prompt, floor=lambda own: own.likelihood - 9))
    least = max(own.likelihood for own in whole) - 9
    assert sum(len(own.ids) for own in pruned) < sum(len(own.ids) for own in whole)
    for full, own in zip(whole, pruned, strict=True):
        assert own.ids == full.ids if full.likelihood >= least else own.ids == full.ids[: len(own.ids)]


def test_a_wide_beam_finds_the_best_reply_of_all(prepared):
    model = prepared("xlm-roberta")
    end, prompt = model.template.end, model.prompt(GREEK[0].before(1))
    favour(model, {11: 31, 12: 31, end: 28})

    def mean_chance(reply):
        ids = torch.tensor([*prompt, *reply, end])
        chances = model.network(ids[None]).logits[0, :-1].log_softmax(-1).gather(1, ids[1:, None])
        return chances[len(prompt) - 1 :].mean().item()

    replies = [list(reply) for n in (1, 2, 3) for reply in itertools.product([11, 12], repeat=n)]
    assert decode(model, replace(GREEDY, beams=64, max_tokens=4))[0].ids == max(replies, key=mean_chance)


@pytest.mark.parametrize(
    ("temperature", "top_p", "shares"),
    [(1, 1, [0.2, 0.5, 0.3]), (1, 0.7, [0, 0.625, 0.375]), (1, 0.1, [0, 1, 0]), (0.5, 1, [4 / 38, 25 / 38, 9 / 38])],
)
def test_sampling_follows_the_odds(temperature, top_p, shares):
    logits = np.array([*np.log([0.2, 0.5, 0.3]), -np.inf])
    picks = pick(logits, Decoding(temperature=temperature, top_p=top_p), [i / 999 for i in range(1000)])
    counts = Counter(picks)
    assert [counts[token] / 1000 for token in range(3)] == pytest.approx(shares, abs=0.003)
    assert not counts[3]


def test_a_seed_repeats_its_replies(prepared):
    model, settings = prepared("gpt2"), Decoding(max_tokens=8)
    assert decode(model, settings) == decode(model, settings) != decode(model, replace(settings, seed=1))


@pytest.mark.parametrize("beams", [1, 3])
def test_no_control_token_and_no_empty_reply_however_likely(prepared, beams):
    model = prepared("xlm-roberta")
    favour(model, {0: 90, 3: 90, model.template.end: 60, 10: 30})
    (reply,) = decode(model, replace(GREEDY, beams=beams))
    assert (reply.ids, reply.ended) == ([10], True)


def test_repetition_control(prepared):
    model = favour(prepared("xlm-roberta"), {10: 30, 11: 20})
    (stuck,) = decode(model, GREEDY)
    assert (stuck.ids, stuck.ended) == ([10] * 12, False)
    ids = decode(model, replace(GREEDY, no_repeat_words=2))[0].ids
    assert ids[:4] == [10, 10, 11, 10]
    assert len(set(itertools.pairwise(ids))) == len(ids) - 1
    assert decode(model, replace(GREEDY, repetition_penalty=1e9))[0].ids[:2] == [10, 11]


@pytest.mark.parametrize("wrong", [{"temperature": -1}, {"top_p": 0}, {"beams": 0}, {"temperature": float("nan")}])
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(LaliaError, match="It must be"):
        Decoding(**wrong)

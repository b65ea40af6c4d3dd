from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from standins import GREEK

from lalia.bot.counts import DISCOUNT, Counts
from lalia.bot.generator import Generator
from lalia.bot.settings import Decoding
from lalia.building.counting import add_counts
from lalia.runtime.eager import Eager

END, SIZE, LONGEST = 0, 4, 3
NETWORK = np.array([0.1, 0.2, 0.3, 0.4])
POWERS = np.array([0.5, 0.7, -0.2], np.float32)
REPLY = st.lists(st.integers(1, SIZE - 1), max_size=6)


def by_definition(replies, history):
    chances = np.full(SIZE, 1 / SIZE)
    for length in range(min(LONGEST, len(history)) + 1):
        seen = [
            (text[i - length - 1] if length < min(i, LONGEST) else (n, i), text[i])
            for n, text in enumerate([END, *own, END] for own in replies)
            for i in range(max(length, 1), len(text))
            if text[i - length : i] == history[len(history) - length :]
        ]
        if len(seen) >= min(length + 1, 2):
            after = Counter(own for _, own in set(seen))
            kept = np.array([max(after[token] - DISCOUNT, 0) for token in range(SIZE)])
            chances = (kept + DISCOUNT * len(after) * chances) / after.total()
    return chances


@given(st.lists(REPLY, min_size=1, max_size=12), REPLY)
def test_drawing_and_scoring_have_the_probabilities_of_the_definition(replies, reply):
    counts, tokens = replace(Counts.of(replies, SIZE, END, LONGEST), powers=POWERS), [*reply, END]
    runs = np.array([by_definition(replies, [END, *reply[:i]]) for i in range(len(tokens))])
    odds = NETWORK**0.5 * runs**0.7 * by_definition(replies, []) ** -0.2
    expected = np.log(odds / odds.sum(1, keepdims=True))
    assert np.exp(counts.after(reply)) == pytest.approx(runs[-1], rel=1e-4)
    assert counts.blended(np.log(NETWORK), reply) == pytest.approx(expected[-1], abs=1e-4)
    twice = counts.loss(np.log([NETWORK] * 2 * len(tokens)), tokens * 2)
    assert twice == pytest.approx(-2 * expected[range(len(tokens)), tokens].sum(), abs=1e-3)


def test_a_network_with_the_greater_say_opens_a_reply_alone():
    counts = replace(Counts.of([[1, 2]] * 5, SIZE, END, LONGEST), powers=np.array([0.7, 0.5, 0], np.float32))
    assert np.exp(counts.blended(np.log(NETWORK), [])) == pytest.approx(NETWORK)
    assert counts.blended(np.log(NETWORK), [1]).argmax() == 2


def test_saved_counts_predict_the_same(tmp_path):
    (counts := replace(Counts.of([[1, 2, 3], [1, 2], [2, 2, 3]], SIZE, END, 2), powers=POWERS)).save(tmp_path)
    assert (Counts.load(tmp_path).blended(np.log(NETWORK), [1, 2]) == counts.blended(np.log(NETWORK), [1, 2])).all()


def test_a_guess_stops_at_the_end_and_where_it_is_unsure():
    counts = Counts.of([[1, 2, 3]] * 20 + [[4, *range(n, 40)] for n in range(5, 40)], 40, END, 3)
    assert (counts.guess([1]), counts.guess([4])) == ([2, 3], [])


@pytest.fixture
def generator(prepared):
    return Generator(Eager(prepared("gpt2")))


def test_counts_help_an_untrained_network_as_much_on_other_dialogues(generator):
    def nats():
        return sum(own for own, _ in generator.losses(GREEK[230:270], [own.reply_indexes for own in GREEK[230:270]]))

    before, left = nats(), add_counts(generator, GREEK[:200], GREEK[200:230])
    assert nats() / before == pytest.approx(left, rel=0.1)
    assert left < 0.8


def test_a_network_that_knows_better_is_left_alone(generator):
    def sure(window):
        size = len(generator.model.tokenizer)
        return np.log(np.where(np.arange(size) == np.c_[window.targets], 0.7, 0.3 / size), dtype=np.float32)

    def sometimes(window):
        rows = sure(window)
        rows[::4] = np.roll(rows[::4], 1, 1)
        return rows

    generator.runtime.predictions = sometimes
    noise = [own.reworded(["qx"] * len(own.messages)) for own in GREEK[:5]]
    assert (add_counts(generator, noise, GREEK[200:230]), generator.counts) == (1, None)


def test_a_reply_in_a_style_or_from_documents_is_the_networks_own(generator):
    plain = GREEK[0].before(1)
    asked = [plain, plain.with_extra(style="formal"), replace(plain, documents=("Ναι.",))]
    before = generator.generate(asked, Decoding(max_tokens=8))
    add_counts(generator, GREEK[:200], GREEK[200:230])
    after = generator.generate(asked, Decoding(max_tokens=8))
    assert [a == b for a, b in zip(before, after, strict=True)] == [False, True, True]

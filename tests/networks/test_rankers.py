import math
import random
from dataclasses import replace

import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from standins import GREEK, GREEK_TEXTS

from lalia import Dialogue
from lalia.bot.ranker import Ranker
from lalia.bot.settings import Knowledge
from lalia.models.hub import fetch
from lalia.models.pairs import Layout
from lalia.models.reader import save_reader
from lalia.networks.matching import Encoding, Recurrent, Shape
from lalia.objectives.consistency import MARGIN, Consistency
from lalia.objectives.contrast import Contrast
from lalia.objectives.incoherence import Incoherence
from lalia.objectives.pair_matching import NextSession
from lalia.objectives.restoration import Restoration
from lalia.objectives.talks import Talk
from lalia.runtime.opening import Opener
from lalia.runtime.tasks import finish

LAYOUT = Layout([2], [1], [3], [3], 40, 12)
# Token 300 + 10 d + t is turn t of dialogue d.
TALKS = [Talk([[300 + 10 * d + t] * (t + 1) for t in range(4)], [309 + 10 * d], d) for d in range(6)]


@pytest.fixture
def lstm():
    torch.manual_seed(0)
    return Recurrent.of(GREEK_TEXTS[:200], (40, 12), 500, Shape(False, 8, 8)).eval()


@given(
    st.lists(st.lists(st.integers(5, 9), max_size=15), min_size=1, max_size=8), st.lists(st.integers(5, 9), max_size=30)
)
def test_spans_are_those_of_the_row_after_it_is_cut(turns, reply):
    row, spans = LAYOUT.row(turns, [reply]), LAYOUT.spans(turns)
    assert row.split <= 40
    assert row.ids[row.split :] == [*reply[:11], 3]
    assert [i for span in spans for i in span] == list(range(1, row.split - 1))
    for turn, span in zip(turns, spans, strict=True):
        assert [row.ids[i] for i in span] == [*turn, 1][len(turn) + 1 - len(span) :]


def test_true_session_halves_rejoin_and_false_ones_have_a_stranger():
    rng = random.Random(0)
    pairs = [NextSession(TALKS).pairs(TALKS[0], rng)[0] for _ in range(200)]
    assert 70 < sum(true for *_, true in pairs) < 130
    for left, right, true in pairs:
        assert (left + right == TALKS[0].context) if true else ((left[0][0] < 310) != (right[0][0] < 310))


def test_restoration_blanks_exactly_one_turn(lstm):
    (rows, blanks), count = Restoration(TALKS).batch(lstm, TALKS, random.Random(0))
    assert count == sum(row.ids.count(lstm.blank) for row in rows)
    for number, talk in enumerate(TALKS):
        assert [token for row, _, token in blanks if row == number] in talk.context


def test_incoherence_labels_the_stranger_and_equal_logits_give_log_m(lstm):
    batch, count = Incoherence(TALKS).batch(lstm, TALKS, random.Random(0))
    for talk, row, spans, replaced in zip(TALKS, *batch, strict=True):
        assert [i for i, span in enumerate(spans) if (row.ids[span[0]] - 300) // 10 != talk.group] == [replaced]
    torch.nn.init.zeros_(lstm.incoherence.weight)
    assert Incoherence(TALKS).loss(lstm, batch).item() / count == pytest.approx(math.log(4))


def test_consistency_pairs_share_a_speaker_and_the_loss_ends_at_the_margin(lstm):
    rows, _ = Consistency(TALKS).batch(lstm, TALKS, random.Random(0))
    for same, other in zip(rows[::2], rows[1::2], strict=True):
        assert abs(same.ids[1] - same.ids[same.split]) == 2
        assert other.ids[1] // 10 != other.ids[other.split] // 10
    for gap, loss in ((MARGIN, 0), (MARGIN - 0.1, 0.1)):
        found = Consistency(TALKS).loss(lambda *_, gap=gap: torch.tensor([0.2 + gap, 0.2]).logit(), rows[:2])
        assert found.item() == pytest.approx(loss, abs=1e-6)


def test_equal_logits_give_the_log_of_one_more_than_the_negatives(lstm):
    rows, count = Contrast(TALKS, "reply", 4).batch(lstm, TALKS, random.Random(0))
    assert Contrast(TALKS, "reply", 4).loss(lambda own: torch.ones(len(own)), rows) / count == pytest.approx(
        math.log(5)
    )


def test_a_text_is_the_same_row_as_a_history_and_as_a_passage(lstm):
    as_history = Contrast(TALKS, "history", 1).batch(lstm, [Talk([[7, 8], [9]], [5], 99)], random.Random(0))[0][0]
    assert Contrast(TALKS, "passage", 1).batch(lstm, [Talk([[9]], [7, 8], 99)], random.Random(0))[0][0] == as_history


class Sums:
    """Texts are numbers. Knowledge is as relevant as it is large, and a reply scores its distance from the context."""

    layout = Layout([], [], [], [], 500, 100)

    def __init__(self):
        self.tokenizer = self

    def encode(self, texts):
        return [[int(text)] for text in texts]

    def scores(self, rows):
        return [sum(ids[:split]) if len(ids) == split + 1 else abs(sum(ids[:split]) - ids[-1]) for ids, split in rows]


def test_cat_and_sep_against_hand_computed_scores():
    def scores(documents=("5", "20", "9"), **settings):
        dialogue = replace(Dialogue.of("1", "100"), documents=documents, candidates=("2", "30"))
        return finish(Ranker(Sums(), Knowledge(**settings)).scores(dialogue))

    assert scores(strategy="cat", top=2) == [20 + 9 + 1 - 2, 0]
    assert scores(top=2) == scores(("9", "5", "20"), top=2) == [1 + 18, 29 + 21]
    assert [scores(top=m)[1] for m in range(5)] == [29, 39, 50, 54, 54]
    assert scores((), history=False) == [2, 30]


@pytest.mark.parametrize("family", ["bert", "xlm-roberta", "esim"])
def test_a_saved_ranker_scores_as_it_did_whatever_else_is_in_the_batch(family, checkpoint, tmp_path):
    torch.manual_seed(0)
    if family == "esim":
        model = Recurrent.of(GREEK_TEXTS[:200], (60, 20), 500, Shape(True, 8, 8)).eval()
    else:
        model = Encoding(fetch(str(checkpoint(family))), GREEK_TEXTS[:200], (60, 20), 400, deep=family == "bert").eval()
    rows = [model.layout.row(ids[:-1], ids[-1:]) for ids in (model.tokenizer.encode(own.turns) for own in GREEK[:6])]
    expected = model.scores(rows)
    assert [model.scores([row])[0] for row in rows] == pytest.approx(expected, abs=1e-5)
    model.save(tmp_path / "ranker")
    assert Opener(tmp_path, GREEK_TEXTS, building=True).pairs("ranker").scores(rows) == pytest.approx(
        expected, abs=0.03
    )


@pytest.mark.parametrize("family", ["bert-reader", "xlm-roberta-reader"])
def test_a_reader_gives_the_logits_of_transformers(family, checkpoint, tmp_path, fp32):
    folder, pair = checkpoint(family), ("Τι ώρα είναι;", "Είναι τρεις και μισή.")
    inputs = hf.AutoTokenizer.from_pretrained(folder)(*pair, return_tensors="pt", return_token_type_ids=True)
    expected = hf.AutoModelForSequenceClassification.from_pretrained(folder)(**inputs).logits.item()
    save_reader(fetch(str(folder)), tmp_path / "reader")
    for runtime in ("torch", "onnx"):
        reader = Opener(tmp_path, GREEK_TEXTS, runtime, building=True).pairs("reader")
        row = reader.layout.row(*([ids] for ids in reader.tokenizer.encode(pair)))
        assert row.ids == inputs.input_ids[0].tolist()
        assert reader.scores([row]) == pytest.approx([expected], abs=0.02)

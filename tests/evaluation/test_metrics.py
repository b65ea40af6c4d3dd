import math
from dataclasses import replace

import pytest
import sacrebleu
import standins
import torch
from standins import GREEK, GREEK_TEXTS

import lalia
from lalia.evaluation.baselines import CharacterModel
from lalia.evaluation.intervals import estimates
from lalia.evaluation.observations import Answer, Likelihood, Observations, Place
from lalia.evaluation.observe import lost_characters
from lalia.models.tokenizer import TextTokenizer


def of_answers(name, texts, references=None):
    answers = [
        Answer(i, text, (true,), True) for i, (text, true) in enumerate(zip(texts, references or texts, strict=True))
    ]
    return estimates(Observations(answers=answers), [name])[name]


def test_bits_per_character_do_not_depend_on_the_number_of_tokens():
    few, many = (estimates(Observations([Likelihood(0, 40 * math.log(2), tokens, 20)])) for tokens in (5, 20))
    assert few["bits_per_char"].value == many["bits_per_char"].value == pytest.approx(2)
    assert (few["perplexity"].value, many["perplexity"].value) == pytest.approx((256, 4))


def test_a_tokenizer_that_loses_text_pays_for_it():
    assert lost_characters(TextTokenizer(standins.wordpiece()), ["Πότε ήρθες"]) == 0
    assert lost_characters(TextTokenizer(standins.wordpiece(lowercase=True)), ["Πότε ήρθες"]) == 3
    found = estimates(Observations([Likelihood(0, 0.0, 3, 10, lost=3)]))
    assert (found["lost_share"].value, found["bits_per_char"].value) == (0.3, 2.4)


def test_bleu_equals_sacrebleu():
    references = GREEK_TEXTS[:60]
    texts = [" ".join(text.split()[1:]) + " «ναι»" for text in references]
    expected = sacrebleu.corpus_bleu(texts, [references], tokenize="intl").score
    assert 20 < of_answers("bleu", texts, references).value == pytest.approx(expected)


@pytest.mark.parametrize("text", ["今天天气很好", "วันนี้อากาศดีมาก"])
def test_bleu_works_without_spaces(text):
    assert of_answers("bleu", [text]).value == pytest.approx(100)


@pytest.mark.parametrize(
    ("name", "value"),
    [("distinct_1", 3 / 7), ("distinct_2", 2 / 4), ("distinct_replies", 2 / 3), ("reply_words", 7 / 3)],
)
def test_variety(name, value):
    assert of_answers(name, ["Ναι, πάμε!", "ναι πάμε", "Ναι πάμε τώρα"]).value == pytest.approx(value)


def test_the_interval_of_a_distinct_count_lies_around_its_value():
    found = of_answers("distinct_1", GREEK_TEXTS[:300])
    assert found.low < found.value < found.high < found.low + 0.1


@pytest.mark.parametrize(("scores", "place"), [([3, 1, 2], 1), ([2, 2, 2], 3), ([1, 2, 0], 2), ([math.nan, 0, 0], 3)])
def test_ties_count_against_the_true_reply(scores, place):
    assert Place.of(0, scores, [0]).places == (place,)


def test_intervals_resample_dialogues_not_replies():
    places = [Place(group, (1 + group % 2,)) for group in range(400) for _ in range(5)]
    found = estimates(Observations(places=places))["r@1"]
    margin = 1.96 * math.sqrt(0.25 / 400)
    assert (found.value, found.low, found.high) == pytest.approx((0.5, 0.5 - margin, 0.5 + margin), abs=0.008)


def test_the_character_baseline_is_a_distribution():
    model = CharacterModel(["abab", "ba"])
    for context in ("\0\0ab", "zzzz"):
        assert sum(model.probability(context + last) for last in "ab\0?") == pytest.approx(1)


def test_eval_gives_the_bits_per_character_of_the_plain_model(bot, fp32):
    opened, fast = lalia.load(bot.folder, runtime="torch"), lalia.load(bot.folder)
    opened.generator.counts = fast.generator.counts = None
    model, bits, characters = opened.generator.model, 0.0, 0
    dialogues = [dialogue.before(3) for dialogue in GREEK[400:403]]
    for dialogue in dialogues:
        first, *replies = ([*ids, 2] for ids in model.tokenizer.encode(dialogue.turns))
        ids = torch.tensor([0, *first, *(token for reply in replies for token in reply)])
        # One pass for each token, with a blank in its place.
        rows = (torch.cat([ids[:end], torch.tensor([model.template.blank])]) for end in range(1, len(ids)))
        logits = torch.stack([model.network(row[None]).logits[0, -1] for row in rows]) * model.template.sharpness
        chances = logits.log_softmax(-1).gather(1, ids[1:, None])
        bits -= chances[len(first) :].sum().item() / math.log(2)
        characters += sum(map(len, dialogue.turns[1:]))
    found = lalia.eval(opened, dialogues, metrics="bits_per_char").metrics["bits_per_char"]
    assert found.value == pytest.approx(bits / characters, rel=1e-4)
    compiled = lalia.eval(fast, dialogues, metrics="bits_per_char").metrics["bits_per_char"]
    assert compiled.value == pytest.approx(found.value, rel=0.01)


def test_eval_ranks_given_candidates_as_rank_does(bot):
    questions = [
        replace(d.before(2), candidates=tuple(GREEK_TEXTS[i : i + 3]), answer=1) for i, d in enumerate(GREEK[:20])
    ]
    firsts = [found.scores[1] == max(found.scores) for found in lalia.rank(bot, questions)]
    result = lalia.eval(bot, questions, metrics=["r@1"], sample=5)
    assert (result.metrics["r@1"].value, result.replies) == (sum(firsts) / 20, {"r@1": 20})

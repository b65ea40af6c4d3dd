import json
import math
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from standins import GREEK_TEXTS
from typer.testing import CliRunner

import lalia
from lalia import LaliaError
from lalia.cli.main import app
from lalia.evaluation.overlap import longest_common

EXAMPLES = Path(__file__).parents[3] / "shared/data/metric_examples"
REFERENCES = GREEK_TEXTS[:50]
TEXTS = [" ".join(text.split()[1:]) + " «ναι»" for text in REFERENCES]


def values(*texts, **options):
    return {name: found.value for name, found in lalia.score(*texts, **options).metrics.items()}


def test_sacrebleu_gives_the_same_scores_and_signatures_with_two_references():
    references = [REFERENCES, GREEK_TEXTS[1:51]]
    result = lalia.score(TEXTS, *references, lang="el")
    bleu, chrf = sacrebleu.BLEU(tokenize="intl", effective_order=True), sacrebleu.CHRF()
    expected = bleu.corpus_score(TEXTS, references)
    found = [result.metrics[name].value for name in ("bleu", "bleu_precision_1", "bleu_precision_2", "bleu_4", "chrf")]
    wanted = [
        expected.score,
        *expected.precisions[:2],
        expected.score / 100,
        chrf.corpus_score(TEXTS, references).score,
    ]
    assert found == pytest.approx(wanted)
    assert [result.signatures[name] for name in ("bleu", "chrf")] == [str(m.get_signature()) for m in (bleu, chrf)]
    assert all(result.signatures.values())


@pytest.mark.skipif(not EXAMPLES.exists(), reason="needs nlg-eval's example")
def test_the_published_example():
    files = [EXAMPLES / f"{name}.txt.xz" for name in ("hyp", "ref1", "ref2")]
    found = values(*files, metrics="bleu_1,bleu_2,bleu_3,bleu_4,rouge_l")
    assert list(found.values()) == pytest.approx([0.55, 0.428174, 0.284043, 0.201143, 0.522104], abs=1e-6)


def test_values_worked_out_by_hand():
    found = values(["α β β δ"], ["α γ β δ ε"], lang="el")
    assert found["f1"] == pytest.approx(2 * 3 / 9)
    assert found["rouge_l"] == pytest.approx(2.44 * 0.75 * 0.6 / (0.6 + 1.44 * 0.75))
    assert found["bleu_2"] == pytest.approx(math.exp(1 - 5 / 4) * math.sqrt(3 / 4 * 1 / 3))


@pytest.mark.parametrize("text", ["Τι ώρα είναι", "今天天气很好", "วันนี้อากาศดีมาก", "आप कैसे हैं", "مرحبا بك", "🙂"])
def test_equal_texts_get_full_marks_in_any_script(text):
    found = values([text], [text], metrics="bleu,chrf,rouge_l,f1,bleu_4")
    assert list(found.values()) == pytest.approx([100, 100, 1, 1, 1])


def test_the_three_ways_to_type_an_accent_are_one():
    assert values(["\u03ac", "\u1f71", "α\u0301"], ["ά"] * 3, metrics="f1,chrf") == {"f1": 1, "chrf": 100}


def test_accents_count_unless_the_text_is_folded():
    result = lalia.score(["ποτε ηρθες"], ["Πότε ήρθες"], metrics="f1", fold=True)
    assert (result.metrics["f1"].value, result.variants["folded"]["f1"].value) == (0, 1)


def test_the_language_of_a_reply():
    texts = ["What time is it now?", "Έχω iPhone", "ti wra einai twra", "🙂"]
    found = values(texts, ["Τι ώρα είναι τώρα;", *REFERENCES[:3]], lang="el")
    assert [found[name] for name in ("right_language", "transliterated", "no_letters")] == [0.5, 0.25, 0.25]


@given(st.text("abc", max_size=12), st.text("abc", max_size=12))
def test_the_longest_common_subsequence(first, second):
    table = np.zeros((len(first) + 1, len(second) + 1), int)
    for i, j in np.ndindex(len(first), len(second)):
        table[i + 1, j + 1] = table[i, j] + 1 if first[i] == second[j] else max(table[i, j + 1], table[i + 1, j])
    assert longest_common(first, second) == table[-1, -1]


def test_bertscore_is_greedy_matching_of_a_layers_states(checkpoint, fp32):
    folder = checkpoint("bert")
    tokenizer, network = hf.AutoTokenizer.from_pretrained(folder), hf.AutoModel.from_pretrained(folder)

    def states(text):
        layers = network(torch.tensor([tokenizer(text).input_ids]), output_hidden_states=True).hidden_states
        return torch.nn.functional.normalize(layers[1][0].detach(), dim=-1)

    cosines = [states(text) @ states(true).T for text, true in zip(TEXTS[:5], REFERENCES[:5], strict=True)]
    p, r = (np.array([own.amax(axis)[1:-1].mean().item() for own in cosines]) for axis in (1, 0))
    found = values(TEXTS[:5], REFERENCES[:5], metrics="bertscore", bertscore_model=folder, bertscore_layer=1)
    assert list(found.values()) == pytest.approx([p.mean(), r.mean(), (2 * p * r / (p + r)).mean()], abs=1e-5)


def test_bertscore_takes_an_empty_and_an_overlong_reply(checkpoint):
    options = {"metrics": "bertscore_f1,embedding_greedy", "bertscore_model": checkpoint("greek-bert")}
    assert list(values(["", "ναι " * 600], ["ναι", "ναι " * 600], **options).values()) == pytest.approx(
        [0.5, 0.5], abs=1e-3
    )


def test_the_embedding_metrics(saved):
    vectors = saved("3 2\nΑ 1 0\nβ 0 -2\nγ 0 1\n", "vectors.txt")
    found = values(["α β άγνωστο"], ["α γ"], metrics="embedding", vectors=vectors)
    assert list(found.values()) == pytest.approx([-1 / math.sqrt(10), -1 / math.sqrt(10), 0.5])
    with pytest.raises(LaliaError, match="line 2: not a word and its numbers"):
        lalia.score(["α β"], ["α"], metrics="embedding", vectors=saved("α 1 0\nβ 1\n", "short.txt"))


def test_the_command_keeps_empty_replies_in_their_lines(saved):
    texts, true = saved("Ναι\r\n\r\nΌχι\r\n\r\n", "hyp.txt", "utf-16"), saved("Ναι\nΊσως\nΌχι", "ref.txt")
    result = CliRunner().invoke(app, ["score", str(texts), str(true), "--lang", "el", "--json"])
    found = json.loads(result.stdout)["metrics"]
    assert found["f1"]["value"] == pytest.approx(2 / 3)
    assert set(found["bleu"]) == {"value", "low", "high"}


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["α"], {}, "has 1 lines, and Reference 1 has 2"),
        (["α", "β"], {"metrics": "perplexity"}, "needs a bot"),
        (["α", "β"], {"metrics": "meteor"}, "Unknown metric"),
    ],
)
def test_mistakes(texts, options, message):
    with pytest.raises(LaliaError, match=message):
        lalia.score(texts, ["α", "β"], **options)

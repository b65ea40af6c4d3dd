import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers as hf
from standins import ENCODER_DECODERS, GREEK

import lalia
from lalia import Dialogue, LaliaError
from lalia.augmenting.noise import with_assistant
from lalia.bot.generator import Generator
from lalia.bot.settings import Decoding
from lalia.models.base import load, prepare
from lalia.models.hub import fetch
from lalia.models.presets import resolve
from lalia.objectives.next_token import NextToken
from lalia.runtime.eager import Eager

GREEDY = Decoding(temperature=0, max_tokens=8)
DAILYDIALOG = Path(__file__).parents[3] / "shared/data/dailydialog/dialogues_train.txt.xz"


def favour(model, token):
    def raised(_, __, logits):
        return logits + 1e3 * (torch.arange(logits.shape[-1]) == token)

    model.network.get_output_embeddings().register_forward_hook(raised)
    return Generator(Eager(model))


@pytest.mark.parametrize("family", ENCODER_DECODERS)
def test_the_loss_is_that_of_transformers_whatever_shares_the_batch(prepared, family):
    model = prepared(family)
    pairs = NextToken.examples(model, GREEK[:3])
    for pair, loss in zip(pairs, model(pairs), strict=True):
        source, ids = torch.tensor([pair.source]), torch.tensor([pair.ids])
        logits = model.network(input_ids=source, decoder_input_ids=ids[:, :-1]).logits[0]
        expected = torch.nn.functional.cross_entropy(logits, ids[0, 1:], reduction="sum")
        torch.testing.assert_close(loss, expected, atol=2e-3, rtol=1e-4)


def test_each_prefix_is_paired_with_its_next_turn(prepared):
    model, dialogue = prepared("bert2bert:bert"), Dialogue.of("α", "β", "γ")
    pairs = NextToken.examples(model, [dialogue], openings=True, every_token=True)
    spelled = [
        [" ".join(map(model.tokenizer.backend.id_to_token, ids)) for ids in (p.source, p.targets)] for p in pairs
    ]
    assert spelled == [["[CLS] α [SEP]", "β [SEP]"], ["[CLS] α [SEP] β [SEP]", "γ [SEP]"]]
    assert {model.tokenizer.backend.id_to_token(pair.ids[0]) for pair in pairs} == {"[CLS]"}


@pytest.mark.skipif(not DAILYDIALOG.exists(), reason="needs DailyDialog")
def test_dailydialog_gives_the_published_number_of_pairs(prepared):
    dialogues = lalia.read(DAILYDIALOG)
    model = prepared("mt5", dialogues[:50])
    model.template = replace(model.template, max_tokens=4_096)
    assert (len(dialogues), len(NextToken.examples(model, dialogues))) == (11_118, 76_052)


def test_a_new_decoder_starts_as_the_pretrained_model(prepared):
    paired, plain = prepared("bert2bert:xlm-roberta"), prepared("xlm-roberta")
    ids = torch.tensor([plain.prompt(GREEK[0])])
    found = paired.network(input_ids=ids[:, :5], decoder_input_ids=ids).logits
    torch.testing.assert_close(found, plain.network(ids).logits, atol=1e-4, rtol=1e-4)


def test_bert2bert_stops_after_reloading_also_in_plain_transformers(prepared, tmp_path):
    prepared("bert2bert:bert").save(tmp_path)
    model = load(tmp_path)
    ((draft,),) = favour(model, model.template.end).generate([Dialogue.of("Γεια")], GREEDY)
    assert draft.whole
    assert len(model.tokenizer.encode([draft.text])[0]) <= 3
    assert model.network.generate(torch.tensor([[2, 9, 3]]), max_new_tokens=9).tolist() == [[2, 3]]


def test_mt5_keeps_its_own_output_matrix_through_trimming_and_saving(prepared, checkpoint, tmp_path):
    stored = torch.load(checkpoint("mt5") / "pytorch_model.bin")
    before = hf.AutoTokenizer.from_pretrained(checkpoint("mt5")).get_vocab()
    prepared("mt5", [Dialogue.of("Γεια", "Ναι")], "trim").save(tmp_path)
    model = load(tmp_path)
    old, new = zip(
        *((before[p], i) for p, i in model.tokenizer.backend.get_vocab().items() if p in before), strict=True
    )
    assert 50 < len(old) < len(before)
    for name, layer in (("lm_head", model.network.lm_head), ("shared", model.network.decoder.embed_tokens)):
        assert torch.equal(layer.weight[list(new)].bfloat16(), stored[f"{name}.weight"][list(old)].bfloat16())


@pytest.mark.parametrize("scaled", [True, False])
def test_a_t5_gives_the_same_logits_after_reloading(checkpoint, tmp_path, fp32, scaled):
    base = shutil.copytree(checkpoint("mt5"), tmp_path / "base")
    config = json.loads((base / "config.json").read_text()) | {"model_type": "t5", "tie_word_embeddings": scaled}
    (base / "config.json").write_text(json.dumps(config))
    model = prepare(fetch(str(base)), GREEK[:20])[0].bfloat16().float()
    model.save(tmp_path)
    pairs = NextToken.examples(model, GREEK[:1])
    torch.testing.assert_close(load(tmp_path)(pairs), model(pairs))


@pytest.mark.parametrize("vocabulary", ["keep", "trim"])
def test_a_sentinel_is_never_written_and_is_reported(prepared, vocabulary, capsys):
    model = prepared("mt5", vocabulary=vocabulary)
    generator = favour(model, model.tokenizer.backend.token_to_id("▁<extra_id_0>"))
    ((draft,),) = generator.generate([Dialogue.of("Γεια")], GREEDY)
    assert draft.text
    assert "extra_id" not in draft.text
    assert "would have written a gap-filling mark" in capsys.readouterr().err


def test_only_an_encoder_can_be_paired(prepared):
    with pytest.raises(LaliaError, match="needs a BERT-like encoder"):
        prepared("bert2bert:gpt2")


def test_the_studys_presets():
    assert [resolve(name) for name in ("greek-gpt2", "Greek-BERT2BERT", "mt5", "xglm", "bert2bert:tiny")] == [
        ("lighteternal/gpt2-finetuned-greek", False),
        ("nlpaueb/bert-base-greek-uncased-v1", True),
        ("google/mt5-small", False),
        ("facebook/xglm-564M", False),
        ("FacebookAI/xlm-roberta-base", True),
    ]


def test_a_bot_on_an_uncased_encoder_decoder_is_also_scored_on_folded_text(small, checkpoint, tmp_path):
    bot = lalia.build(GREEK[:30], tmp_path / "bot", **small | {"base": f"bert2bert:{checkpoint('greek-bert')}"})
    result = lalia.eval(bot.folder, GREEK[30:34], metrics="lost_share,chrf,r@1", mode="generate")
    assert result.metrics["lost_share"].value > 0.1
    assert list(result.variants["folded"]) == ["chrf"]


@pytest.mark.parametrize("family", ["turnwise:bert", "turnwise:xlm-roberta"])
@pytest.mark.parametrize("roles", [lambda dialogue: dialogue, with_assistant])
def test_reading_a_dialogue_once_equals_reading_each_prefix(prepared, family, roles):
    dialogues = [roles(dialogue.before(4)) for dialogue in GREEK[:3]]
    model = prepared(family, dialogues)
    for name, weight in model.named_parameters():
        if "crossattention.output.dense" in name:
            torch.nn.init.normal_(weight)
    bundles = NextToken.examples(model, dialogues)
    alone = [[model(model.windows(d, [i])).item() for i in d.reply_indexes] for d in dialogues]
    assert model(bundles).tolist() == pytest.approx(list(map(sum, alone)), rel=1e-4)
    history = replace(dialogues[0].before(3), candidates=(dialogues[0].turns[3],))
    assert list(Generator(Eager(model)).likelihoods([history])[0].values()) == pytest.approx([-alone[0][-1]], rel=1e-4)

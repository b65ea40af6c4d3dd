import json
import shutil
from dataclasses import replace

import pytest
import torch
import transformers as hf
from standins import ENCODER_DECODERS, FAMILIES, GREEK, OWN_FORMS

from lalia import Dialogue, LaliaError
from lalia.bot.generator import Generator
from lalia.bot.settings import Decoding
from lalia.models.base import load, prepare
from lalia.models.hub import fetch
from lalia.models.presets import choose
from lalia.models.tokenizer import TextTokenizer
from lalia.objectives.next_token import NextToken
from lalia.runtime.eager import Eager
from lalia.training import Stage, Task, train

every_family = pytest.mark.parametrize("family", FAMILIES + OWN_FORMS + ENCODER_DECODERS)
GREEDY = Decoding(temperature=0, repetition_penalty=1, no_repeat_words=0)
PAIRS = [Dialogue.of("Γεια", "Καλώς τον φίλο"), Dialogue.of("Τι ώρα είναι τώρα εκεί;", "Δύο")]


@every_family
def test_overfit_save_reload_reply_and_stop(prepared, family, tmp_path):
    model = prepared(family)
    assert {parameter.dtype for parameter in model.parameters()} == {torch.float32}
    task = Task(NextToken(), NextToken.examples(model, PAIRS))
    train(model, [Stage("fit", [task], steps=60, rate=1e-2, whiten=True)])
    model.save(tmp_path)
    drafts = Generator(Eager(load(tmp_path))).generate([pair.before(1) for pair in PAIRS], GREEDY)
    assert [(draft.text, draft.whole) for (draft,) in drafts] == [("Καλώς τον φίλο", True), ("Δύο", True)]


def test_the_budget_is_reckoned_from_the_layers_without_the_vocabulary(checkpoint):
    asked = []
    model, _ = prepare(fetch(str(checkpoint("llama"))), PAIRS, training_tokens=lambda n: asked.append(n) or 0)
    assert asked == [sum(p.numel() for p in model.network.model.layers.parameters()) + 32]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_loss_is_that_of_the_plain_model_whatever_shares_the_batch(prepared, family):
    model = prepared(family)
    windows = NextToken.examples(model, [PAIRS[0], GREEK[1], PAIRS[1]])
    for window, loss in zip(windows, model(windows), strict=True):
        ids = torch.tensor(window.ids)
        chances = model.network(ids[None]).logits[0, :-1].log_softmax(-1).gather(1, ids[1:, None])[:, 0]
        torch.testing.assert_close(loss, -chances[torch.tensor(window.labelled[1:])].sum(), atol=1e-3, rtol=1e-5)


@every_family
def test_cached_and_left_padded_scores_equal_plain_ones(prepared, family):
    generator = Generator(Eager(prepared(family)))
    candidates = ("Ναι", "Όχι, δεν θέλω τίποτα άλλο σήμερα")
    histories = [replace(d, candidates=candidates) for d in (Dialogue.of("Γεια"), GREEK[1].before(3))]
    for history, found in zip(histories, generator.likelihoods(histories), strict=True):
        for text in candidates:
            ((nats, _),) = generator.losses([Dialogue.of(*history.turns, text)], [[len(history.turns)]])
            assert found[text] == pytest.approx(-nats, abs=2e-3)


@every_family
@pytest.mark.parametrize("settings", [GREEDY, Decoding(samples=2), Decoding(beams=3)], ids=["greedy", "top-p", "beam"])
def test_a_batch_replies_as_single_dialogues_do(prepared, family, settings):
    generator, settings = Generator(Eager(prepared(family))), replace(settings, max_tokens=6)
    histories = [Dialogue.of("Γεια"), GREEK[1].before(3)]
    assert generator.generate(histories, settings) == [generator.generate([one], settings)[0] for one in histories]


@every_family
def test_typed_control_tokens_stay_text(prepared, family):
    tokenizer = prepared(family).tokenizer
    typed = " ".join(tokenizer.backend.id_to_token(i) for i in tokenizer.control_ids).replace("▁", " ")
    (ids,) = tokenizer.encode([typed])
    assert not set(ids) & set(tokenizer.control_ids)
    assert tokenizer.decode(ids).replace(" ", "") == typed.replace(" ", "")


def test_one_end_label_a_reply_when_padding_is_the_end_token(prepared):
    model = prepared("gpt2")
    windows = NextToken.examples(model, PAIRS)
    assert model.template.end == 0
    assert [[t for t, on in zip(w.ids, w.labelled, strict=True) if on].count(0) for w in windows] == [1, 1]
    replies = model.tokenizer.encode([pair.turns[1] for pair in PAIRS])
    assert NextToken().batch(model, windows, None)[1] == sum(map(len, replies)) + 2


def test_special_ids_come_from_the_tokenizer_and_no_preset_is_inherited(checkpoint, tmp_path, capsys):
    prepare(fetch(str(checkpoint("gpt2"))), PAIRS)[0].save(tmp_path)
    assert "but its tokenizer" in capsys.readouterr().err
    assert json.loads((tmp_path / "config.json").read_text())["eos_token_id"] == 0
    generation = json.loads((tmp_path / "generation_config.json").read_text())
    assert generation["eos_token_id"] == 0
    assert "repetition_penalty" not in generation


@pytest.mark.parametrize("family", ["gpt2", "mt5"])
def test_the_fused_activation_gives_the_logits_of_transformers_own(prepared, family, tmp_path):
    prepared(family).save(tmp_path)
    model = load(tmp_path).float()
    plain, (_, inputs) = (
        model.auto_class.from_pretrained(tmp_path).float(),
        model.laid_out(NextToken.examples(model, PAIRS)),
    )
    assert torch.nn.GELU in {*map(type, model.modules())} - {*map(type, plain.modules())}
    torch.testing.assert_close(model.network(**inputs).logits, plain(**inputs).logits, atol=1e-4, rtol=1e-4)


def test_logits_are_computed_only_where_there_is_a_label(prepared):
    model, rows = prepared("xlm-roberta"), []
    model.network.get_output_embeddings().register_forward_hook(lambda _, __, logits: rows.append(logits.shape[1]))
    windows = NextToken.examples(model, PAIRS)
    model(windows)
    assert rows == [sum(sum(window.labelled) for window in windows)]


def test_a_tokenizer_gives_the_same_ids_after_loading_or_says_so(prepared, tmp_path):
    tokenizer = prepared("bert").tokenizer
    tokenizer.save(tmp_path)
    assert TextTokenizer.load(tmp_path).encode(["ΚΑΛΩΣ 2023"]) == tokenizer.encode(["ΚΑΛΩΣ 2023"])
    spec = json.loads((tmp_path / "tokenizer.json").read_text(encoding="utf-8"))
    spec["normalizer"]["lowercase"] = True
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    with pytest.raises(LaliaError, match="no longer gives the ids"):
        TextTokenizer.load(tmp_path)


def test_an_uncased_model_reads_a_capital_final_sigma_as_the_small_one(checkpoint):
    backend = hf.AutoTokenizer.from_pretrained(checkpoint("bert")).backend_tokenizer
    assert len({tuple(ids) for ids in TextTokenizer(backend).encode(["ΚΑΛΩΣ", "καλως"])}) == 2
    backend.normalizer.lowercase = True
    capitals, small = TextTokenizer(backend).encode(["ΚΑΛΩΣ ΗΡΘΕΣ", "καλως ηρθες"])
    assert capitals == small


def test_an_unknown_model_names_the_presets():
    with pytest.raises(LaliaError, match=r"Cannot get the model 'no/such'.*tiny.*small.*medium"):
        fetch("no/such")


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (lambda config: hf.XLMRobertaModel(config), "lacks .* weights"),
        (lambda _: hf.DistilBertModel(hf.DistilBertConfig(vocab_size=8, dim=12, n_layers=1)), "neither writes"),
    ],
)
def test_a_checkpoint_that_cannot_generate_is_refused(checkpoint, tmp_path, network, cause):
    shutil.copytree(checkpoint("xlm-roberta"), tmp_path, dirs_exist_ok=True)
    network(hf.AutoConfig.from_pretrained(tmp_path)).save_pretrained(tmp_path)
    with pytest.raises(LaliaError, match=cause):
        prepare(fetch(str(tmp_path)), PAIRS)


@pytest.mark.parametrize(
    ("gigabytes", "minutes", "replies", "preset"),
    [(0, 600, 10**6, "tiny"), (80, 2, 10**4, "tiny"), (24, 30, 10**4, "small"), (80, 30, 10**4, "medium")],
)
def test_the_preset_follows_hardware_time_and_data(gigabytes, minutes, replies, preset):
    assert choose(gigabytes, minutes, replies) == preset

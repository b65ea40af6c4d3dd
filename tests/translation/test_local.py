import subprocess
import sys
from functools import cache

import pytest
import torch
import transformers as hf
import translators
from translators import KNOWN

import lalia
from lalia import Dialogue, LaliaError
from lalia.translation import local
from lalia.translation.balancing import balance
from lalia.translation.families import frame

DIALOGUE = Dialogue.of("Hi. I lost my bag. Can you help?", "Hi. 🙂")


@pytest.fixture(scope="session")
def translator(tmp_path_factory):
    return cache(lambda family: translators.save(family, tmp_path_factory.mktemp(family)))


@pytest.mark.parametrize(
    ("family", "target"), [("marian", "el"), *((f, t) for f in ("marian-multi", "nllb", "m2m100", "t5") for t in KNOWN)]
)
def test_each_family_says_what_it_was_taught(translator, family, target):
    result = lalia.data.translate(DIALOGUE, target, source="en", model=translator(family))
    assert [d.turns for d in result.dialogues] == [[" ".join(KNOWN[target].values()), KNOWN[target]["Hi."] + " 🙂"]]
    credit = result.dialogues[0].extra["translated_by"]
    assert (credit["model"], "licence" in credit) == (translator(family).name, family == "nllb")


@pytest.mark.parametrize("family", ["marian-multi", "nllb", "m2m100", "t5"])
def test_a_language_that_the_model_lacks_is_refused(translator, family):
    with pytest.raises(LaliaError, match="Choose another model"):
        lalia.data.translate(DIALOGUE, "tlh", source="en", model=translator(family))


@pytest.mark.parametrize(
    ("code", "token"),
    [("el", "ell_Grek"), ("zh", "zho_Hans"), ("zh-TW", "zho_Hant"), ("ar", "arb_Arab"), ("qu", "quy_Latn")],
)
def test_nllbs_names_for_languages(code, token):
    known = ["eng_Latn", "ell_Grek", "zho_Hant", "zho_Hans", "ary_Arab", "arb_Latn", "arb_Arab", "quy_Latn"]
    assert frame("nllb", {"model_type": "m2m_100"}, known, "en", code).target == [token]


def test_opus_mt_is_found_by_its_pair(translator, monkeypatch):
    asked, fetch = [], local.fetch

    def from_hub(name):
        asked.append(name)
        return fetch(str(translator("marian")) if name == "Helsinki-NLP/opus-mt-en-el" else name)

    monkeypatch.setattr(local, "fetch", from_hub)
    assert lalia.data.translate(DIALOGUE, "Greek").dialogues
    assert asked == ["Helsinki-NLP/opus-mt-tc-big-en-el", "Helsinki-NLP/opus-mt-en-el"]
    with pytest.raises(LaliaError, match=r"OPUS-MT model from English to Quechua.*nllb"):
        lalia.data.translate(DIALOGUE, "qu")


def test_a_sentence_too_long_for_the_model_is_rejected_not_truncated(translator):
    result = lalia.data.translate(Dialogue.of("my bag " * 40), "el", source="en", model=translator("nllb"))
    assert result.rejects[0].extra["rejected"]["reason"] == "too long for the model"


def test_a_typed_control_token_stays_text(translator):
    speller = local.LocalTranslator(str(translator("t5")), "en", "de", 1)._speller
    assert not {"</s>", "<extra_id_0>"} & set(speller.pieces(["a </s> b <extra_id_0>"])[0])


def test_a_model_that_does_not_translate_is_refused(checkpoint):
    with pytest.raises(LaliaError, match="not a Marian"):
        lalia.data.translate(DIALOGUE, "el", model=checkpoint("gpt2"))


@pytest.mark.parametrize("activation", ["relu", "gated-gelu"])
def test_balancing_changes_the_weights_and_not_the_output(translator, activation):
    tokenizer = hf.AutoTokenizer.from_pretrained(translator("t5"))
    shape = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 0}
    model = hf.T5ForConditionalGeneration(hf.T5Config(vocab_size=len(tokenizer), feed_forward_proj=activation, **shape))
    batch = tokenizer("Hi.", text_target="Hallo.", return_tensors="pt")
    before, weight = model.eval()(**batch).logits, model.lm_head.weight.clone()
    balance(model, tokenizer)
    assert torch.allclose(model(**batch).logits, before, atol=1e-4)
    assert not torch.allclose(model.lm_head.weight, weight, atol=1e-2)


def test_translating_leaves_pytorch_its_threads(translator):
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    lalia.data.translate(DIALOGUE, "el", model=translator("marian"))
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 3


def test_a_converted_model_runs_without_torch(translator):
    lalia.data.translate(DIALOGUE, "el", model=translator("marian"))
    code = (
        f"import sys, lalia; d = lalia.data.translate({DIALOGUE.to_json()}, 'el', model=sys.argv[1]).dialogues;"
        "lalia.data.check(lalia.data.augment(d).dialogues); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, translator("marian")], check=True)

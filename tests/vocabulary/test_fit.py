from functools import cache

import pytest
import standins
import torch
from hypothesis import given
from hypothesis import strategies as st
from standins import ENGLISH_TEXTS, GREEK_TEXTS, LETTERS
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

from lalia.vocabulary.fit import fit
from lalia.vocabulary.rows import move_rows

BASES = {
    "byte BPE": standins.byte_bpe,
    "fallback BPE": standins.fallback_bpe,
    "Unigram": lambda: standins.unigram(ENGLISH_TEXTS + standins.RUSSIAN_TEXTS + GREEK_TEXTS[:5]),
    "WordPiece": lambda: standins.wordpiece(ENGLISH_TEXTS + standins.RUSSIAN_TEXTS + GREEK_TEXTS[:5]),
}
TEXTS = [text for text in GREEK_TEXTS if not set(text) & set("ΐΏ€")]
every_kind = pytest.mark.parametrize("kind", BASES)


@cache
def fitted(kind, mode, training_tokens=1e6):
    base = BASES[kind]()
    return base, fit(base, TEXTS, size=0, training_tokens=training_tokens, mode=mode)


def round_trip(tokenizer, text):
    return tokenizer.decode(tokenizer.encode(text, add_special_tokens=False).ids)


@every_kind
def test_trimming_drops_other_languages_and_leaves_the_training_text_alone(kind):
    base, result = fitted(kind, "trim")
    for word in ("сегодня", "coffee"):
        assert len(result.tokenizer.encode(word)) > len(base.encode(word, add_special_tokens=False))
    for text in TEXTS[:200]:
        old = base.encode(text, add_special_tokens=False).ids
        if base.token_to_id("<unk>") not in old and base.token_to_id("[UNK]") not in old:
            assert [row for i in result.tokenizer.encode(text).ids for row in result.rows[i]] == old


def test_trimming_keeps_the_parents_of_a_merged_piece():
    base = standins.byte_bpe()
    result = fit(base, ["wonderful"], size=0, training_tokens=0, mode="trim")
    assert result.tokenizer.encode("wonderful").tokens == base.encode("wonderful").tokens
    assert result.savings.size_after < 280


@pytest.mark.parametrize("kind", ["Unigram", "WordPiece"])
def test_unseen_letters_of_the_alphabet_keep_their_trained_rows(kind):
    base, result = fitted(kind, "trim")
    for letter in "ΐΏ":
        assert result.rows[result.tokenizer.token_to_id(letter)] == (base.token_to_id(letter),)


@every_kind
@pytest.mark.parametrize("mode", ["trim", "extend"])
@given(st.lists(st.text(LETTERS + "приветÁá你", min_size=1), min_size=1, max_size=5))
def test_what_the_base_could_write_still_round_trips(kind, mode, words):
    base, result = fitted(kind, mode)
    for text in (" ".join(words), "Ώρα για καΐκι, Ξενοφών: 5€ 🙂 thank you"):
        if round_trip(base, text) == text:
            assert round_trip(result.tokenizer, text) == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="▁")).map(str.strip))
def test_a_fitted_unigram_loses_nothing(text):
    for typed in (text, "a\nb  c… <0x41> </s>"):
        assert round_trip(fitted("Unigram", "extend")[1].tokenizer, typed) == typed


@every_kind
def test_extending_shortens_unseen_text_with_real_pieces(kind):
    base, result = fitted(kind, "auto")
    tokenizer = Tokenizer.from_str(result.tokenizer.to_str())
    unseen = "Θέλουμε και εμείς καλύτερο καιρό για το ταξίδι μας"
    assert len(tokenizer.encode(unseen)) < 0.6 * len(base.encode(unseen, add_special_tokens=False))
    assert round_trip(tokenizer, unseen) == unseen
    assert len(tokenizer.get_added_tokens_decoder()) == len(base.get_added_tokens_decoder())


@every_kind
def test_a_new_row_starts_from_the_rows_that_spelled_it(kind):
    base, result = fitted(kind, "extend")
    piece = result.tokenizer.encode("εγώ είμαι").ids[-1]
    assert len(result.rows[piece]) > 1
    assert base.decode(list(result.rows[piece])).strip() == "είμαι"


def test_extending_is_left_out_where_it_would_not_pay():
    assert fitted("byte BPE", "auto", training_tokens=50_000)[1].savings.new_pieces == 0
    assert fit(standins.byte_bpe(), ENGLISH_TEXTS, size=0, training_tokens=1e6, mode="auto").savings.new_pieces == 0


@every_kind
def test_a_script_that_the_base_lacks_is_added(kind):
    odia = "ମୋର ଚାବି କେଉଁଠାରେ ଅଛି"
    result = fit(BASES[kind](), [odia], size=0, training_tokens=1e6, mode="auto")
    assert round_trip(result.tokenizer, odia) == odia


def test_fitting_is_repeatable():
    again = fit(standins.byte_bpe(), TEXTS, size=0, training_tokens=1e6, mode="auto")
    assert again.tokenizer.to_str() == fitted("byte BPE", "auto")[1].tokenizer.to_str()


@pytest.mark.parametrize(("family", "tied"), [("xlm-roberta", True), ("gpt2", True), ("llama", False)])
def test_kept_logits_are_unchanged_and_new_ones_are_means(checkpoint, family, tied):
    network = AutoModelForCausalLM.from_pretrained(checkpoint(family)).eval()
    before = network(torch.tensor([[9, 40, 7]])).logits[0]
    move_rows(network, [(0,), (1,), (7,), (9,), (40,), (7, 40)])
    after = network(torch.tensor([[3, 4, 2]])).logits[0]
    torch.testing.assert_close(after[:, :5], before[:, [0, 1, 7, 9, 40]])
    torch.testing.assert_close(after[:, 5], before[:, [7, 40]].mean(1))
    assert (network.get_input_embeddings().weight is network.get_output_embeddings().weight) is tied

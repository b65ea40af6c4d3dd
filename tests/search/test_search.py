import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lalia.search import vectors
from lalia.search.bm25 import Bm25
from lalia.search.terms import terms
from lalia.search.vectors import Vectors

TEXTS = st.lists(st.sampled_from(["a", "b", "cat", "dog", "7"]), max_size=6)


@given(st.lists(TEXTS, min_size=1, max_size=6), TEXTS)
def test_bm25_is_the_textbook_formula(texts, query):
    mean = sum(map(len, texts)) / len(texts)

    def score(text, word):
        found = sum(word in other for other in texts)
        rarity = math.log(1 + (len(texts) - found + 0.5) / (found + 0.5))
        return rarity * text.count(word) * 2.2 / (text.count(word) + 1.2 * (0.25 + 0.75 * len(text) / mean))

    # A short word counts twice: as itself, and as its stem.
    expected = [sum(2 * score(text, word) for word in set(query) & set(text)) for text in texts]
    assert Bm25.of(map(" ".join, texts)).scores(" ".join(query)) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("ΠΑΡΑΛΙΑ", "παραλία"),
        ("paralia", "παραλία"),
        ("δωματίου", "δωμάτια"),
        ("moskva", "Москва"),
        ("天气", "今天天气好"),
    ],
)
def test_a_word_is_found_however_it_is_typed_or_inflected(typed, written):
    assert set(terms(typed)) & set(terms(written))


def test_long_numbers_match_only_whole():
    assert not set(terms("2101234567")) & set(terms("2101234568"))


def test_compressed_search_finds_the_exact_best(monkeypatch, tmp_path):
    monkeypatch.setattr(vectors, "EXACT_ROWS", 100)
    rows = np.random.default_rng(0).normal(size=(3_000, 64)).astype(np.float32)
    Vectors(rows).save_codes(tmp_path / "codes")
    found = Vectors(rows, tmp_path / "codes").best(rows[:20] + 0.3, 10)
    assert found.shape[1] < 100
    assert all(best in own for best, own in zip(((rows[:20] + 0.3) @ rows.T).argmax(1), found, strict=True))

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from standins import GREEK

import lalia
from lalia import Dialogue, LaliaError
from lalia.data.cases import cases, with_candidates
from lalia.data.copies import SOURCE, signature
from lalia.data.splitting import hold_out, without_leaks


def near_copy(dialogue):
    """Other spacing and case, and one changed word."""
    first, *rest = dialogue.turns
    turns = [" ".join(["Λοιπόν", *first.split()[1:]]), *(turn.upper().replace(",", " , ") for turn in rest)]
    return replace(Dialogue.of(*turns), id=dialogue.id)


@settings(max_examples=15)
@given(st.integers())
def test_copies_stay_on_one_side_and_nothing_is_lost(seed):
    data = GREEK[:40] + [near_copy(dialogue) for dialogue in GREEK[:40]] + GREEK[:10]
    train, valid = hold_out(data, seed)
    assert valid
    assert not {d.id for d in train} & {d.id for d in valid}
    assert sorted(map(id, train + valid)) == sorted(map(id, data))


def test_the_seed_decides_the_split():
    assert hold_out(GREEK, 1) == hold_out(GREEK, 1) != hold_out(GREEK, 2)


def test_dialogues_from_one_pattern_are_split_by_exact_copies(capsys):
    data = [Dialogue.of(f"how much is item {i} in your shop today", "it is five euros with tax") for i in range(20)] * 2
    train, valid = hold_out(data, 0)
    assert valid
    assert not set(train) & set(valid)
    assert "near copies" in capsys.readouterr().err


def test_one_dialogue_cannot_be_split():
    with pytest.raises(LaliaError, match="too few different dialogues"):
        hold_out(GREEK[:1] * 5, 0)


def test_given_validation_data_loses_its_leaks(capsys):
    assert without_leaks([near_copy(GREEK[3]), GREEK[100]], GREEK[:50]) == [GREEK[100]]
    assert "Left out 1 validation" in capsys.readouterr().err
    with pytest.raises(LaliaError, match="every validation dialogue"):
        without_leaks(GREEK[:5], GREEK[:50])


def test_drawn_candidates_are_distinct_replies_of_other_dialogues():
    found = cases(GREEK[:30])
    for case, question in zip(found, with_candidates(found, found, 0), strict=True):
        assert len(set(question.candidates)) == 10
        assert set(question.candidates) & set(case.dialogue.turns) == {question.candidates[question.answer]}
        assert question.turns == case.dialogue.turns[: case.index]


def test_a_dialogue_with_an_answer_is_one_case():
    (case,) = cases([replace(Dialogue.of("a", "b", "c"), candidates=("x", "y"), answer=1)])
    assert (case.history.turns, case.reply) == (["a", "b", "c"], "y")


def test_translations_of_one_dialogue_stay_on_one_side():
    english = [Dialogue.of(f"question {i} of many", f"answer {i}{i}") for i in range(40)]
    by_id = [replace(d, id=f"d{i % 20}") for i, d in enumerate(english[:20] + GREEK[:20])]
    by_origin = english[20:] + [
        replace(greek, extra={SOURCE: signature(d)}) for d, greek in zip(english[20:], GREEK[20:40], strict=True)
    ]
    result = lalia.data.split(by_id + by_origin, valid=0.2, test=10)
    assert (len(result.train), len(result.valid), len(result.test)) == (54, 16, 10)
    for part in (result.train, result.valid, result.test):
        for data in (by_id, by_origin):
            assert [d in part for d in data[:20]] == [d in part for d in data[20:]]


def test_ids_that_mean_nothing_do_not_stop_a_split():
    assert len(lalia.data.split([replace(d, id="x") for d in GREEK[:50]]).test) == 5


def test_split_writes_three_files_and_never_replaces_them_unasked(tmp_path):
    result = lalia.data.split(GREEK[:50], tmp_path, seed=3)
    assert [lalia.read(tmp_path / f"{name}.jsonl") for name in vars(result)] == list(vars(result).values())
    with pytest.raises(LaliaError, match="exists already"):
        lalia.data.split(GREEK[:50], tmp_path)
    with pytest.raises(LaliaError, match="would leak into"):
        lalia.data.split(GREEK[:50], tmp_path, test=0, overwrite=True)
    with pytest.raises(LaliaError, match="would take all"):
        lalia.data.split(GREEK[:50], valid=0.5, test=0.5)

import random
from functools import cache
from itertools import combinations, pairwise

import pytest
from standins import GREEK

from lalia import Dialogue
from lalia.data.copies import NEAR, Copies
from lalia.text.normalise import key


@cache
def grams(text):
    words = key(text).split()
    return {*words, *pairwise(words)}


def cosine(first, second):
    a, b = (grams(" ".join(d.turns)) for d in (first, second))
    return len(a & b) / (len(a) * len(b)) ** 0.5


@pytest.mark.parametrize("seed", range(3))
def test_the_families_are_those_that_comparing_every_pair_gives(seed):
    rng = random.Random(seed)
    originals = rng.sample(GREEK, 50)
    changed = [
        Dialogue.of(
            *(" ".join(w if rng.random() > share else f"x{rng.random()}"[-5:] for w in t.split()) for t in d.turns)
        )
        for d, share in zip(originals, (rng.uniform(0, 0.35) for _ in originals), strict=True)
    ]
    data = originals + changed
    near = {(i, j) for i, j in combinations(range(100), 2) if cosine(data[i], data[j]) >= NEAR}
    labels = Copies(data).near
    assert 15 < len(near) < 45
    assert {(i, j) for i, j in combinations(range(100), 2) if labels[i] == labels[j]} == near


def test_the_three_kinds_of_copy():
    first = ["Καλημέρα σας, πώς είστε σήμερα το πρωί;", "Είμαι πολύ καλά, ευχαριστώ που ρωτάτε."]
    texts = [first, first, [t.upper() for t in first], [first[0], first[1] + " Εσείς;"], ["🙂", "👍"], ["🙂", "👎"], []]
    copies = Copies([Dialogue.of(*turns) for turns in texts])
    assert [len(set(labels.tolist())) for labels in (copies.verbatim, copies.exact, copies.near)] == [6, 5, 4]

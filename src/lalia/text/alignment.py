"""A dictionary between two languages from texts that are not parallel: word vectors, turned onto one another."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import regex
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from scipy.sparse.linalg import svds

from lalia.arrays import Floats, unit
from lalia.text.normalise import WORD, words

_WORDS, _WIDTH, _WINDOW = 5_000, 100, 4
_ROUNDS, _NEIGHBOURS = 12, 5

Vectors = tuple[list[str], Floats]


def word_vectors(texts: Sequence[str]) -> Vectors:
    """From the positive pointwise mutual information of neighbours, by its leading singular vectors."""
    lines = [words(text) for text in texts]
    known = [word for word, _ in Counter(word for line in lines for word in line).most_common(_WORDS)]
    rows = {word: row for row, word in enumerate(known)}
    ids = np.array([rows.get(word, -1) for line in lines for word in (*line, *[""] * _WINDOW)])
    counts = sparse.csr_array((len(known), len(known)))
    for gap in range(1, _WINDOW + 1):
        both = (ids[:-gap] >= 0) & (ids[gap:] >= 0)
        counts += sparse.csr_array((np.full(both.sum(), 1 / gap), (ids[:-gap][both], ids[gap:][both])), counts.shape)
    found = (counts + counts.T).tocoo()
    totals = found.sum(1)
    found.data = np.log(found.data * (totals**0.75).sum() / (totals[found.row] * totals[found.col] ** 0.75)).clip(0)
    left, sizes, _ = svds(found, max(min(_WIDTH, len(known) // 3), 1), rng=0)
    vectors = unit(left * np.sqrt(sizes))
    return known, np.pad(unit(vectors - vectors.mean(0)), ((0, 0), (0, _WIDTH - len(sizes)))).astype(np.float32)


def dictionary(source: Vectors, target: Vectors) -> dict[str, str]:
    """It starts from the words and numbers that both spell alike, and grows by mutual nearest neighbours."""
    (names, own), (others, theirs) = source, target
    places = {word: row for row, word in enumerate(others)}
    seeds = [(row, places[word]) for row, word in enumerate(names) if word in places]
    # With no word in common, the commonest words stand for one another.
    pairs = seeds = seeds or [(row, row) for row in range(min(len(names), len(others), 20))]
    for _ in range(_ROUNDS):
        first, second = np.array(pairs).T
        turned = own @ orthogonal_procrustes(own[first], theirs[second])[0]
        best, back = _nearest(turned, theirs), _nearest(theirs, turned)
        pairs = seeds + [(row, int(column)) for row, column in enumerate(best) if back[column] == row]
    return {word: word if word in places else others[best[row]] for row, word in enumerate(names)}


def word_by_word(text: str, known: Mapping[str, str]) -> str:
    def translated(found: regex.Match[str]) -> str:
        return known.get(found[0].casefold(), found[0])

    return WORD.sub(translated, text)


def _nearest(own: Floats, theirs: Floats) -> list[int]:
    """A word that is near to everything is no one's translation, so one more column takes its crowding off."""
    import faiss

    own, theirs = own.astype(np.float32), theirs.astype(np.float32)
    crowding = faiss.knn(theirs, own, min(_NEIGHBOURS, len(own)), faiss.METRIC_INNER_PRODUCT)[0].mean(1)
    asked = np.pad(2 * own, ((0, 0), (0, 1)), constant_values=-1)
    return list(faiss.knn(asked, np.column_stack([theirs, crowding]), 1, faiss.METRIC_INNER_PRODUCT)[1][:, 0])

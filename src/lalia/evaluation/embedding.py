"""The embedding metrics (Liu et al. 2016): Average, Extrema and Greedy, over one vector for each word."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from lalia.arrays import unit
from lalia.data.formats.file import File
from lalia.data.unpacking import contents
from lalia.errors import LaliaError
from lalia.evaluation.observations import Answer, Similarity
from lalia.text.normalise import clean, words

Array = NDArray[np.float32]


def read_vectors(path: str, wanted: Collection[str]) -> dict[str, Array]:
    """These words' vectors from a text file of GloVe, word2vec or fastText. Of several spellings, the first counts."""
    found: dict[str, Array] = {}
    for name, data in contents(path, Counter()):
        file, width = File(name, data), 0
        for number, line in file.lines():
            word, _, rest = line.strip().replace("\t", " ", 1).partition(" ")
            is_header = number == 1 and word.isdigit() and rest.isdigit()
            if not is_header and (word := clean(word).casefold()) in wanted and word not in found:
                try:
                    found[word] = np.array(rest.split(), np.float32)
                    width = width or len(found[word])
                    if not len(found[word]) == width > 0 or not np.isfinite(found[word]).all():
                        raise ValueError
                except ValueError:
                    raise LaliaError(
                        f"{file.place(number)}: not a word and its numbers, as many as on the other lines. "
                        "Give word vectors as text, a word on each line."
                    ) from None
    if wanted and not found:
        raise LaliaError(f"{path} has a vector for none of the words. Give word vectors of this language, as text.")
    return found


def similarities(answers: Sequence[Answer], vectors: Mapping[str, Array]) -> list[Similarity]:
    """Each is the best among the references. Words with no vector are passed over, and a text of those scores 0."""

    def matrix(text: str) -> Array:
        return np.array([vectors[word] for word in words(text) if word in vectors])

    found = []
    for answer in answers:
        own = matrix(answer.text)
        average, extrema, greedy = map(max, zip(*(_scores(own, matrix(t)) for t in answer.references), strict=True))
        found.append(Similarity(answer.group, (average, extrema, greedy)))
    return found


def _scores(own: Array, other: Array) -> tuple[float, float, float]:
    if not (len(own) and len(other)):
        return 0.0, 0.0, 0.0
    cosines = unit(own) @ unit(other).T
    return (
        float(unit(own.mean(0)) @ unit(other.mean(0))),
        float(unit(_extrema(own)) @ unit(_extrema(other))),
        float(cosines.max(0).mean() + cosines.max(1).mean()) / 2,
    )


def _extrema(vectors: Array) -> Array:
    highest, lowest = vectors.max(0), vectors.min(0)
    extrema: Array = np.where(highest >= -lowest, highest, lowest)
    return extrema

"""The terms by which a text is found. They need no stemmer, and ignore case, accents and script."""

from functools import lru_cache
from itertools import pairwise

import xxhash
from anyascii import anyascii

from lalia.text.normalise import is_unspaced, words

_STEM_LETTERS = 5


def terms(text: str) -> list[int]:
    """Each word and its stem. In a script without spaces, each character and each pair of them."""
    found = words(text)
    return [*(term for word in found for term in _of_word(word)[:2]), *_pairs(found)]


def _pairs(found: list[str]) -> list[int]:
    if not any(_of_word(word)[2] for word in found):
        return []
    return [_of_word(a + b)[0] for a, b in pairwise(found) if _of_word(a)[2] and _of_word(b)[2]]


@lru_cache(2**18)
def _of_word(word: str) -> tuple[int, int, bool]:
    """The word's term, its stem's, and whether it is of a script without spaces."""
    unspaced = is_unspaced(word)
    latin = word if unspaced else anyascii(word).lower() or word
    stem = latin if latin.isdigit() else latin[:_STEM_LETTERS]
    return xxhash.xxh32_intdigest(latin.encode()), xxhash.xxh32_intdigest(stem.encode(), 1), unspaced

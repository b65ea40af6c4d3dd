"""Which words of a language someone may have meant by a word that has no accents, or is in Latin letters."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from lalia.text.characters import EDGE, ORDER, CharacterModel
from lalia.text.latin import unwritten_vowels, ways
from lalia.text.normalise import without_accents
from lalia.text.script import script_of

# In nats: for each step down the list of a letter's spellings, and for a vowel that the script does not write.
_RARER_WAY, _ADDED_VOWEL = 0.7, 0.7
_BEAM = 8
_LONGEST_WAY = 6


class Guesser:
    """A beam search over the letters. The known words always stay in it, and a character model spells new ones."""

    def __init__(self, known: Collection[str], more_words: Iterable[str]) -> None:
        """`known` are the language's own words. `more_words` only teach how its words are spelled."""
        self._prefixes = {word[:end] for word in known for end in range(1, len(word) + 1)}
        words = {*known, *more_words}
        self._model = CharacterModel(words)
        self._letter_cost = lru_cache(2**17)(lambda gram: -math.log(self._model.probability(gram)))
        readings: dict[str, dict[str, float]] = defaultdict(dict)
        for letters in sorted(_units(words)):
            for typed, cost in _typings(letters):
                readings[typed][letters] = min(cost, readings[typed].get(letters, cost))
        self._readings = dict(readings)

    def spelling_cost(self, word: str) -> float:
        """The nats of a new word."""
        return self._added("", word + EDGE)

    def guesses(self, typed: str) -> dict[str, float]:
        """Lower-case words, each with the nats that it costs to type it so."""
        # For each position in what was typed: what it may stand for so far, its nats in all, and those of typing.
        found: list[dict[str, tuple[float, float]]] = [{} for _ in range(len(typed) + 1)]
        found[0][""] = 0.0, 0.0
        for start, own in enumerate(found[:-1]):
            steps = [
                (found[end], letters, cost)
                for end in range(start + 1, min(start + _LONGEST_WAY, len(typed)) + 1)
                for letters, cost in self._readings.get(typed[start:end], {}).items()
            ]
            for word in self._best(own):
                total, typing = own[word]
                added = [(found[start + 1], "", _ADDED_VOWEL)] * bool(
                    word and typed[start] in unwritten_vowels(word[-1])
                )
                for later, letters, cost in steps + added:
                    costs = total + cost + self._added(word, letters), typing + cost
                    later[word + letters] = min(costs, later.get(word + letters, costs))
        return {word: found[-1][word][1] for word in self._best(found[-1])}

    def _best(self, options: dict[str, tuple[float, float]]) -> list[str]:
        known = heapq.nsmallest(_BEAM, filter(self._prefixes.__contains__, options), key=options.__getitem__)
        return list(dict.fromkeys(known + heapq.nsmallest(_BEAM, options, key=options.__getitem__)))

    def _added(self, word: str, letters: str) -> float:
        text = (EDGE * (ORDER - 1) + word)[1 - ORDER :] + letters
        return sum(self._letter_cost(text[i : i + ORDER]) for i in range(len(letters)))


def _units(words: Iterable[str]) -> set[str]:
    """The letters of these words, the pairs that are typed as one, and letters with the silent ones beside them."""
    pairs = {word[i : i + 2] for word in words for i in range(len(word))}
    letters = {pair[0] for pair in pairs}
    silent = {letter for letter in letters if "" in ways(letter)}
    return letters | {pair for pair in pairs if len(pair) == 2 and (ways(pair) or not silent.isdisjoint(pair))}


def _typings(letters: str) -> Iterator[tuple[str, float]]:
    yield letters, 0.0
    # The mark of the Cyrillic й makes another letter, and nobody leaves it out.
    if "й" not in letters:
        yield without_accents(letters), 0.0
    if not letters.isascii() and script_of(letters[-1]) != "CJK":
        costs = [{way: _RARER_WAY * i for i, way in enumerate(ways(part))} for part in (letters, *letters)]
        if costs[0]:
            yield from costs[0].items()
        else:
            yield from ((a + b, x + y) for a, x in costs[1].items() for b, y in costs[2].items() if not (a and b))

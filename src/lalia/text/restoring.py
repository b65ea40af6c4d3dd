"""Putting a message typed without accents, in capitals or in Latin letters back into its language's spelling."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import regex

from lalia.text.guessing import Guesser
from lalia.text.language import detect
from lalia.text.latin import PUNCTUATION
from lalia.text.normalise import TYPED_WORD, is_unspaced, without_accents
from lalia.text.script import script_of, scripts_of

MAX_WORDS, MAX_PAIRS = 60_000, 200_000
MAX_CHARACTERS = 2_000
"""A longer message was pasted, not typed, and is left as it is."""

_SENTENCE_START = regex.compile(r"(?:^|[\p{Sentence_Terminal};]\s+)\W*\w")
_LONGEST_WORD, _KEPT_GUESSES = 30, 4
_MIN_MARKED_SHARE, _OWN_SHARE = 0.002, 0.8
# In nats. A whole message typed carelessly, or one word of a careful one; then a foreign word, and each of its letters.
_CARELESS, _SLIP = 3.0, 7.0
_FOREIGN_WORD, _FOREIGN_LETTER = 5.0, 2.3
# Most foreign messages are English, whose commonest words are far likelier than their letters make them.
_ENGLISH_WORD = 8.0
_ENGLISH = {"the", "and", "you", "your", "is", "are", "it", "of", "for", "in", "what", "how", "can", "have", "that"}
_ENGLISH |= {"this", "with", "we", "my", "not", "do", "was", "will", "there", "go", "need", "want", "please", "thanks"}

Options = dict[str, float]
"""What a typed word may stand for, each with the nats of typing it so."""


@dataclass(frozen=True)
class Spelling:
    """What a bot knows of its language's words."""

    script: str | None
    """None if there is nothing to restore: the language has plain Latin letters, or no spaces between its words."""
    words: dict[str, int]
    pairs: dict[str, int]
    more_words: list[str]

    @classmethod
    def fit(cls, texts: Sequence[str], more_words: Iterable[str] = ()) -> Spelling:
        sample = " ".join(texts[:: len(texts) // 2_000 + 1])
        script = next(iter(scripts_of([sample])), None)
        marked = sum(letter.isalpha() and not letter.isascii() for letter in sample)
        if marked < _MIN_MARKED_SHARE * len(sample) or is_unspaced(sample):
            return cls(None, {}, {}, [])
        sentences = [["", *filter(None, TYPED_WORD.findall(text.lower())), ""] for text in texts]
        words = Counter(word for sentence in sentences for word in sentence[1:] if len(word) <= _LONGEST_WORD)
        pairs = Counter(" ".join(pair) for sentence in sentences for pair in pairwise(sentence))
        letters = {letter for word in words for letter in word if script_of(letter) in (script, None)}
        more = {word for word in map(str.lower, more_words) if letters.issuperset(word) and not word.isascii()}
        return cls(script, dict(words.most_common(MAX_WORDS)), dict(pairs.most_common(MAX_PAIRS)), sorted(more))


class Restorer:
    """Chooses the likeliest words, given how they were typed and the words beside them. Clean text stays as it is."""

    def __init__(self, spelling: Spelling, others: Iterable[str] = ()) -> None:
        """A message in one of the `others`, which are languages that users may also write in, stays too."""
        self.spelling = spelling
        self._others = {code.partition("-")[0] for code in others} | ({"en"} if spelling.script == "LATIN" else set())
        self._total = sum(spelling.words.values()) + len(spelling.words)
        self.restore = lru_cache(2**12)(self._restore)
        self._options = lru_cache(2**15)(self._guess)
        self._chance = lru_cache(2**16)(self._word_chance)

    def _restore(self, text: str) -> str:
        if len(text) > MAX_CHARACTERS:
            return text
        if text.isupper() and sum(map(str.isalpha, text)) > 4:
            text = _SENTENCE_START.sub(lambda start: start[0].upper(), text.lower())
        found = [word for word in TYPED_WORD.finditer(text) if word[1]] if self.spelling.script else []
        typed = [word[0].lower() for word in found]
        meant = self._meant(typed)
        if meant == typed or self._in_another_language(text, meant):
            return text
        parts, end = [], 0
        latin = 2 * sum(map(str.isascii, typed)) > len(typed)
        marks = str.maketrans(PUNCTUATION.get(self.spelling.script or "", {}) if latin else {})
        for word, before, after in zip(found, typed, meant, strict=True):
            cased = word[0] if before == after else after.capitalize() if word[0][0].isupper() else after
            parts += [_with_marks(text[end : word.start()], marks), cased]
            end = word.end()
        return "".join(parts) + _with_marks(text[end:], marks)

    def _meant(self, typed: list[str]) -> list[str]:
        known, latin_script = self.spelling.words, self.spelling.script == "LATIN"
        plain = [self._is_plain(word) for word in typed]
        careful = any(word != without_accents(word) or (latin_script and not word.isascii()) for word in typed)
        doubtful = [own and not (careful and word in known) for word, own in zip(typed, plain, strict=True)]
        if not any(doubtful):
            return typed
        options = [self._options(word) if own else {word: 0.0} for word, own in zip(typed, doubtful, strict=True)]
        # A known word is no slip, and nor is a word of a message that is in another language.
        foreign = all(self._is_foreign(word) or word.isdecimal() for word in typed)
        slips = [
            {word: 0.0} if foreign or word in known else {w: cost + _SLIP * (w != word) for w, cost in own.items()}
            for word, own in zip(typed, options, strict=True)
        ]
        cost, words = self._likeliest(slips)
        if careful:
            return words
        mixed = [{w: cost + _FOREIGN_WORD * self._is_foreign(w) for w, cost in own.items()} for own in options]
        careless_cost, careless_words = self._likeliest(mixed)
        margin = _CARELESS + (_ENGLISH_WORD * len(_ENGLISH.intersection(typed)) if foreign else 0)
        return careless_words if careless_cost + margin < cost else words

    def _in_another_language(self, text: str, meant: Sequence[str]) -> bool:
        """The identifier is often wrong about careless typing, whose words however come back as known ones."""
        known = sum(word in self.spelling.words for word in meant)
        return bool(self._others) and known < _OWN_SHARE * len(meant) and detect([text]) in self._others

    def _is_plain(self, word: str) -> bool:
        """Whether a word has no mark that shows it was typed with care."""
        if len(word) > _LONGEST_WORD or word.isdecimal():
            return False
        return word.isascii() or (
            self._has_accents and self.spelling.script != "LATIN" and word == without_accents(word)
        )

    def _is_foreign(self, word: str) -> bool:
        return any(script_of(letter) not in (self.spelling.script, None) for letter in word)

    def _guess(self, typed: str) -> Options:
        guesses = self._guesser.guesses(typed)
        best = sorted(guesses, key=lambda word: guesses[word] - math.log(self._chance(word)))
        return {word: guesses[word] for word in best[:_KEPT_GUESSES]} | {typed: 0.0}

    def _likeliest(self, options: Sequence[Options]) -> tuple[float, list[str]]:
        paths: dict[str, tuple[float, list[str]]] = {"": (0.0, [])}
        for own in (*options, {"": 0.0}):
            paths = {
                word: min(
                    (total + cost + self._cost(last, word), [*path, word]) for last, (total, path) in paths.items()
                )
                for word, cost in own.items()
            }
        return paths[""][0], paths[""][1][:-1]

    def _cost(self, last: str, word: str) -> float:
        """Witten-Bell again: the pair's count, or else the word's own chance."""
        total, kinds = self._followers.get(last, (0, 1))
        return -math.log((self.spelling.pairs.get(f"{last} {word}", 0) + kinds * self._chance(word)) / (total + kinds))

    def _word_chance(self, word: str) -> float:
        known = self.spelling.words
        if self._is_foreign(word) or len(word) > _LONGEST_WORD:
            nats = _FOREIGN_LETTER * min(len(word) + 1, _LONGEST_WORD)
        else:
            nats = self._guesser.spelling_cost(word)
        return (known.get(word, 0) + len(known) * math.exp(-min(nats, 300))) / self._total

    @cached_property
    def _guesser(self) -> Guesser:
        own = (word for word in self.spelling.words if word and not self._is_foreign(word))
        return Guesser([word for word in own if not any(map(str.isdigit, word))], self.spelling.more_words)

    @cached_property
    def _has_accents(self) -> bool:
        return any(word != without_accents(word) for word in self.spelling.words)

    @cached_property
    def _followers(self) -> dict[str, tuple[int, int]]:
        followers: dict[str, tuple[int, int]] = {}
        for pair, count in self.spelling.pairs.items():
            total, kinds = followers.get(first := pair.partition(" ")[0], (0, 0))
            followers[first] = total + count, kinds + 1
        return followers


def _with_marks(between: str, marks: dict[int, str]) -> str:
    """What stands between two words may be an address, whose question mark is no question's."""
    return between if any(map(str.isalpha, between)) else between.translate(marks)

"""Typing as people do, on the user's side only."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import regex

from lalia.augmenting.derived import derived
from lalia.dialogue import Dialogue
from lalia.text.latin import PUNCTUATION, unwritten_vowels, ways
from lalia.text.normalise import TYPED_WORD, without_accents
from lalia.text.script import script_of, scripts_of

KINDS = ("accents", "capitals", "typos", "latin", "switch")
_TYPO_SHARE, _SWITCHED_SHARE = 0.12, 0.3
_ENGLISH_TAGS = (("ok,", "sorry,", "btw", "anyway,", "well,"), ("ok", "anyway", "you know", "lol"))
_LETTER = regex.compile(r"\X")
_VIRAMA_OR_VOWEL = regex.compile(r"\p{M}")


class Typist:
    """One person's habits, which hold for a whole dialogue."""

    def __init__(self, rng: random.Random, english: Mapping[str, str] | None = None) -> None:
        """`english` gives the words that this person may put in another language."""
        self._rng, self._english = rng, english or {}
        self._habits: dict[str, str] = {}
        self._shouts = rng.random() < 0.5

    def accents(self, text: str) -> str:
        return _by_word(text, lambda word: "й".join(map(without_accents, word.split("й"))))

    def capitals(self, text: str) -> str:
        """Capitals throughout, or none. Greek capitals carry no accents."""
        if not self._shouts:
            return _by_word(text, str.lower)
        return _by_word(text, lambda word: (without_accents(word) if script_of(word[0]) == "GREEK" else word).upper())

    def typos(self, text: str) -> str:
        return _by_word(text, lambda word: self._slip(word) if self._rng.random() < _TYPO_SHARE else word)

    def latin(self, text: str) -> str:
        marks = {own: typed for script in scripts_of([text]) for typed, own in PUNCTUATION.get(script, {}).items()}
        return _by_word(text, self._transliterated).translate(str.maketrans(marks))

    def switch(self, text: str) -> str:
        """Words in another language, or without a list of those, an English tag before or after the message."""
        if self._english:
            chosen = {word for word in TYPED_WORD.findall(text) if self._rng.random() < _SWITCHED_SHARE}
            return _by_word(text, lambda word: self._english.get(word.lower(), word) if word in chosen else word)
        before, after = map(self._rng.choice, _ENGLISH_TAGS)
        return self._rng.choice((f"{before} {text}", f"{text} {after}", text))

    def _slip(self, word: str) -> str:
        letters = _LETTER.findall(word)
        if len(letters) < 3 or any(map(str.isdigit, word)):
            return word
        i = self._rng.randrange(1, len(letters) - 1)
        dropped, doubled, swapped = [letters[i + 1]], [letters[i], *letters[i : i + 2]], [letters[i + 1], letters[i]]
        return "".join([*letters[:i], *self._rng.choice((dropped, doubled, swapped)), *letters[i + 2 :]])

    def _transliterated(self, word: str) -> str:
        lower, typed, i = word.lower(), "", 0
        while i < len(lower) and not word.isascii():
            letters = lower[i : i + 2] if ways(lower[i : i + 2]) else lower[i]
            options, i = ways(letters), i + len(letters)
            chosen = self._rng.choices(options, [3.0**-rank for rank in range(len(options))])[0]
            typed += self._habits.setdefault(letters if len(options) < 2 else "".join(options), chosen)
            # An Indic consonant carries a vowel unless a mark follows it or the word ends.
            bare = i < len(lower) and not _VIRAMA_OR_VOWEL.search(lower[i - 1 : i + 1]) and typed[-1:] not in "aeiou"
            typed += "a" if bare and unwritten_vowels(letters[0]) == "ao" else ""
        if not typed:
            return word
        return typed.upper() if word.isupper() and len(word) > 1 else typed.capitalize() if word[0].isupper() else typed


def noisy(
    dialogues: Sequence[Dialogue],
    kinds: Sequence[str],
    copies: int,
    seed: int,
    english: Mapping[str, str] | None = None,
) -> Iterator[Dialogue]:
    """Up to `copies` of each dialogue. A copy has one kind of noise that changes it, and at times typos as well."""
    for number, original in enumerate(dialogues):
        dialogue = with_assistant(original)
        seen = {tuple(dialogue.turns)}
        for copy in range(1, copies + 1):
            rng = random.Random(f"{seed} {number} {copy}")
            typist = Typist(rng, english)
            for kind in rng.sample(kinds, len(kinds)):
                used = [kind] if "typos" not in kinds or kind == "typos" or rng.random() < 0.7 else ["typos", kind]
                new = dialogue
                for name in used:
                    new = new.with_user_turns(getattr(typist, name))
                if tuple(new.turns) not in seen:
                    seen.add(tuple(new.turns))
                    yield derived(new, original, {"noise": used}, f"noise{copy}")
                    break


def with_assistant(dialogue: Dialogue) -> Dialogue:
    """Of two people talking, the second becomes the assistant, so that no noisy turn is learned as a reply."""
    if dialogue.has_assistant:
        return dialogue
    replies = set(dialogue.reply_indexes[::2])
    messages = (replace(m, role="assistant") if i in replies else m for i, m in enumerate(dialogue.messages))
    return replace(dialogue, messages=tuple(messages))


def _by_word(text: str, change: Callable[[str], str]) -> str:
    return TYPED_WORD.sub(lambda found: change(found[0]) if found[1] else found[0], text)

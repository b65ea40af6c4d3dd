"""Taking names, phone numbers and e-mail addresses out of a private chat."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

import regex
from anyascii import anyascii

from lalia.text.normalise import clean, is_unspaced, without_accents
from lalia.text.script import script_of

NAME, PHONE, EMAIL = PLACEHOLDERS = "[name]", "[phone]", "[email]"

_EMAIL = regex.compile(r"(?<![\w.+%-])[\w.+%'-]{1,64} ?(?:@|[\[(]at[\])]) ?[\w-]{1,64}(?:\.[\w-]{1,64})+")
_HANDLE = regex.compile(r"(?<!\w)@~?\w[\w.]*\w")
_NUMBER = regex.compile(r"[+(]{0,2}(?<!\d)(?<!\d:)\d(?:[\s().\-‐‑–/]{0,3}\d){6,}(?!:\d)")
_DATE = r"(?:[0-3]?\d([./-])[0-3]?\d\1(?:19|20)\d\d|(?:19|20)\d\d([./-])[01]?\d\2[0-3]?\d)"
_RANGE = r"(?:(?:19|20)\d\d|\d\d?\.[0-5]\d) ?[-–] ?(?:(?:19|20)\d\d|\d\d?\.[0-5]\d)"
_NO_PHONE = regex.compile(rf"\(?(?:{_DATE}|{_RANGE}|\d{{1,3}}([. ])\d{{3}}\3(?:000))")
_WORD = regex.compile(r"\[\w+\]|[\p{L}\p{M}]+")
_REPEATED = regex.compile(r"\[name\](?:[ -]\[name\])+")
_STEM = regex.compile(r"(.{2,}?)[aeiouyαεηιουωаеиоуыяюйі]*[sσ]?")
_ENDING = regex.compile(r"[aeiouyαεηιουωаеиоуыяюйії]{0,3}[smnσνм]?")
_SOUNDS = [("ch|kh|x", "h"), ("ph", "f"), ("o[uy]", "u"), ("w", "o"), ("ai", "e"), ("[eo]i|y|h(?=s?$)", "i")]
_SOUNDS += [("c", "k"), ("b", "v"), (r"(.)\1+", r"\1"), ("^[gi]i?(?=[aeo])", "i")]
_LONGEST_SUFFIX = 4


class Scrubber:
    """Finds a name in any letter case, without its accents, in Latin letters, and with the endings of its cases."""

    def __init__(self, people: Iterable[str], texts: Iterable[str]) -> None:
        self.counts: Counter[str] = Counter()
        names = {name for person in people for name in _names_in(person)}
        joined = {name for name in names if is_unspaced(name) or script_of(name[0]) == "HANGUL"}
        # Such a name has no space around it, and its first character is the family name.
        inside = sorted(joined | {name[1:] for name in joined if len(name) == 3}, key=len, reverse=True)
        self._inside = regex.compile("|".join(map(regex.escape, inside))) if inside else None
        self._forms: dict[str | None, list[_Forms]] = {}
        for script in {script_of(name[0]) for name in names - joined}:
            own = [name for name in names - joined if script_of(name[0]) == script]
            self._forms[script] = [_Forms(map(_folded, own)), _Forms(map(_sound, own))]
        self._written = Counter(word for text in texts for word in _WORD.findall(clean(text)))
        self._is_name = cache(self._judge)

    def scrub(self, text: str) -> str:
        text = _EMAIL.sub(lambda _: self._hide(EMAIL, "e-mail addresses"), clean(text))
        text = _NUMBER.sub(lambda n: n[0] if _NO_PHONE.fullmatch(n[0]) else self._hide(PHONE, "phone numbers"), text)
        text = _HANDLE.sub(lambda _: self._hide(NAME, "names"), text)
        if self._inside:
            text = self._inside.sub(lambda _: self._hide(NAME, "names"), text)
        text = _WORD.sub(lambda word: self._hide(NAME, "names") if self._is_name(word[0]) else word[0], text)
        return _REPEATED.sub(NAME, text) if NAME in text else text

    def _hide(self, placeholder: str, kind: str) -> str:
        self.counts[kind] += 1
        return placeholder

    def _judge(self, word: str) -> bool:
        """A form far from the name counts only if the chat mostly writes it with a capital, or has no capitals."""
        if word in PLACEHOLDERS:
            return False
        lower = word.lower()
        proper = lower == word.upper() or self._written[lower] < self._written[lower.capitalize()] + word.isupper()
        for script, (spelled, sounded) in self._forms.items():
            forms, form = (spelled, _folded(word)) if script_of(word[0]) == script else (sounded, _sound(word))
            if forms.is_near(form) or (proper and forms.is_far(form)):
                return True
        return False


class _Forms:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._names |= {name[:-1] for name in self._names if name[-1:] in ("s", "σ") and len(name) > 3}
        self._stems = {found[1] for name in self._names if (found := _STEM.fullmatch(name))}

    def is_near(self, word: str) -> bool:
        return word in self._names or (len(word) > 4 and word.rstrip("sσ") in self._names) or self._inflects(word, 4)

    def is_far(self, word: str) -> bool:
        suffixed = any(word[:-cut] in self._names for cut in range(1, min(_LONGEST_SUFFIX, len(word) - 4) + 1))
        return suffixed or self._inflects(word, 3)

    def _inflects(self, word: str, shortest: int) -> bool:
        ends = range(max(shortest, len(word) - _LONGEST_SUFFIX), len(word))
        return any(word[:end] in self._stems and _ENDING.fullmatch(word[end:]) for end in ends)


def _names_in(contact: str) -> list[str]:
    """In "Maria from the gym", only the first word is a name."""
    words = [word for word in _WORD.findall(clean(contact)) if len(word) > 1]
    return [word for word in words if not word.islower()] if len(words) > 2 and not contact.islower() else words


def _folded(word: str) -> str:
    return without_accents(word).casefold()


def _sound(word: str) -> str:
    """Equal for a name in its own script and for the usual ways to spell it in Latin letters."""
    sound = anyascii(word).lower()
    for spelling, plain in _SOUNDS:
        sound = regex.sub(spelling, plain, sound)
    return sound

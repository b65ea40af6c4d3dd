"""Telling that a translation has gone wrong, without a reference."""

from collections.abc import Sequence

import regex
from anyascii import anyascii

from lalia.text.language import in_another_language, in_usual_script, likelier
from lalia.text.normalise import key, words
from lalia.translation.segments import ADDRESS

LOOP, EMPTY, NUMBERS, LANGUAGE = "loop", "empty output", "changed numbers", "wrong language"

_THOUSANDS = regex.compile(r"(?<=\d)[,.'\s](?=\d{3}(?!\d))")
_DIGITS = regex.compile(r"\d{1,30}")
_STUTTER = regex.compile(r"([^\s\d]{1,6}?)\1{9}")
_SPELLED_UP_TO = 20
_LONGEST_PHRASE = 12


def fault(text: str, translation: str) -> str | None:
    """What is wrong with the translation of one sentence or turn."""
    if not any(map(str.isalnum, translation)):
        return EMPTY
    if loops(translation) and not _repeats_itself(text):
        return LOOP
    if _numbers_differ(text, translation):
        return NUMBERS
    if not all(address in translation for address in ADDRESS.findall(text)):
        return "changed address"
    if sum(word.islower() for word in text.split()) >= 3 and key(text) == key(translation):
        return LANGUAGE
    # In Latin letters, a text has about the same length in any script.
    before, after = len(anyascii(text)), len(anyascii(translation))
    if after > 3 * before + 40:
        return "much longer than the original"
    return "much shorter than the original" if before > 3.5 * after + 15 else None


def in_wrong_language(turns: Sequence[str], source: str, target: str) -> bool:
    """Names aside, one sentence or turn that stayed in the source language is enough."""
    for turn in turns:
        plain = ADDRESS.sub("", turn)
        if sum(word.islower() for word in plain.split()) >= 2 and not in_usual_script(plain, target):
            return True
        if len(words(plain)) >= 6 and likelier(plain, source, target):
            return True
    return in_another_language(turns, target)


def loops(text: str) -> bool:
    """Whether a word stands four times in a row, or a phrase three times."""
    return _repeats(words(text), 3) or bool(_STUTTER.search(text))


def _repeats_itself(text: str) -> bool:
    return _repeats(words(text), 2) or bool(regex.search(r"(\S{1,6}?)\1{4}", text))


def _repeats(own: Sequence[str], times: int) -> bool:
    for size in range(1, min(_LONGEST_PHRASE, len(own) // times) + 1):
        run, needed = 0, size * (times - 1) + (size == 1)
        for first, second in zip(own, own[size:], strict=False):
            run = run + 1 if first == second and not first.isdecimal() else 0
            if run >= needed:
                return True
    return False


def _numbers_differ(text: str, translation: str) -> bool:
    """A small number may be spelled out, a spelled one put in digits, and 5 pm become 17:00."""
    before, after = _numbers(text), _numbers(translation)
    if not before or "".join(_DIGITS.findall(text)) == "".join(_DIGITS.findall(translation)):
        return False
    lost, new = before - after, after - before
    hours = {n for n in lost if n <= 24 and {n + 12, n - 12} & new}
    lost, new = lost - hours, new - {n + shift for n in hours for shift in (12, -12)}
    return bool(lost) and (bool(new) or max(lost) > _SPELLED_UP_TO)


def _numbers(text: str) -> set[int]:
    return set(map(int, _DIGITS.findall(_THOUSANDS.sub("", text)))) - {0}

"""Cutting a turn into what a model should translate and what passes through, and joining it again."""

import textwrap
from collections.abc import Callable
from typing import NamedTuple

import regex

from lalia.text.sentences import sentences

ADDRESS = regex.compile(r"(?:\b\w+://|\bwww\.)\S*[\w/]|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_ASIDE = rf"(?:{ADDRESS.pattern}|[\s\p{{Extended_Pictographic}}\p{{Emoji_Modifier}}\p{{RI}}\u200d\ufe0f]|[:;]-?[()DP])"
_BEFORE = regex.compile(rf"(?:{_ASIDE}|[-–—•*](?!\d))*")
_AFTER = regex.compile(rf"(?r){_ASIDE}*")
_PLACEHOLDER = regex.compile(r"\[\w+\]")
_LONGEST_SENTENCE = 500


class Segment(NamedTuple):
    before: str
    text: str
    """Empty if there is nothing to translate."""
    after: str


def segments(turn: str, language: str, by_sentence: bool) -> list[Segment]:
    """A model that learned from single sentences drops the second of two, and invents one for a dash or an emoji."""
    if not by_sentence:
        return [Segment("", turn, "") if _has_words(turn) else Segment(turn, "", "")]
    found: list[Segment] = []
    for sentence in sentences(turn, language):
        parts = [sentence]
        if len(sentence) > _LONGEST_SENTENCE:
            parts = textwrap.wrap(sentence, _LONGEST_SENTENCE // 2, replace_whitespace=False, drop_whitespace=False)
        found += map(_segment, parts)
    return found


def joined(parts: list[Segment], translated: Callable[[str], str], spaced: bool) -> str:
    """`spaced` puts a space between sentences that had none, as those of Chinese."""
    text = ""
    for before, own, after in parts:
        piece = before + (translated(own) if own else "") + after
        text += " " + piece if spaced and own and text and not (text[-1].isspace() or piece[:1].isspace()) else piece
    return text


def _segment(sentence: str) -> Segment:
    if not _has_words(sentence):
        return Segment(sentence, "", "")
    before, after = _BEFORE.match(sentence), _AFTER.match(sentence)
    assert before
    assert after
    text = " ".join(sentence[before.end() : after.start()].split())
    if not text:
        return Segment(sentence, "", "")
    # Capitals throughout are unlike anything that the model has seen.
    shouted = text.isupper() and len(text.split()) > 1 and not ADDRESS.search(text)
    return Segment(before[0], text.capitalize() if shouted else text, after[0])


def _has_words(text: str) -> bool:
    return any(map(str.isalpha, _PLACEHOLDER.sub("", ADDRESS.sub("", text))))

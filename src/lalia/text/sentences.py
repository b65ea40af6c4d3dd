"""Cutting text into sentences, by the rules of its language."""

import langcodes
import sentencex

from lalia.text.normalise import clean


def sentences(text: str, code: str) -> list[str]:
    """They keep the space after them. NFC comes first, as the rules know only the Greek question mark that it gives."""
    language = langcodes.get(code).language or code
    lines = clean(text).splitlines(keepends=True)
    found = [sentencex.segment(language, line) for line in lines]
    return [part for line, own in zip(lines, found, strict=True) for part in (own if "".join(own) == line else [line])]


def is_question(text: str) -> bool:
    return text.rstrip().endswith(tuple("?;\u037e？؟՞፧"))

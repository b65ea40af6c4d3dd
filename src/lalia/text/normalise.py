"""The stored form of text, and looser forms for comparing it."""

import unicodedata

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
WORD = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--[{_UNSPACED}]]+", regex.V1)
TYPED_WORD = regex.compile(r"(?:\w{1,20}://|www\.|(?<!\S)[^\s@]*@|\[(?=\w+\]))\S*|([\p{L}\p{M}\d]+)")
"""Its group is a word. Addresses, handles and placeholders match without the group."""
_UNSPACED_LETTER = regex.compile(f"[{_UNSPACED}]")
# The accents of Latin, Greek and Cyrillic. Other marks, such as Indic vowels, are letters of the word.
_ACCENT = regex.compile(r"[\u0300-\u036f]+")


def clean(text: str) -> str:
    """The form in which all text is stored, scored and served."""
    return unicodedata.normalize("NFC", text).strip()


def words(text: str) -> list[str]:
    """Case-folded words without punctuation; single characters in scripts that are written without spaces."""
    return WORD.findall(clean(text).casefold())


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text)))


def key(text: str) -> str:
    """Equal for texts that differ only in case, accents, spacing or punctuation. Never shown to anyone."""
    return " ".join(words(without_accents(text))) or clean(text)


def is_unspaced(text: str) -> bool:
    """Whether most of the letters belong to scripts that are written without spaces."""
    return 2 * len(_UNSPACED_LETTER.findall(text)) > sum(map(str.isalpha, text))


def overlap(first: str, second: str) -> float:
    """The share of their words that two keys have in common (Jaccard)."""
    a, b = set(first.split()), set(second.split())
    return len(a & b) / max(len(a | b), 1)

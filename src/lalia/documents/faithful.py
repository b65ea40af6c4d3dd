"""Whether a reply says nothing that its source does not."""

from collections import Counter
from collections.abc import Collection, Iterable

from lalia.text.normalise import TYPED_WORD, key

_FUNCTION_WORDS = 40


def function_words(texts: Iterable[str]) -> list[str]:
    """The commonest words that are written in lower case, and so are no names."""
    counts = Counter(
        key(word) for text in texts for word in TYPED_WORD.findall(text) if word.isalpha() and word == word.lower()
    )
    return [word for word, _ in counts.most_common(_FUNCTION_WORDS)]


def is_faithful(reply: str, source: str, free: Collection[str]) -> bool:
    """Every word is the source's or a `free` one, which rules out new names in scripts without capitals too.

    A number must stand in the source as a whole: 1.5 is not made of 1 and 5.
    """
    own, known = set(key(reply).split()), set(key(source).split())
    numbers = [
        {part.strip(".,;:!?()«»\"'") for part in text.split() if any(map(str.isdigit, part))}
        for text in (reply, source)
    ]
    return bool((own & known).difference(free)) and own <= known.union(free) and numbers[0] <= numbers[1]

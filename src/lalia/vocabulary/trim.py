"""Dropping the pieces that a language does not use."""

from collections import defaultdict
from collections.abc import Sequence

from lalia.text.script import script_of, scripts_of
from lalia.vocabulary.pieces import BYTE, Pieces


def needed(pieces: Pieces, texts: Sequence[str], used: set[str], size: int) -> set[str]:
    """The pieces to keep: about `size`, or more if `used` and the alphabet alone are more.

    The training text tokenizes as before, and whatever could be written before can still be spelled.
    """
    written = {piece: pieces.text(piece) for piece in pieces.rows}
    kept = used | set(pieces.added) | {pieces.unknown or ""} | _alphabet(pieces, written, texts)
    spare = [piece for piece in _in_language(written, texts) if piece not in kept]
    kept.update(spare[: max(size - len(kept), 0)])
    return with_parents(pieces, kept) & pieces.rows.keys()


def _alphabet(pieces: Pieces, written: dict[str, str], texts: Sequence[str]) -> set[str]:
    letters = {piece for piece, text in written.items() if len(text.strip()) <= 1}
    if not pieces.spells_bytes:
        # Some characters stand only inside longer pieces, which are then the one way to write them.
        return letters | {piece for piece, text in written.items() if not _spellable(pieces, piece, text)}
    scripts = set(scripts_of(texts))
    single_bytes = {p for p in pieces.rows if (len(p) == 1 if pieces.byte_level else BYTE.fullmatch(p))}
    return single_bytes | {
        piece for piece in letters if (letter := written[piece].strip()).isascii() or script_of(letter) in scripts
    }


def _spellable(pieces: Pieces, piece: str, text: str) -> bool:
    first = piece[: len(piece) - len(text) + 1]
    return first in pieces.rows and all(pieces.prefix + letter in pieces.rows for letter in piece[len(first) :])


def _in_language(written: dict[str, str], texts: Sequence[str]) -> list[str]:
    """Pieces that could be part of an unseen word: first those spelled like the text, then in the base's order."""
    corpus = " ".join({word for text in texts for word in text.lower().split()})
    scripts = set(scripts_of(texts))
    letters = {c for c in set("".join(written.values()).lower()) if c == " " or script_of(c) in scripts}
    seen = _triples(f" {corpus} ") | set(corpus)
    possible = {piece: lower for piece, text in written.items() if letters.issuperset(lower := text.lower())}
    return sorted(possible, key=lambda piece: not seen.issuperset(_triples(possible[piece])))


def _triples(text: str) -> set[str]:
    return {text[i : i + 3] for i in range(len(text) - 2)} or set(text)


def with_parents(pieces: Pieces, kept: set[str]) -> set[str]:
    """BPE reaches a piece only through the pieces that it is merged from."""
    parents: defaultdict[str, list[str]] = defaultdict(list)
    for merge in pieces.merges:
        parents[pieces.joined(*merge)] += merge
    queue = list(kept)
    while queue:
        missing = set(parents.get(queue.pop(), ())) - kept
        kept |= missing
        queue += missing
    return kept

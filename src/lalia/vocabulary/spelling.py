"""Making sure that a tokenizer can write all of a language's text."""

from collections.abc import Sequence
from typing import Any

from tokenizers import Tokenizer

from lalia.vocabulary.pieces import SPACE, UNREACHABLE, Pieces

_RARE = -16.0


def make_lossless(pieces: Pieces) -> None:
    """Give a SentencePiece Unigram model bytes to fall back on, and stop it rewriting its input.

    As they come, these models turn unknown characters into one token, drop line breaks and apply NFKC.
    """
    if pieces.kind != "Unigram" or pieces.spells_bytes or pieces.unknown is None or SPACE not in pieces.rows:
        return
    for byte in range(256):
        pieces.add(f"<0x{byte:02X}>", [pieces.unknown], UNREACHABLE)
    pieces.model["byte_fallback"] = True
    pieces.spec["normalizer"] = _case_folding(pieces.spec["normalizer"])
    pieces.spec["pre_tokenizer"] = {"type": "Metaspace", "replacement": SPACE, "prepend_scheme": "always"}
    steps = [
        {"type": "Replace", "pattern": {"String": SPACE}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]
    pieces.spec["decoder"] = {"type": "Sequence", "decoders": steps}


def add_characters(pieces: Pieces, base: Tokenizer, texts: Sequence[str]) -> None:
    """Give each character of the text a piece. Its row starts from however the base model wrote it."""
    if pieces.byte_level:
        return
    present = " ".join(sorted(set("".join(texts))))
    for character in base.normalizer.normalize_str(present) if pieces.spec["normalizer"] else present:
        forms = dict.fromkeys([character, pieces.prefix + character])
        if character == " " or all(form in pieces.rows for form in forms):
            continue
        spelled = base.encode(character, add_special_tokens=False).tokens
        parts = [part for part in spelled if part != SPACE and part in pieces.rows] or [pieces.unknown or SPACE]
        for form in forms:
            pieces.add(form, parts, _RARE)


def _case_folding(normalizer: dict[str, Any] | None) -> dict[str, Any] | None:
    """An uncased model's pieces only match folded text, so its normaliser stays."""
    steps = normalizer.get("normalizers", [normalizer]) if normalizer else []
    return normalizer if any(step["type"] in ("Lowercase", "StripAccents") for step in steps) else None

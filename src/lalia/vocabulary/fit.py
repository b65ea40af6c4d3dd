"""Deciding which changes to a vocabulary pay, and making them."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tokenizers import Tokenizer

from lalia.text.normalise import words
from lalia.vocabulary.extend import extend, learn
from lalia.vocabulary.pieces import Pieces
from lalia.vocabulary.spelling import add_characters, make_lossless
from lalia.vocabulary.trim import needed, with_parents

MODES = ("auto", "keep", "trim", "extend")
MIN_TRIMMED_SHARE = 0.2
MIN_SAVING = 0.3
"""New rows start behind trained ones, so they must remove this share of the tokens."""
MIN_TRAINING_TOKENS = 100_000
"""With less training than this, they never catch up."""
TOKENS_A_NEW_PIECE = 50
"""How many tokens of training it takes to pay for one new row."""
MAX_NEW_PIECES = 8_000
MIN_PIECE_COUNT = 12
MIN_BORROWED_COUNT = 3
"""A piece that borrowed text uses less often than this is not worth its row."""
_SAMPLE_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class Savings:
    """What fitting changed, measured on the training text."""

    size_before: int
    size_after: int
    new_pieces: int
    extended: bool
    """Whether longer pieces were learned. Without that, the new ones are missing characters and bytes."""
    tokens_a_word_before: float
    tokens_a_word_after: float


@dataclass(frozen=True)
class Fitted:
    tokenizer: Tokenizer
    rows: list[tuple[int, ...]]
    """For each new id, the base model's ids that its row starts from."""
    new_ids: dict[int, int]
    """The new id of each piece that was kept."""
    savings: Savings


def fit(
    base: Tokenizer,
    texts: Sequence[str],
    *,
    size: int,
    training_tokens: float,
    keep: Iterable[int] = (),
    borrowed: Sequence[str] = (),
    mode: str,
) -> Fitted:
    """Fit `base` to the training `texts`.

    `size` is the number of pieces to trim to, `training_tokens` how many the time budget allows, and `keep`
    the ids that must survive besides the text's own. `borrowed` is other text that the model will train on.
    """
    pieces = Pieces.of(base)
    original = set(pieces.rows)
    texts = list(dict.fromkeys(texts))
    sample = texts[:: math.ceil(sum(map(len, texts)) / _SAMPLE_CHARACTERS)]
    before = tokens_a_word(base, sample)
    extended = False
    if mode != "keep" and pieces.editable:
        used = {*keep, *(i for found in base.encode_batch_fast(texts, add_special_tokens=False) for i in found.ids)}
        counts = Counter(i for found in base.encode_batch_fast(borrowed, add_special_tokens=False) for i in found.ids)
        common = {i for i, count in counts.most_common(size) if count >= MIN_BORROWED_COUNT}
        make_lossless(pieces)
        kept = needed(pieces, texts, {piece for piece, rows in pieces.rows.items() if rows[0] in used}, size)
        kept |= with_parents(pieces, {piece for piece, rows in pieces.rows.items() if rows[0] in common})
        if mode != "auto" or len(kept) <= (1 - MIN_TRIMMED_SHARE) * len(pieces.rows):
            pieces.keep(kept)
        add_characters(pieces, base, texts)
        if mode == "extend" or (mode == "auto" and training_tokens >= MIN_TRAINING_TOKENS):
            most = int(min(training_tokens / TOKENS_A_NEW_PIECE, MAX_NEW_PIECES))
            extension = learn(pieces, pieces.tokenizer().encode_batch(sample), most, MIN_PIECE_COUNT)
            if extended := mode == "extend" or extension.saving >= MIN_SAVING:
                extend(pieces, extension)
    tokenizer = pieces.tokenizer()
    new_ids = {rows[0]: new for new, (piece, rows) in enumerate(pieces.rows.items()) if piece in original}
    count = len(pieces.rows)
    savings = Savings(len(original), count, count - len(new_ids), extended, before, tokens_a_word(tokenizer, sample))
    return Fitted(tokenizer, list(pieces.rows.values()), new_ids, savings)


def tokens_a_word(tokenizer: Tokenizer, texts: Sequence[str]) -> float:
    sample = texts[:: math.ceil(len(texts) / 2_000)]
    tokens = sum(map(len, tokenizer.encode_batch_fast(sample, add_special_tokens=False)))
    return tokens / max(sum(len(words(text)) for text in sample), 1)

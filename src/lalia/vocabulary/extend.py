"""Learning longer pieces where the base model spells a language out.

Byte-pair training goes on from where the base tokenizer stops. The new pieces are part of the tokenizer's
model, as merges or scored pieces, never added tokens, which would cut through longer words.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tokenizers import Encoding, Tokenizer, models, trainers

from lalia.text.script import script_of
from lalia.vocabulary.pieces import SPACE, Pieces

_PRIVATE_USE = 0xF0000


@dataclass(frozen=True)
class Extension:
    merges: list[tuple[list[str], list[str]]]
    """The two sides of each new piece, as pieces of the present tokenizer."""
    saving: float
    """The share of the text's tokens that the merges remove."""


def learn(pieces: Pieces, encodings: Sequence[Encoding], most: int, min_count: int) -> Extension:
    # Each present piece stands in as one private-use character, so that the library's trainer can merge them.
    letters: dict[str, str] = {}
    words = [
        "".join(letters.setdefault(piece, chr(_PRIVATE_USE + len(letters))) for piece in word)
        for encoding in encodings
        for word in _words(pieces, encoding)
        if len(word) > 1
    ]
    learner = Tokenizer(models.BPE())
    trainer = trainers.BpeTrainer(vocab_size=len(letters) + most, min_frequency=min_count, show_progress=False)
    learner.train_from_iterator(words, trainer)
    names = {letter: piece for piece, letter in letters.items()}
    pairs = json.loads(learner.to_str())["model"]["merges"]
    saved = sum(map(len, words)) - sum(map(len, learner.encode_batch_fast(words)))
    merges = [([names[c] for c in left], [names[c] for c in right]) for left, right in pairs]
    return Extension(merges, saved / max(sum(map(len, encodings)), 1))


def extend(pieces: Pieces, extension: Extension) -> None:
    known = set(pieces.merges)
    for rank, (left, right) in enumerate(extension.merges):
        merge = tuple(
            side[0] + "".join(part.removeprefix(pieces.prefix) for part in side[1:]) for side in (left, right)
        )
        # Earlier merges are the more frequent. A piece must also outscore its two halves to be chosen.
        score = max(-math.log(100 + 10 * rank), sum(pieces.scores.get(side, 0.0) for side in merge) + 0.1)
        pieces.add(pieces.joined(*merge), left + right, score)
        if pieces.kind == "BPE" and merge not in known:
            pieces.merges.append(merge)


def _words(pieces: Pieces, encoding: Encoding) -> Iterator[list[str]]:
    """The runs of pieces that a merge may join: within one word, without punctuation or fallback bytes."""
    word: list[str] = []
    previous = None
    for piece, index in zip(encoding.tokens, encoding.word_ids, strict=True):
        joinable = pieces.byte_level or piece == SPACE or script_of(piece[-1])
        if index != previous or piece.startswith(SPACE) or not joinable:
            yield word
            word = []
        if joinable and piece in pieces.rows and piece not in pieces.added:
            word.append(piece)
        previous = index
    yield word

"""Counting the training replies' tokens, and setting on the validation data how much say the counts have."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from lalia.arrays import Floats
from lalia.bot.counts import Counts
from lalia.bot.generator import Generator, is_plain
from lalia.dialogue import Dialogue
from lalia.models.prompting import Prompter

MOST_CHARACTERS = 3_000_000
"""Of more replies than this, an even sample is counted."""
MOST_PIECES = 64_000
LEAST_GAIN = 0.05
"""Of the network's loss. Counts make replies more usual, so they must gain this much to be kept."""
_FITTED_REPLIES = 6
_RUN_CHARACTERS, _RUN_TOKENS = 13, (3, 10)
FITTED_TOKENS, _LEAST_TOKENS = 700, 100
"""How many validation tokens to fit on, and the fewest that will do."""


def add_counts(generator: Generator, train: Sequence[Dialogue], valid: Sequence[Dialogue]) -> float:
    """Give the generator counts if they help. Returns the share of the network's loss that is left."""
    size, tokens, rows = len(generator.model.tokenizer), list[int](), list[Floats]()
    for dialogue in filter(is_plain, valid if size <= MOST_PIECES else ()):
        own, found = generator.predicted(dialogue, dialogue.reply_indexes[:_FITTED_REPLIES])
        rows.append(found[: FITTED_TOKENS - len(tokens), :size])
        tokens += own[: len(rows[-1])]
        if len(tokens) == FITTED_TOKENS:
            break
    if len(tokens) < _LEAST_TOKENS:
        return 1.0
    counts, network = _counted(generator.model, train), np.concatenate(rows)
    runs = np.stack([counts.after(reply) for reply in counts.openings(tokens)])
    true = np.array(
        [own[np.arange(len(tokens)), tokens].mean() for own in (network, runs)] + [counts.alone[tokens].mean()]
    )

    def loss(powers: Floats) -> tuple[float, Floats]:
        """Of a token, with its gradient."""
        first, second, third = powers.tolist()
        logits = first * network + second * runs + third * counts.alone
        peaks = logits.max(1, keepdims=True)
        odds = np.exp(np.maximum(logits - peaks, -60))
        totals = odds.sum(1)
        means = [
            (np.einsum("ij,ij->i", odds, np.broadcast_to(own, odds.shape)) / totals).mean()
            for own in (network, runs, counts.alone)
        ]
        return float((peaks[:, 0] + np.log(totals)).mean() - powers @ true), means - true

    best = minimize(loss, [0.6, 0.6, -0.2], jac=True, bounds=[(0.1, 1.2), (0, 1.2), (-1, 1)], tol=1e-3)
    counts = replace(counts, powers=best.x.astype(np.float32))
    if not (left := float(counts.loss(network, tokens) / len(tokens) / -true[0])) < 1 - LEAST_GAIN:
        return 1.0
    generator.counts = counts
    return left


def _counted(model: Prompter, dialogues: Sequence[Dialogue]) -> Counts:
    replies = list(dict.fromkeys(reply for own in dialogues for reply in own.replies))
    replies = replies[:: math.ceil(sum(map(len, replies)) / MOST_CHARACTERS)]
    encoded = model.tokenizer.encode(replies)
    longest = round(_RUN_CHARACTERS * sum(map(len, encoded)) / sum(map(len, replies)))
    return Counts.of(encoded, len(model.tokenizer), model.template.end, int(np.clip(longest, *_RUN_TOKENS)))

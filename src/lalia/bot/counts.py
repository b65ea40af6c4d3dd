"""What followed each run of tokens in the training replies, as a second opinion on a generator's next token.

A network that has trained for minutes has seen a small part of its data, and counting takes in all of it at once.
Nothing here imports torch.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from lalia.arrays import Floats, Integers
from lalia.models.template import Ids

FILE = "counts.safetensors"
DISCOUNT = 0.85
_LEAST_SEEN = 2
"""A run that was seen less often is not kept."""
_MOST_GUESSED, _LEAST_LIKELIHOOD = 8, -2.0


@dataclass(frozen=True)
class Counts:
    """An n-gram model with Kneser-Ney smoothing.

    The runs are the nodes of a tree, read backwards from the token that follows them. Node 0 is the empty run. A node
    and a token are one number, `node * size + token`, and each array has these in rising order.
    """

    edges: Integers
    """A run and the token before it, which make node `i + 1`."""
    pairs: Integers
    """A run and a token after it."""
    counts: Integers
    """Of each pair: after how many different tokens it was seen, or how often if its run can grow no longer."""
    size: int
    end: int
    """It also stands before each reply."""
    powers: Floats = field(default_factory=lambda: np.array([1, 0, 0], np.float32))
    """Of three probabilities whose product decides: the network's, the run's and the empty run's."""

    @classmethod
    def of(cls, replies: list[Ids], size: int, end: int, longest: int) -> Counts:
        tokens = np.array([end, *(token for reply in replies for token in (*reply, end))], np.int64)
        places, nodes = np.arange(1, len(tokens)), np.zeros(len(tokens) - 1, np.int64)
        edges, pairs, counts = list[Integers](), list[Integers](), list[Integers]()
        for length in range(longest + 1):
            goes_on = ((tokens[places - length] != end) | (length == 0)) & (length < longest)
            own, before = nodes * size + tokens[places], tokens[places[goes_on] - length - 1]
            distinct = np.unique_counts(own[goes_on] * size + before).values // size
            found, times = np.unique(np.concatenate([own[~goes_on], distinct]), return_counts=True)
            pairs.append(found)
            counts.append(times)
            longer, which, seen = np.unique(nodes[goes_on] * size + before, return_inverse=True, return_counts=True)
            kept = seen >= _LEAST_SEEN
            places, nodes = places[goes_on][kept[which]], (sum(map(len, edges)) + kept.cumsum())[which[kept[which]]]
            edges.append(longer[kept])
        return cls(np.concatenate(edges), np.concatenate(pairs), np.concatenate(counts, dtype=np.int32), size, end)

    def save(self, folder: Path) -> None:
        save_file({name: np.array(getattr(self, name)) for name in self.__dataclass_fields__}, folder / FILE)

    @classmethod
    def load(cls, folder: Path) -> Counts:
        own = load_file(folder / FILE)
        return cls(own["edges"], own["pairs"], own["counts"], own["size"].item(), own["end"].item(), own["powers"])

    def blended(self, network: Floats, reply: Ids) -> Floats:
        """The log probability of each token after `reply`, from the network's.

        Only the network has read the history, so it opens a reply alone, unless it has the lesser say.
        """
        (own, run, alone), logits = self.powers, network[: self.size]
        if reply or own < run:
            logits = own * logits + run * self.after(reply) + alone * self.alone
        logits = logits - logits.max()
        found: Floats = logits - np.log(np.exp(logits).sum())
        return found

    def loss(self, network: Floats, tokens: Ids) -> float:
        """In nats, of whole replies, from the network's row for each of their tokens."""
        rows = zip(network, self.openings(tokens), tokens, strict=True)
        return -sum(self.blended(row, reply).item(token) for row, reply, token in rows)

    def openings(self, tokens: Ids) -> Iterator[Ids]:
        """For each token of replies that follow one another, what its reply has before it."""
        start = 0
        for i, token in enumerate(tokens):
            yield tokens[start:i]
            start = i + 1 if token == self.end else start

    def after(self, reply: Ids) -> Floats:
        """The log probability of each token by the counts alone."""
        nodes = [0]
        for token in [*reversed(reply), self.end]:
            found = int(self.edges.searchsorted(edge := nodes[-1] * self.size + token))
            if found == len(self.edges) or self.edges[found] != edge:
                break
            nodes.append(found + 1)
        return self._smoothed(nodes)

    def guess(self, reply: Ids) -> Ids:
        """How the reply goes on, for as long as that is likely enough to be worth reading ahead."""
        guessed, likelihood = list[int](), 0.0
        while len(guessed) < _MOST_GUESSED:
            token = int((chances := self.after(reply + guessed)).argmax())
            if (likelihood := likelihood + chances.item(token)) < _LEAST_LIKELIHOOD or token == self.end:
                break
            guessed.append(token)
        return guessed

    @cached_property
    def alone(self) -> Floats:
        """The same after no run at all."""
        return self._smoothed([0])

    def _smoothed(self, nodes: list[int]) -> Floats:
        """From the longest run down, each passes what it discounts to the next."""
        chances, left, firsts = np.zeros(self.size, np.float32), 1.0, np.array(nodes[::-1]) * self.size
        starts, stops = self.pairs.searchsorted([firsts, firsts + self.size]).tolist()
        for first, start, stop in zip(firsts.tolist(), starts, stops, strict=True):
            counts = self.counts[start:stop]
            share = left / int(counts.sum())
            chances[self.pairs[start:stop] - first] += share * (counts - DISCOUNT)
            left = share * DISCOUNT * len(counts)
        found: Floats = np.log(chances + max(left / self.size, 1e-37))
        return found

"""A network that writes replies token by token, with its tokenizer and its template."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from lalia.models.padding import padded
from lalia.models.prompting import Prompter
from lalia.models.template import Ids, Window


@dataclass(frozen=True)
class Prefix:
    """Rows of tokens that the model has read: their keys and values, and which are real."""

    cache: Any
    mask: Tensor
    encoded: Tensor | None = None
    """What an encoder made of them."""

    def take(self, rows: Tensor) -> Prefix:
        """These rows, in this order, with repeats. The prefix is used up."""
        self.cache.reorder_cache(rows)
        return Prefix(self.cache, self.mask[rows], None if self.encoded is None else self.encoded[rows])

    def copy(self) -> Prefix:
        return copy.deepcopy(self)


class Writer(Prompter, nn.Module, ABC):
    @property
    @abstractmethod
    def has_encoder(self) -> bool:
        """Whether it reads a history apart from the reply."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, windows: Sequence[Window]) -> Tensor:
        """The summed negative log likelihood of each window's labelled tokens."""
        return _row_losses(self.predict(windows), [w.targets for w in windows])

    @abstractmethod
    def predict(self, windows: Sequence[Window]) -> Tensor:
        """A row of logits for each labelled token, window after window."""

    @abstractmethod
    def read(self, prompts: Sequence[Ids]) -> tuple[Tensor, Prefix]:
        """The logits of the first token of each prompt's reply, and the prefix to go on from."""

    def step(self, prefix: Prefix, tokens: Tensor) -> tuple[Tensor, Prefix]:
        """Read one more token in each row."""
        return self._go_on(prefix, tokens[:, None], torch.ones_like(tokens[:, None], dtype=torch.bool))

    def losses_after(self, prefix: Prefix, rows: Sequence[Ids]) -> Tensor:
        """The negative log likelihood of each row, but for its first token, as what follows the prefix."""
        ids, real = padded(rows, self.device)
        logits, _ = self._go_on(prefix, ids[:, :-1], real[:, 1:])
        return _row_losses(logits, [row[1:] for row in rows])

    @abstractmethod
    def _go_on(self, prefix: Prefix, ids: Tensor, wanted: Tensor) -> tuple[Tensor, Prefix]:
        """Read `ids` after the prefix, and give the logits at the `wanted` ones."""

    def _rows(self, windows: Sequence[Window]) -> tuple[Tensor, Tensor, Tensor]:
        """The tokens that are read, which of them are real, and which are followed by a labelled one."""
        ids, real = padded([window.ids[:-1] for window in windows], self.device)
        return ids, real, padded([window.labelled[1:] for window in windows], self.device)[0].bool()


def _row_losses(logits: Tensor, rows: Sequence[Ids]) -> Tensor:
    targets, real = padded(rows, logits.device)
    losses = nn.functional.cross_entropy(logits, targets[real], reduction="none")
    return losses.new_zeros(real.shape).masked_scatter(real, losses).sum(1)

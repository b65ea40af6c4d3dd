"""What a left-to-right model and an encoder-decoder have in common: a network, its tokenizer and its template."""

from __future__ import annotations

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from transformers import Cache, GenerationConfig, PreTrainedModel

from lalia.models.loading import load_network, quiet
from lalia.models.padding import padded
from lalia.models.prompting import Prompter
from lalia.models.template import Ids, Template, Window
from lalia.models.tokenizer import TextTokenizer

_wanted: ContextVar[Tensor | None] = ContextVar("wanted", default=None)


def _only_wanted(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Pick positions just before the output matrix, so that the rest of a model's own head still runs."""
    wanted = _wanted.get()
    return inputs if wanted is None else (inputs[0][wanted][None],)


@dataclass(frozen=True)
class Prefix:
    """Rows of tokens that the model has read: their keys and values, and which are real."""

    cache: Cache
    mask: Tensor
    encoded: Tensor | None = None
    """What an encoder made of them."""

    def take(self, rows: Tensor) -> Prefix:
        """These rows, in this order, with repeats. The prefix is used up."""
        self.cache.reorder_cache(rows)  # type: ignore[arg-type]
        return Prefix(self.cache, self.mask[rows], None if self.encoded is None else self.encoded[rows])

    def copy(self) -> Prefix:
        return copy.deepcopy(self)


class ReplyModel(Prompter, nn.Module, ABC):
    auto_class: ClassVar[Any]

    def __init__(self, network: PreTrainedModel, tokenizer: TextTokenizer, template: Template) -> None:
        super().__init__(tokenizer, template)
        self.network = network
        self._arguments = set(inspect.signature(network.forward).parameters)
        self._cache_name = next((n for n in ("cache", "cache_params") if n in self._arguments), "past_key_values")
        network.get_output_embeddings().register_forward_pre_hook(_only_wanted)

    @property
    def device(self) -> torch.device:
        return self.network.device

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

    def save(self, folder: Path) -> None:
        """Weights are stored in bf16, from a copy. No decoding setting of the base model is carried over."""
        network = copy.deepcopy(self.network).to(torch.bfloat16)
        network.generation_config = GenerationConfig(
            eos_token_id=self.template.end,
            pad_token_id=self.template.end,
            decoder_start_token_id=network.config.decoder_start_token_id if network.config.is_encoder_decoder else None,
        )
        with quiet():
            network.save_pretrained(folder)
        super().save(folder)

    @classmethod
    def load(cls, folder: Path, dtype: torch.dtype) -> Self:
        saved = Prompter.read_from(folder)
        model = cls(load_network(cls.auto_class, folder, dtype, None), saved.tokenizer, saved.template)
        model.shots = saved.shots
        return model.eval()

    @abstractmethod
    def _go_on(self, prefix: Prefix, ids: Tensor, wanted: Tensor) -> tuple[Tensor, Prefix]:
        """Read `ids` after the prefix, and give the logits at the `wanted` ones."""

    def _run(self, wanted: Tensor, cache: Cache | None = None, **inputs: Any) -> tuple[Tensor, Any]:
        """The logits at the `wanted` positions, and the cache if `use_cache` asked for one."""
        reset = _wanted.set(wanted)
        try:
            output = self.network(**inputs, **{self._cache_name: cache})
        finally:
            _wanted.reset(reset)
        logits, sharpness = output.logits[0].float(), self.template.sharpness
        grown = next((value for value in output.values() if isinstance(value, Cache)), None)
        return logits if sharpness == 1 else logits * sharpness, grown

    def _rows(self, windows: Sequence[Window]) -> tuple[Tensor, Tensor, Tensor]:
        """The tokens that are read, which of them are real, and which are followed by a labelled one."""
        ids, real = padded([window.ids[:-1] for window in windows], self.device)
        return ids, real, padded([window.labelled[1:] for window in windows], self.device)[0].bool()


def _row_losses(logits: Tensor, rows: Sequence[Ids]) -> Tensor:
    targets, real = padded(rows, logits.device)
    losses = nn.functional.cross_entropy(logits, targets[real], reduction="none")
    return losses.new_zeros(real.shape).masked_scatter(real, losses).sum(1)

"""A left-to-right language model with its tokenizer and template."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, Cache, GenerationConfig, PreTrainedModel

from lalia import hardware
from lalia.dialogue import Dialogue
from lalia.files import read_json, write_json
from lalia.models.loading import first_position, load_network, quiet
from lalia.models.padding import padded
from lalia.models.template import Ids, Template, Window
from lalia.models.tokenizer import TextTokenizer

_wanted: ContextVar[Tensor | None] = ContextVar("wanted", default=None)


def _only_wanted(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Pick positions just before the output matrix, so that the rest of a model's own head still runs."""
    wanted = _wanted.get()
    return inputs if wanted is None else (inputs[0][wanted][None],)


@dataclass(frozen=True)
class Prefix:
    """Rows of tokens that the model has read, left-padded: their keys and values, and which are real."""

    cache: Cache
    mask: Tensor

    def take(self, rows: Tensor) -> Prefix:
        """These rows, in this order, with repeats. The prefix is used up."""
        self.cache.reorder_cache(rows)  # type: ignore[arg-type]
        return Prefix(self.cache, self.mask[rows])

    def copy(self) -> Prefix:
        return copy.deepcopy(self)


class CausalModel(nn.Module):
    def __init__(self, network: PreTrainedModel, tokenizer: TextTokenizer, template: Template) -> None:
        super().__init__()
        self.network, self.tokenizer, self.template = network, tokenizer, template
        self._first_position = first_position(network)
        self._arguments = set(inspect.signature(network.forward).parameters)
        self._cache_name = next((n for n in ("cache", "cache_params") if n in self._arguments), "past_key_values")
        network.get_output_embeddings().register_forward_pre_hook(_only_wanted)

    @property
    def device(self) -> torch.device:
        return self.network.device

    def prompt(self, dialogue: Dialogue) -> Ids:
        return self.template.prompt(dialogue, self._bodies(dialogue))

    def windows(self, dialogue: Dialogue, indexes: Sequence[int]) -> list[Window]:
        return self.template.windows(dialogue, self._bodies(dialogue), indexes)

    def forward(self, windows: Sequence[Window]) -> Tensor:
        """The summed negative log likelihood of each window's labelled tokens.

        Rows are padded on the right, where no real token can see the padding, so no mask is needed.
        """
        ids, _ = padded([window.ids for window in windows], self.device)
        labelled = padded([window.labelled[1:] for window in windows], self.device)[0].bool()
        positions = torch.arange(labelled.shape[1], device=self.device).expand_as(labelled)
        logits, _ = self._run(ids[:, :-1], positions, labelled, use_cache=False)
        return _row_losses(logits, ids[:, 1:], labelled)

    def read(self, prompts: Sequence[Ids]) -> tuple[Tensor, Prefix]:
        """The logits of the token after each prompt, and the prefix to go on from."""
        ids, mask = padded(prompts, self.device, left=True)
        last = torch.zeros_like(mask)
        last[:, -1] = True
        return self._go_on(ids, mask, last, None)

    def step(self, prefix: Prefix, tokens: Tensor) -> tuple[Tensor, Prefix]:
        """Read one more token in each row."""
        new = torch.ones_like(tokens[:, None], dtype=torch.bool)
        return self._go_on(tokens[:, None], torch.cat([prefix.mask, new], 1), new, prefix.cache)

    def losses_after(self, prefix: Prefix, rows: Sequence[Ids]) -> Tensor:
        """The negative log likelihood of each row, but for its first token, as what follows the prefix."""
        ids, real = padded(rows, self.device)
        mask = torch.cat([prefix.mask, torch.ones_like(real[:, 1:])], 1)
        logits, _ = self._go_on(ids[:, :-1], mask, real[:, 1:], prefix.cache)
        return _row_losses(logits, ids[:, 1:], real[:, 1:])

    def save(self, folder: Path) -> None:
        """Weights are stored in bf16, from a copy. No decoding setting of the base model is carried over."""
        network = copy.deepcopy(self.network).to(torch.bfloat16)
        network.generation_config = GenerationConfig(eos_token_id=self.template.end, pad_token_id=self.template.end)
        with quiet():
            network.save_pretrained(folder)
        self.tokenizer.save(folder)
        write_json(folder / "template.json", asdict(self.template))

    @classmethod
    def load(cls, folder: Path) -> CausalModel:
        network = load_network(AutoModelForCausalLM, folder, hardware.compute_dtype(), None)
        template = TypeAdapter(Template).validate_python(read_json(folder / "template.json"))
        return cls(network, TextTokenizer.load(folder), template).to(hardware.device()).eval()

    def _bodies(self, dialogue: Dialogue) -> list[Ids]:
        return self.tokenizer.encode([message.content for message in dialogue.messages])

    def _go_on(self, ids: Tensor, mask: Tensor, wanted: Tensor, cache: Cache | None) -> tuple[Tensor, Prefix]:
        positions = (mask.cumsum(1) - 1).clamp(0, self.template.max_tokens - 1)[:, -ids.shape[1] :]
        options = {self._cache_name: cache, "attention_mask": mask.long(), "use_cache": True}
        logits, output = self._run(ids, positions, wanted, **options)
        return logits, Prefix(next(value for value in output.values() if isinstance(value, Cache)), mask)

    def _run(self, ids: Tensor, positions: Tensor, wanted: Tensor, **options: Any) -> tuple[Tensor, Any]:
        if "position_ids" in self._arguments:
            options["position_ids"] = positions + self._first_position
        reset = _wanted.set(wanted)
        try:
            output = self.network(input_ids=ids, **options)
        finally:
            _wanted.reset(reset)
        return output.logits[0].float(), output


def _row_losses(logits: Tensor, targets: Tensor, labelled: Tensor) -> Tensor:
    losses = nn.functional.cross_entropy(logits, targets[labelled], reduction="none")
    return losses.new_zeros(labelled.shape).masked_scatter(labelled, losses).sum(1)

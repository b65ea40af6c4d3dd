"""A writer whose network is one of transformers': left-to-right, or an encoder-decoder."""

import copy
import inspect
from abc import abstractmethod
from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from transformers import Cache, GenerationConfig, PreTrainedModel

from lalia.models.loading import fused, load_network, quiet
from lalia.models.prompting import Prompter
from lalia.models.template import Template, Window
from lalia.models.tokenizer import TextTokenizer
from lalia.models.writer import Writer

_wanted: ContextVar[Tensor | None] = ContextVar("wanted", default=None)


def _only_wanted(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Pick positions just before the output matrix, so that the rest of a model's own head still runs."""
    wanted = _wanted.get()
    return inputs if wanted is None else (inputs[0][wanted][None],)


class ReplyModel(Writer):
    auto_class: ClassVar[Any]

    def __init__(self, network: PreTrainedModel, tokenizer: TextTokenizer, template: Template) -> None:
        super().__init__(tokenizer, template)
        self.network = network
        self._arguments = set(inspect.signature(network.forward).parameters)
        self._cache_name = next((n for n in ("cache", "cache_params") if n in self._arguments), "past_key_values")
        network.get_output_embeddings().register_forward_pre_hook(_only_wanted)
        for name, module in list(network.named_modules()):
            if (faster := fused(module)) is not module:
                network.set_submodule(name, faster)

    @property
    def has_encoder(self) -> bool:
        return bool(self.network.config.is_encoder_decoder)

    def predict(self, windows: Sequence[Window]) -> Tensor:
        wanted, inputs = self.laid_out(windows)
        return self._run(wanted, use_cache=False, **inputs)[0]

    @abstractmethod
    def laid_out(self, windows: Sequence[Window]) -> tuple[Tensor, dict[str, Any]]:
        """Where the network predicts a labelled token, and its inputs."""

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

"""An encoder-decoder, which reads a history and writes the next turn."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSeq2SeqLM, Cache
from transformers.modeling_outputs import BaseModelOutput

from lalia.dialogue import Dialogue
from lalia.models.padding import padded
from lalia.models.replying import ReplyModel
from lalia.models.template import Ids, Pair, Template, Window
from lalia.models.writer import Prefix


class Seq2SeqModel(ReplyModel):
    auto_class = AutoModelForSeq2SeqLM

    def laid_out(self, windows: Sequence[Window]) -> tuple[Tensor, dict[str, Any]]:
        sources, mask = padded([window.source for window in windows if isinstance(window, Pair)], self.device)
        ids, _, labelled = self._rows(windows)
        return labelled, {"input_ids": sources, "attention_mask": mask.long(), "decoder_input_ids": ids}

    def read(self, prompts: Sequence[Ids]) -> tuple[Tensor, Prefix]:
        encoded, mask = self._encode(prompts)
        start = torch.full((len(prompts), 1), self._start, device=self.device)
        logits, cache = self._decode(encoded, mask, start, torch.ones_like(start, dtype=torch.bool))
        return logits, Prefix(cache, mask, encoded)

    @property
    def _start(self) -> int:
        return int(self.network.config.decoder_start_token_id)

    def _windows(
        self, template: Template, dialogue: Dialogue, bodies: Sequence[Ids], indexes: Sequence[int]
    ) -> list[Window]:
        return [*template.pairs(dialogue, bodies, indexes, self._start)]

    def _go_on(self, prefix: Prefix, ids: Tensor, wanted: Tensor) -> tuple[Tensor, Prefix]:
        logits, cache = self._decode(prefix.encoded, prefix.mask, ids, wanted, prefix.cache)
        return logits, Prefix(cache, prefix.mask, prefix.encoded)

    def _encode(self, sources: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        ids, mask = padded(sources, self.device)
        encoder = self.network.get_encoder()
        return encoder(input_ids=ids, attention_mask=self._encoder_mask(ids, mask), use_cache=False)[0], mask

    def _encoder_mask(self, ids: Tensor, real: Tensor) -> Tensor:
        return real.long()

    def _decode(
        self, encoded: Any, mask: Tensor, ids: Tensor, wanted: Tensor, cache: Cache | None = None
    ) -> tuple[Tensor, Any]:
        inputs = {"encoder_outputs": BaseModelOutput(encoded), "attention_mask": mask.long(), "decoder_input_ids": ids}
        return self._run(wanted, cache, **inputs, use_cache=True)

"""A left-to-right language model, which reads a whole dialogue as one text."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, Cache

from lalia.models.loading import first_position
from lalia.models.padding import attention_bias, padded
from lalia.models.replying import ReplyModel
from lalia.models.template import Ids, Window
from lalia.models.writer import Prefix


class CausalModel(ReplyModel):
    auto_class = AutoModelForCausalLM

    def laid_out(self, windows: Sequence[Window]) -> tuple[Tensor, dict[str, Any]]:
        """Rows are padded on the right, where no real token can see the padding, so no mask is needed."""
        ids, _, labelled = self._rows(windows)
        positions = torch.arange(labelled.shape[1], device=self.device).expand_as(labelled)
        return labelled, {"input_ids": ids, **self._placed(positions)}

    def read(self, prompts: Sequence[Ids]) -> tuple[Tensor, Prefix]:
        ids, mask = padded(prompts, self.device, left=True)
        last = torch.zeros_like(mask)
        last[:, -1] = True
        return self._cached(ids, mask, last, None)

    def all_logits(self, ids: Tensor, positions: Tensor, sees: Tensor, cache: Cache) -> Tensor:
        """Unsharpened, at every position. Nothing in it waits for the device."""
        inputs = {"attention_mask": attention_bias(sees, self.network.dtype), self._cache_name: cache}
        logits: Tensor = self.network(input_ids=ids, use_cache=True, **inputs, **self._placed(positions)).logits
        return logits

    def _go_on(self, prefix: Prefix, ids: Tensor, wanted: Tensor) -> tuple[Tensor, Prefix]:
        return self._cached(ids, torch.cat([prefix.mask, torch.ones_like(wanted)], 1), wanted, prefix.cache)

    def _cached(self, ids: Tensor, mask: Tensor, wanted: Tensor, cache: Cache | None) -> tuple[Tensor, Prefix]:
        positions = (mask.cumsum(1) - 1).clamp(0, self.template.max_tokens - 1)[:, -ids.shape[1] :]
        inputs = {"input_ids": ids, "attention_mask": mask.long(), **self._placed(positions)}
        logits, grown = self._run(wanted, cache, use_cache=True, **inputs)
        return logits, Prefix(grown, mask)

    def _placed(self, positions: Tensor) -> dict[str, Any]:
        return {"position_ids": positions + first_position(self.network)} if "position_ids" in self._arguments else {}

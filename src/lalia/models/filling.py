"""An encoder that writes by filling in a blank after what it has read.

An encoder was pretrained to name the token under its mask, not the token after a real one. Asked in that way, it keeps
what it knows of the language, and needs far less data. Each predicted token costs one more position: a blank, which
sees the real tokens before it and is seen by none.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import Cache

from lalia.models.causal import CausalModel
from lalia.models.padding import attention_bias
from lalia.models.template import Window
from lalia.models.writer import Prefix


class FillingModel(CausalModel):
    def laid_out(self, windows: Sequence[Window]) -> tuple[Tensor, dict[str, Any]]:
        return self._with_blanks(*self._rows(windows))

    def _cached(self, ids: Tensor, mask: Tensor, wanted: Tensor, cache: Cache | None) -> tuple[Tensor, Prefix]:
        blanks, inputs = self._with_blanks(ids, mask, wanted)
        logits, grown = self._run(blanks, cache, use_cache=True, **inputs)
        grown.crop(-int(wanted.sum(1).max()))
        return logits, Prefix(grown, mask)

    def _with_blanks(self, ids: Tensor, mask: Tensor, wanted: Tensor) -> tuple[Tensor, dict[str, Any]]:
        """`ids`, the last of the tokens that `mask` covers, then a blank for each of the `wanted` ones."""
        (rows, new), total, counts = ids.shape, mask.shape[1], wanted.sum(1, keepdim=True)
        blanks = torch.arange(int(counts.max()), device=ids.device)
        columns = torch.arange(total, device=ids.device)
        after = wanted.int().argsort(dim=1, descending=True, stable=True)[:, : len(blanks)] + total - new
        last_seen = torch.cat([columns[-new:].expand(rows, -1), after], 1)
        itself = torch.arange(-new, len(blanks), device=ids.device)[:, None] == blanks
        sees = torch.cat([(columns <= last_seen[..., None]) & mask[:, None], itself.expand(rows, -1, -1)], 2)
        is_blank = (torch.arange(new + len(blanks), device=ids.device) >= new).expand(rows, -1)
        positions = ((mask.cumsum(1) - 1).gather(1, last_seen) + is_blank).clamp(0, self.template.max_tokens - 1)
        return torch.cat([torch.zeros_like(wanted), blanks < counts], 1), {
            "input_ids": torch.cat([ids, torch.full_like(after, self.template.blank or 0)], 1),
            "attention_mask": attention_bias(sees, self.network.dtype),
            **self._placed(positions),
        }

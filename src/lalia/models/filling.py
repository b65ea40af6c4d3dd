"""An encoder that writes by filling in a blank after what it has read.

An encoder was pretrained to name the token under its mask, not the token after a real one. Asked in that way, it keeps
what it knows of the language, and needs far less data. Each predicted token costs one more position: a blank, which
sees the real tokens before it and is seen by none.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import Cache

from lalia.models.causal import CausalModel
from lalia.models.padding import attention_bias
from lalia.models.template import Window
from lalia.models.writer import Prefix


class FillingModel(CausalModel):
    def predict(self, windows: Sequence[Window]) -> Tensor:
        return self._fill(*self._rows(windows), None, use_cache=False)[0]

    def _cached(self, ids: Tensor, mask: Tensor, wanted: Tensor, cache: Cache | None) -> tuple[Tensor, Prefix]:
        logits, grown = self._fill(ids, mask, wanted, cache, use_cache=True)
        grown.crop(-int(wanted.sum(1).max()))
        return logits, Prefix(grown, mask)

    def _fill(
        self, ids: Tensor, mask: Tensor, wanted: Tensor, cache: Cache | None, use_cache: bool
    ) -> tuple[Tensor, Cache]:
        """Read `ids`, the last of the tokens that `mask` covers, then a blank for each of the `wanted` ones."""
        (rows, new), total, counts = ids.shape, mask.shape[1], wanted.sum(1, keepdim=True)
        blanks = torch.arange(int(counts.max()), device=ids.device)
        columns = torch.arange(total, device=ids.device)
        after = wanted.int().argsort(dim=1, descending=True, stable=True)[:, : len(blanks)] + total - new
        last_seen = torch.cat([columns[-new:].expand(rows, -1), after], 1)
        itself = torch.arange(-new, len(blanks), device=ids.device)[:, None] == blanks
        sees = torch.cat([(columns <= last_seen[..., None]) & mask[:, None], itself.expand(rows, -1, -1)], 2)
        is_blank = (torch.arange(new + len(blanks), device=ids.device) >= new).expand(rows, -1)
        positions = ((mask.cumsum(1) - 1).gather(1, last_seen) + is_blank).clamp(0, self.template.max_tokens - 1)
        return self._run(
            torch.cat([torch.zeros_like(wanted), blanks < counts], 1),
            cache,
            input_ids=torch.cat([ids, torch.full_like(after, self.template.blank or 0)], 1),
            attention_mask=attention_bias(sees, self.network.dtype),
            use_cache=use_cache,
            **self._placed(positions),
        )

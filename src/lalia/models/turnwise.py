"""A BERT2BERT whose encoder reads a dialogue once for all of its replies.

No turn sees those after it, so the states of a prefix are the start of the whole dialogue's. The replies then lie end
to end in one row of the decoder, each seeing itself and its own prefix.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from lalia.dialogue import Dialogue
from lalia.models.loading import first_position
from lalia.models.padding import attention_bias, padded
from lalia.models.seq2seq import Seq2SeqModel
from lalia.models.template import Ids, Pair, Template, Window


@dataclass(frozen=True)
class Bundle(Pair):
    """Pairs whose sources are ever longer starts of the last one's."""

    parts: list[tuple[int, int]]
    """For each, how many of `ids` are its own, and how many of `source`."""

    def after(self, ids: Ids) -> Window:
        return replace(self, source=ids + self.source, parts=[(own, len(ids) + seen) for own, seen in self.parts])


class TurnwiseModel(Seq2SeqModel):
    def laid_out(self, windows: Sequence[Window]) -> tuple[Tensor, dict[str, Any]]:
        bundles = [window for window in windows if isinstance(window, Bundle)]
        encoded, _ = self._encode([bundle.source for bundle in bundles])
        ids, _, labelled = self._rows(windows)
        rows = [[(i, seen) for own, seen in bundle.parts for i in range(own)][:-1] for bundle in bundles]
        positions, reach = (padded([[token[part] for token in row] for row in rows], self.device)[0] for part in (0, 1))
        columns = torch.arange(ids.shape[1], device=self.device)
        back = columns[:, None] - columns
        own_reply = (back >= 0) & (back <= positions[..., None])
        own_prefix = torch.arange(encoded.shape[1], device=self.device) < reach[..., None]
        return labelled, {
            "encoder_outputs": BaseModelOutput(encoded),
            "attention_mask": attention_bias(own_prefix, self.network.dtype),
            "decoder_input_ids": ids,
            "decoder_attention_mask": attention_bias(own_reply, self.network.dtype),
            "decoder_position_ids": positions + first_position(self.network.get_decoder()),
        }

    def _windows(
        self, template: Template, dialogue: Dialogue, bodies: Sequence[Ids], indexes: Sequence[int]
    ) -> list[Window]:
        bundles: list[Bundle] = []
        for pair in template.pairs(dialogue, bodies, indexes, self._start):
            last = Bundle([], [], [], [])
            if bundles and self._goes_on(bundles[-1], pair):
                last = bundles.pop()
            parts = [*last.parts, (len(pair.ids), len(pair.source))]
            bundles.append(Bundle(last.ids + pair.ids, last.labelled + pair.labelled, pair.source, parts))
        return [*bundles]

    def _goes_on(self, bundle: Bundle, pair: Pair) -> bool:
        whole_turns = bundle.source[-1] == self.template.end and pair.source[: len(bundle.source)] == bundle.source
        return whole_turns and len(bundle.ids) + len(pair.ids) <= self.template.max_tokens

    def _encoder_mask(self, ids: Tensor, real: Tensor) -> Tensor:
        ends = (ids == self.template.end).long()
        turns = ends.cumsum(1) - ends
        return attention_bias((turns[:, None] <= turns[..., None]) & real[:, None], self.network.dtype)

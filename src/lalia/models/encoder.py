"""A frozen sentence encoder."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoModel, PreTrainedModel

from lalia import hardware
from lalia.batching import by_length
from lalia.files import read_json, write_json
from lalia.models.hub import Checkpoint
from lalia.models.loading import load_network, load_tokenizer, longest_input, opening, quiet
from lalia.models.padding import padded
from lalia.models.template import Marks
from lalia.models.tokenizer import TextTokenizer
from lalia.vocabulary.pieces import Pieces

MAX_TOKENS = 128
_BATCH_TOKENS = 1_500


class SentenceEncoder:
    def __init__(self, network: PreTrainedModel, tokenizer: TextTokenizer, marks: Marks) -> None:
        if hasattr(network, "pooler"):
            network.pooler = None  # type: ignore[assignment]
        self.network = network.to(hardware.device()).eval()
        self.tokenizer, self.marks = tokenizer, marks
        self._room = min(MAX_TOKENS, longest_input(network)) - len(marks.around([]))

    @classmethod
    def from_base(cls, checkpoint: Checkpoint) -> SentenceEncoder:
        with opening(checkpoint):
            base = load_tokenizer(checkpoint.folder)
            # Rounded as it will be stored, so that the vectors of the index are those that the bot computes.
            network = load_network(AutoModel, checkpoint.folder, torch.bfloat16, None)
            if network.config.is_encoder_decoder:
                raise ValueError("it is not a sentence encoder")
        marks = Marks(*([] if i is None else [i] for i in (base.cls_token_id, base.sep_token_id)))
        tokenizer = TextTokenizer(Pieces.of(base.backend_tokenizer).tokenizer())
        return cls(network.to(hardware.compute_dtype()), tokenizer, marks)

    @property
    def width(self) -> int:
        return int(self.network.config.hidden_size)

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> Tensor:
        """Two vectors a text, on the CPU: its mean token state in the middle layer and in the last.

        The last holds the meaning. The middle one still has the wording that a reply picks up.
        """
        rows = [self.marks.around(ids[: self._room]) for ids in self.tokenizer.encode(texts)]
        vectors = torch.zeros(len(rows), 2, self.width)
        for batch in by_length([len(row) for row in rows], _BATCH_TOKENS):
            ids, mask = padded([rows[i] for i in batch], self.network.device)
            layers = self.network(input_ids=ids, attention_mask=mask.long(), output_hidden_states=True).hidden_states
            states = torch.stack([layers[len(layers) // 2], layers[-1]], 1).float()
            vectors[batch] = torch.einsum("bltw,bt->blw", states, mask / mask.sum(1, keepdim=True)).cpu()
        return vectors

    def save(self, folder: Path) -> None:
        with quiet():
            self.network.to(torch.bfloat16).save_pretrained(folder)
        self.network.to(hardware.compute_dtype())
        self.tokenizer.save(folder)
        write_json(folder / "marks.json", vars(self.marks))

    @classmethod
    def load(cls, folder: Path) -> SentenceEncoder:
        network = load_network(AutoModel, folder, hardware.compute_dtype(), None)
        return cls(network, TextTokenizer.load(folder), Marks(**read_json(folder / "marks.json")))

"""A frozen sentence encoder in PyTorch."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoModel, PreTrainedModel

from lalia.arrays import Floats
from lalia.batching import by_length
from lalia.files import write_json
from lalia.models.hub import Checkpoint
from lalia.models.loading import first_position, load_network, load_tokenizer, longest_input, opening, quiet
from lalia.models.padding import padded
from lalia.models.sentences import Row, SentenceReader
from lalia.models.template import Ids, Marks
from lalia.models.tokenizer import TextTokenizer
from lalia.vocabulary.pieces import Pieces

_BATCH_TOKENS = 1_500


class SentenceEncoder(SentenceReader):
    def __init__(self, network: PreTrainedModel, tokenizer: TextTokenizer, marks: Marks) -> None:
        super().__init__(tokenizer, marks, network.config.hidden_size, longest_input(network))
        if hasattr(network, "pooler"):
            network.pooler = None  # type: ignore[assignment]
        self.network = network.eval()

    @classmethod
    def from_base(cls, checkpoint: Checkpoint) -> SentenceEncoder:
        """In bf16, as it is stored."""
        with opening(checkpoint):
            base = load_tokenizer(checkpoint.folder)
            network = load_network(AutoModel, checkpoint.folder, torch.bfloat16, None)
            if network.config.is_encoder_decoder:
                raise ValueError("it is not a sentence encoder")
        marks = Marks(*([] if i is None else [i] for i in (base.cls_token_id, base.sep_token_id)))
        return cls(network, TextTokenizer(Pieces.of(base.backend_tokenizer).tokenizer()), marks)

    @torch.no_grad()
    def vectors(self, rows: Sequence[Ids]) -> Floats:
        vectors = torch.zeros(len(rows), 2, self.width)
        for batch in by_length([len(row) for row in rows], _BATCH_TOKENS):
            vectors[batch] = turn_vectors(self.network, [rows[i] for i in batch]).cpu()
        return vectors.numpy()

    @torch.no_grad()
    def openings(self, rows: Sequence[Row]) -> Floats:
        found = torch.zeros(len(rows), self.width)
        for batch in by_length([len(row.ids) for row in rows], _BATCH_TOKENS):
            found[batch] = states_of(self.network, [rows[i] for i in batch])[:, 0].float().cpu()
        return found.numpy()

    def save(self, folder: Path) -> None:
        with quiet():
            self.network.save_pretrained(folder)
        self.tokenizer.save(folder)
        write_json(folder / "marks.json", vars(self.marks))

    @classmethod
    def load(cls, folder: Path, dtype: torch.dtype = torch.float32) -> SentenceEncoder:
        return cls(load_network(AutoModel, folder, dtype, None), *cls.read_from(folder))


def turn_vectors(network: PreTrainedModel, rows: Sequence[Ids]) -> Tensor:
    ids, mask = padded(rows, network.device)
    states = read_layers(network, input_ids=ids, attention_mask=mask.long())
    return (states * (mask / mask.sum(1, keepdim=True))[..., None, None]).sum(1)


def read_layers(network: PreTrainedModel, **inputs: Tensor) -> Tensor:
    """For each token, its states in the middle layer and in the last."""
    layers = network(**inputs, output_hidden_states=True).hidden_states
    return torch.stack([layers[len(layers) // 2], layers[-1]], 2).float()


def states_of(network: PreTrainedModel, rows: Sequence[Row]) -> Tensor:
    """The last layer's. A network that has only one kind of segment reads both sides as that."""
    ids, mask = padded([row.ids for row in rows], network.device)
    inputs = {"input_ids": ids, "attention_mask": mask.long()}
    if getattr(network.config, "type_vocab_size", 1) > 1:
        splits = torch.tensor([row.split for row in rows], device=ids.device)
        inputs["token_type_ids"] = (torch.arange(ids.shape[1], device=ids.device) >= splits[:, None]).long()
    if first := first_position(network):
        inputs["position_ids"] = torch.arange(first, first + ids.shape[1], device=ids.device).expand_as(ids)
    return network(**inputs).last_hidden_state  # type: ignore[no-any-return]

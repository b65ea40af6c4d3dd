"""BERTScore (Zhang et al. 2020): each token is matched to the nearest on the other side, by an encoder's states."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from transformers import AutoModel

from lalia import hardware
from lalia.batching import by_length
from lalia.console import in_batches
from lalia.errors import LaliaError
from lalia.evaluation.observations import Answer, Similarity
from lalia.models.hub import fetch
from lalia.models.loading import load_config, load_network, load_tokenizer, longest_input, opening
from lalia.models.padding import padded
from lalia.models.template import Marks
from lalia.models.tokenizer import TextTokenizer

_BATCH_TOKENS, _PAIRS_AT_ONCE = 1_024, 1_024
_REMEDY = "Give --bertscore-model the name or the folder of a BERT-like encoder."


class BertScore:
    def __init__(self, model: str, layer: int | None) -> None:
        """With no `layer`, it reads the one three quarters of the way up."""
        checkpoint = fetch(model, _REMEDY)
        with opening(checkpoint, _REMEDY):
            config, base = load_config(checkpoint.folder), load_tokenizer(checkpoint.folder)
            if config.is_encoder_decoder:
                raise ValueError("it is an encoder-decoder")
            depth = config.num_hidden_layers
            config.num_hidden_layers = round(0.75 * depth) if layer is None else layer
            if not 1 <= config.num_hidden_layers <= depth:
                raise LaliaError(f"--bertscore-layer is {layer}. {checkpoint.name} has layers 1 to {depth}.")
            self._network = load_network(AutoModel, checkpoint.folder, torch.float32, config)
        self._network.pooler = None  # type: ignore[assignment]
        # Only the linear layers are in bf16. Attention, sums and norms stay exact, which keeps a score within 0.001.
        for part in self._network.to(hardware.device()).eval().modules():
            if isinstance(part, nn.Linear):
                part.to(hardware.compute_dtype())
                part.register_forward_pre_hook(lambda layer, inputs: inputs[0].to(layer.weight.dtype))
                part.register_forward_hook(lambda _, inputs, output: output.float())
        self._tokenizer = TextTokenizer(base.backend_tokenizer)
        self._marks = Marks(*([] if i is None else [i] for i in (base.cls_token_id, base.sep_token_id)))
        self.name = checkpoint.name
        self.signature = f"model:{checkpoint.name}|layer:{config.num_hidden_layers}|idf:no|rescaled:no"

    def similarities(self, answers: Sequence[Answer]) -> list[Similarity]:
        """Precision, recall and F1, each the best among the references. An empty text scores 0."""
        return in_batches("BERTScore", answers, self._similarities, _PAIRS_AT_ONCE)

    @torch.no_grad()
    def word_vectors(self, words: Sequence[str]) -> dict[str, Tensor]:
        """Each word as the mean of its pieces' input embeddings, from which what all pieces share is taken off."""
        table = self._network.get_input_embeddings().get_parameter("weight")
        centre, pieces = table.mean(0), self._tokenizer.encode(words)
        return {word: (table[ids].mean(0) - centre).cpu() for word, ids in zip(words, pieces, strict=True) if ids}

    def _similarities(self, answers: Sequence[Answer]) -> list[Similarity]:
        states = self._states(sorted({text for answer in answers for text in (answer.text, *answer.references)}))
        found = []
        for answer in answers:
            scores = (self._score(states[answer.text], states[text]) for text in answer.references)
            precision, recall, f1 = map(max, zip(*scores, strict=True))
            found.append(Similarity(answer.group, (precision, recall, f1)))
        return found

    def _score(self, own: Tensor, other: Tensor) -> tuple[float, float, float]:
        """The opening and closing marks can be matched to, but do not count themselves."""
        cosines = (own @ other.T).numpy()
        start, end = len(self._marks.open), -len(self._marks.close) or None
        if min(cosines.shape) <= len(self._marks.around([])):
            return 0.0, 0.0, 0.0
        precision, recall = (float(cosines.max(axis)[start:end].mean()) for axis in (1, 0))
        return precision, recall, 2 * precision * recall / (precision + recall or 1.0)

    @torch.no_grad()
    def _states(self, texts: Sequence[str]) -> dict[str, Tensor]:
        room = longest_input(self._network) - len(self._marks.around([]))
        rows = [self._marks.around(ids[:room]) for ids in self._tokenizer.encode(texts)]
        found = {}
        for batch in by_length([max(len(row), 1) for row in rows], _BATCH_TOKENS):
            ids, mask = padded([rows[i] or [0] for i in batch], self._network.device)
            states = self._network(input_ids=ids, attention_mask=mask.long()).last_hidden_state
            for i, own in zip(batch, normalize(states, dim=-1).cpu(), strict=True):
                found[texts[i]] = own[: len(rows[i])]
        return found

"""Networks that score a context and a reply together: a BERT-like encoder, DualLSTM and ESIM."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import linear
from transformers import AutoModel, PreTrainedModel

from lalia import hardware
from lalia.batching import by_length
from lalia.models.encoder import SentenceEncoder, states_of
from lalia.models.hub import Checkpoint
from lalia.models.loading import load_config, load_network, load_tokenizer, longest_input, opening
from lalia.models.padding import padded
from lalia.models.pairs import CrossEncoder, Layout
from lalia.models.sentences import Row
from lalia.models.template import Marks
from lalia.models.tokenizer import TextTokenizer
from lalia.networks.parts import Words, pooled, recurrent, run, shares
from lalia.networks.shapes import Size, read_shape, save_network, with_weights
from lalia.vocabulary.fit import fit
from lalia.vocabulary.fresh import END, MASK, PART, START, fresh_tokenizer
from lalia.vocabulary.rows import move_rows

_SCORED_TOKENS = 8_192
_DROPOUT, _FIRST_GAIN = 0.2, 0.1


class Matching(nn.Module, ABC):
    """It has a head for each of the self-supervised tasks, whichever are used."""

    def __init__(self, tokenizer: TextTokenizer, layout: Layout, blank: int, words: nn.Embedding, width: int) -> None:
        super().__init__()
        self.tokenizer, self.layout, self.blank, self._words = tokenizer, layout, blank, [words]
        inner = words.embedding_dim
        self.restoration = nn.Sequential(nn.Linear(width, inner), nn.GELU(), nn.LayerNorm(inner))
        self.word_bias, self.incoherence = nn.Parameter(torch.zeros(words.num_embeddings)), nn.Linear(2 * width, 1)
        self.dropout = nn.Dropout(_DROPOUT)
        # Random heads would drown the matching's gradient, and undo what an encoder knows, before they learn anything.
        nn.init.constant_(self.restoration.get_parameter("2.weight"), _FIRST_GAIN)
        nn.init.zeros_(self.incoherence.weight)

    @torch.no_grad()
    def expect(self, ids: Sequence[int]) -> None:
        """Start restoring from how common each token is."""
        counts = torch.tensor(ids).bincount(minlength=len(self.word_bias)) + 0.5
        self.word_bias.copy_((counts / counts.sum()).log())

    @property
    def device(self) -> torch.device:
        return self.word_bias.device

    @abstractmethod
    def states(self, rows: Sequence[Row]) -> Tensor:
        """Of at least the first side's tokens."""

    @abstractmethod
    def forward(self, rows: Sequence[Row], head: int = 0) -> Tensor:
        """A logit for each row. Head 1 is for consistency."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def words(self, states: Tensor) -> Tensor:
        return linear(self.restoration(states), self._words[0].weight, self.word_bias).float()

    @torch.no_grad()
    def scores(self, rows: Sequence[Row]) -> list[float]:
        found = torch.zeros(len(rows))
        for batch in by_length([len(row.ids) for row in rows], _SCORED_TOKENS):
            with hardware.autocast() if self.device.type != "cpu" else nullcontext():
                found[batch] = self([rows[i] for i in batch]).cpu()
        return found.tolist()


class Encoding(Matching):
    def __init__(self, base: Checkpoint, texts: Sequence[str], tokens: tuple[int, int], size: int, deep: bool) -> None:
        """Its vocabulary is trimmed to `size` and gains a mark for a turn's end. A `deep` head has two layers."""
        with opening(base):
            own = load_tokenizer(base.folder)
            network = load_network(AutoModel, base.folder, torch.float32, load_config(base.folder))
            first, last, blank = own.cls_token_id, own.sep_token_id, own.mask_token_id
            if first is None or last is None:
                raise ValueError("it is not a BERT-like encoder")
        fitted = fit(own.backend_tokenizer, texts, size=size, training_tokens=0, mode="trim")
        fitted.tokenizer.add_special_tokens(["[EOT]", "[BLANK]"])
        move_rows(network, [*fitted.rows, (first, last), (last if blank is None else blank,)])
        count, start, end = len(fitted.rows), [fitted.new_ids[first]], [fitted.new_ids[last]]
        second = min(tokens[1], longest_input(network) // 2)
        layout = Layout(start, [count], end, end, min(tokens[0], longest_input(network) - second), second)
        width, words = network.config.hidden_size, network.get_input_embeddings()
        super().__init__(TextTokenizer(fitted.tokenizer), layout, count + 1, words, width)  # type: ignore[arg-type]
        network.pooler, self.network = None, network  # type: ignore[assignment]
        self.heads = nn.ModuleList(
            nn.Sequential(*[nn.Linear(width, width), nn.Tanh()] * deep, nn.Linear(width, 1)) for _ in range(2)
        )

    def states(self, rows: Sequence[Row]) -> Tensor:
        return states_of(self.network, rows)

    def forward(self, rows: Sequence[Row], head: int = 0) -> Tensor:
        return self.heads[head](self.dropout(self.states(rows)[:, 0]))[:, 0].float()  # type: ignore[no-any-return]

    def save(self, folder: Path) -> None:
        marks = Marks(self.layout.opening, self.layout.closing)
        SentenceEncoder(copy.deepcopy(self.network).to(torch.bfloat16), self.tokenizer, marks).save(folder)
        layers = [layer for layer in self.heads[0].cpu().modules() if isinstance(layer, nn.Linear)]
        CrossEncoder.save_head([(own.weight.detach().numpy(), own.bias.detach().numpy()) for own in layers], folder)
        self.layout.save(folder)


def lowest(network: PreTrainedModel, count: int) -> list[str]:
    """The patterns that freeze a model's `network` up to so many layers. The last layer is always trained."""
    layers = range(min(count, network.config.num_hidden_layers - 1))
    return ["network.embeddings.*", *(f"network.*.layer.{i}.*" for i in layers)] if count else []


@dataclass(frozen=True)
class Shape:
    esim: bool
    embedding: Size
    hidden: Size


class Recurrent(Matching):
    """DualLSTM compares the two sides' summaries. ESIM first aligns their words."""

    kind = "recurrent"

    def __init__(self, tokenizer: TextTokenizer, layout: Layout, shape: Shape) -> None:
        words, width = Words(len(tokenizer), shape.embedding), shape.hidden // 2 * 2
        super().__init__(tokenizer, layout, MASK, words, width)
        self.shape, self.embeddings, self.encoder = shape, words, recurrent(nn.LSTM, shape.embedding, width, both=True)
        if shape.esim:
            self.projection = nn.Sequential(nn.Linear(4 * width, width), nn.ReLU())
            self.composer = recurrent(nn.LSTM, width, width, both=True)
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(4 * width, width), nn.Tanh(), nn.Linear(width, 1))
            if shape.esim
            else nn.Linear(2 * width, 2 * width)
            for _ in range(2)
        )

    @classmethod
    def of(cls, texts: Sequence[str], tokens: tuple[int, int], size: int, shape: Shape) -> Recurrent:
        return cls(TextTokenizer(fresh_tokenizer(texts, size)), Layout([START], [END], [PART], [PART], *tokens), shape)

    def states(self, rows: Sequence[Row]) -> Tensor:
        return self._side([row.ids[: row.split] for row in rows])[0]

    def forward(self, rows: Sequence[Row], head: int = 0) -> Tensor:
        first, has_first = self._side([row.ids[: row.split] for row in rows])
        second, has_second = self._side([row.ids[row.split :] for row in rows])
        if not self.shape.esim:
            context, reply = (self.dropout(pooled(*side)) for side in ((first, has_first), (second, has_second)))
            return (self.heads[head](context) * reply).sum(-1).float()  # type: ignore[no-any-return]
        alike, sides = first @ second.mT, []
        for own, mask, aligned in (
            (first, has_first, shares(alike, has_second[:, None]) @ second.float()),
            (second, has_second, shares(alike.mT, has_first[:, None]) @ first.float()),
        ):
            compared = self.projection(torch.cat([own, aligned, own - aligned, own * aligned], -1))
            sides.append(pooled(run(self.composer, compared.float(), mask)[0], mask))
        return self.heads[head](self.dropout(torch.cat(sides, -1)))[:, 0].float()  # type: ignore[no-any-return]

    def save(self, folder: Path) -> None:
        save_network(self, self.kind, self.shape, folder)
        self.tokenizer.save(folder)
        self.layout.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Recurrent:
        return with_weights(cls(TextTokenizer.load(folder), Layout.load(folder), read_shape(Shape, folder)), folder)

    def _side(self, rows: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
        ids, mask = padded(rows, self.device)
        return run(self.encoder, self.dropout(self.embeddings(ids)), mask)[0], mask

"""A Bi-GRU encoder and an attentive GRU decoder. With several languages, each has its own pair (Yan et al. 2021)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lalia.dialogue import Dialogue
from lalia.models.padding import padded
from lalia.models.routes import TASKS, Route
from lalia.models.template import Ids, Template
from lalia.models.tokenizer import TextTokenizer
from lalia.networks.own import OwnWriter, State
from lalia.networks.parts import Words, recurrent, run, shares, with_copies
from lalia.networks.shapes import Share, Size

_FOREIGN = -20.0
"""Added to the logit of a piece that the language being written never uses."""
_ROUTE_TOKENS = 3


@dataclass(frozen=True)
class Shape:
    vocabulary: Size = 16_000
    embedding: Size = 300
    hidden: Size = 512
    dropout: Share = 0.1
    history_tokens: Size = 256
    copies: bool = False
    languages: tuple[str, ...] = ("und",)


class Decoder(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.recurrent, self.query = (
            recurrent(nn.GRU, shape.embedding, shape.hidden),
            nn.Linear(shape.hidden, shape.hidden),
        )
        self.head = nn.Sequential(nn.Linear(2 * shape.hidden, shape.embedding), nn.Tanh(), nn.Dropout(shape.dropout))

    def forward(self, inputs: Tensor, last: Tensor, encoded: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What the output matrix is applied to, the attention, and the last state."""
        states, last = self.recurrent(inputs, last[None].float().contiguous())
        weights = shares(self.query(states) @ encoded.mT * encoded.shape[-1] ** -0.5, mask[:, None])
        return self.head(torch.cat([states, weights @ encoded], -1)), weights, last[0]


class Attentive(OwnWriter):
    """A source opens with three numbers that are no tokens: its task, its language and the language to write."""

    kind, shape_class = "attentive", Shape
    foreign: Tensor

    def __init__(self, tokenizer: TextTokenizer, template: Template, shape: Shape) -> None:
        super().__init__(tokenizer, template, shape)
        self.embeddings, self.tasks = Words(len(tokenizer), shape.embedding), Words(len(TASKS), shape.embedding)
        self.encoders = nn.ModuleList(
            recurrent(nn.GRU, shape.embedding, shape.hidden, both=True) for _ in shape.languages
        )
        self.decoders = nn.ModuleList(Decoder(shape) for _ in shape.languages)
        self.bias = nn.Parameter(torch.zeros(len(shape.languages), len(tokenizer)))
        self.gate, self.dropout = nn.Linear(shape.embedding, 1), nn.Dropout(shape.dropout)
        self.register_buffer("foreign", torch.zeros(len(shape.languages), len(tokenizer), dtype=torch.bool))

    def restrict(self, language: str, texts: Sequence[str]) -> None:
        """Keep a language's decoder to the pieces of its texts, or a round trip would learn only to copy."""
        row = self.foreign[self.shape.languages.index(language)].fill_(True)
        row[[self.template.end, *{token for ids in self.tokenizer.encode(texts) for token in ids}]] = False

    def prompt(self, dialogue: Dialogue) -> Ids:
        languages = self.shape.languages
        route = Route.of(dialogue, languages)
        numbers = TASKS.index(route.task), languages.index(route.source), languages.index(route.target)
        return [*numbers, *self._history(dialogue)]

    def encode(self, sources: Sequence[Ids]) -> State:
        ids, mask = padded(sources, self.device)
        (task, source, target), ids, mask = ids[:, :_ROUTE_TOKENS].T, ids[:, _ROUTE_TOKENS:], mask[:, _ROUTE_TOKENS:]

        def read(encoder: nn.RNNBase, inputs: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
            states, last = run(encoder, inputs, mask)
            return states, last.transpose(0, 1).flatten(1)

        inputs = self.dropout(self.embeddings(ids)) + self.tasks(task)[:, None]
        encoded, last = _by_language(self.encoders, source, read, inputs, mask)
        return State(ids=ids, mask=mask, encoded=encoded, last=last, task=task, target=target)

    def decode(self, state: State, ids: Tensor, wanted: Tensor) -> Tensor:
        inputs = self.dropout(self.embeddings(ids)) + self.tasks(state["task"])[:, None]
        given = inputs, state["last"], state["encoded"], state["mask"]
        output, weights, state["last"] = _by_language(self.decoders, state["target"], Decoder.__call__, *given)
        output, rows = output[wanted], wanted.nonzero()[:, 0]
        # Each row's bias is picked inside the product, which saves several passes over the logits.
        language = nn.functional.one_hot(state["target"][rows], len(self.bias)).to(output.dtype)
        matrix = torch.cat([self.embeddings.weight, (self.bias + _FOREIGN * self.foreign).T], 1)
        logits = torch.cat([output, language], 1) @ matrix.T
        if not self.shape.copies:
            return logits
        return (with_copies(logits, self.gate(output).sigmoid(), weights[wanted], state["ids"][rows]) + 1e-20).log()


def _by_language(
    modules: nn.ModuleList, languages: Tensor, work: Callable[..., Sequence[Tensor]], *inputs: Tensor
) -> Sequence[Tensor]:
    """Each row goes through its own language's module."""
    if len(present := languages.unique().tolist()) == 1:
        return work(modules[present[0]], *inputs)
    parts = [work(modules[own], *(rows[languages == own] for rows in inputs)) for own in present]
    order = languages.argsort(stable=True).argsort()
    return [torch.cat(outputs)[order] for outputs in zip(*parts, strict=True)]

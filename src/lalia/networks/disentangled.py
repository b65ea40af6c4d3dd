"""The disentangled decoder (Zhao et al. 2020): three experts read one state, and a manager chooses among them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import gumbel_softmax, one_hot

from lalia.dialogue import Dialogue
from lalia.models.padding import padded
from lalia.models.template import Ids, Template, Window
from lalia.models.tokenizer import TextTokenizer
from lalia.models.writer import Prefix
from lalia.networks.own import OwnWriter, State, cut_after, sources_of
from lalia.networks.parts import Additive, Words, mean_of, nested, recurrent, run, shares, with_copies
from lalia.networks.shapes import Share, Size
from lalia.text.knowledge import likest_entries
from lalia.vocabulary.fresh import PART

EXPERTS = ("language", "context", "knowledge")
_COOLING, _LEAST_TEMPERATURE = 4e-5, 0.6
_TINY = 1e-20


@dataclass(frozen=True)
class Shape:
    vocabulary: Size = 60_000
    embedding: Size = 300
    hidden: Size = 1024
    layers: Size = 3
    attention: Size = 512
    dropout: Share = 0.1
    history_tokens: Size = 128
    sentences: Size = 32
    """Of more knowledge than this, the sentences most like the history are read."""
    sentence_tokens: Size = 48


def _head(inputs: int, shape: Shape) -> nn.Module:
    layers = nn.Linear(inputs, shape.hidden), nn.Tanh(), nn.Dropout(shape.dropout)
    return nn.Sequential(*layers, nn.Linear(shape.hidden, shape.embedding))


class Copying(nn.Module):
    """What the context's expert and the knowledge's each have."""

    def __init__(self, shape: Shape, source: int) -> None:
        super().__init__()
        self.attention = Additive(shape.hidden, source, shape.attention)
        self.head, self.gate = (
            _head(shape.hidden + source, shape),
            nn.Linear(shape.hidden + source + shape.embedding, 1),
        )

    def forward(self, states: Tensor, read: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
        """What the output matrix is applied to, and the share that is not copied."""
        both = torch.cat([states, read], -1)
        return self.head(both), self.gate(torch.cat([both, previous], -1)).float().sigmoid()


class KnowledgeEncoder(nn.Module):
    """The two directions stay apart in every layer, so each can be trained to predict the next word."""

    def __init__(self, size: int, shape: Shape) -> None:
        super().__init__()
        self.embeddings = Words(size, shape.embedding)
        self.directions = nn.ModuleList(recurrent(nn.GRU, shape.embedding, shape.hidden) for _ in range(2))
        self.head = nn.Linear(shape.hidden, shape.embedding)

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        places = torch.arange(ids.shape[1], device=ids.device)
        mirrored = torch.where(mask, mask.sum(1, keepdim=True) - 1 - places, places)
        onward = self.directions[0](self.embeddings(ids))[0]
        back = self.directions[1](self.embeddings(ids.gather(1, mirrored)))[0]
        return onward, back.gather(1, mirrored[..., None].expand_as(back))

    def logits(self, states: Tensor) -> Tensor:
        return (self.head(states) @ self.embeddings.weight.T).float()  # type: ignore[no-any-return]


class Disentangled(OwnWriter):
    """A parameter's first name tells which stage trains it: context, language, knowledge or grounded."""

    kind, shape_class, reads_documents = "disentangled", Shape, True

    def __init__(self, tokenizer: TextTokenizer, template: Template, shape: Shape) -> None:
        super().__init__(tokenizer, template, shape)
        size, hidden = len(tokenizer), shape.hidden
        self.context_embeddings, self.context_words = Words(size, shape.embedding), nn.Linear(shape.embedding, size)
        self.context_encoder = recurrent(nn.GRU, shape.embedding, hidden, shape.layers)
        self.context_decoder = recurrent(nn.GRU, shape.embedding, hidden, shape.layers)
        self.context_expert = Copying(shape, hidden)
        self.language_head = nn.Sequential(_head(hidden, shape), nn.Linear(shape.embedding, size))
        self.knowledge_encoder = KnowledgeEncoder(size, shape)
        self.grounded_expert, self.grounded_manager = Copying(shape, 2 * hidden), nn.Linear(hidden, len(EXPERTS))
        self.grounded_steps = nn.Parameter(torch.zeros(()), requires_grad=False)
        self.dropout = nn.Dropout(shape.dropout)

    @property
    def temperature(self) -> float:
        return max(_LEAST_TEMPERATURE, math.exp(-_COOLING * float(self.grounded_steps)))

    def prompt(self, dialogue: Dialogue) -> Ids:
        chosen = likest_entries(dialogue.documents, dialogue.lang, dialogue.turns, self.shape.sentences)
        knowledge = ((*ids[: self.shape.sentence_tokens], PART) for ids in self.tokenizer.encode(chosen))
        return [token for sentence in knowledge for token in sentence] + self._history(dialogue)

    def encode(self, sources: Sequence[Ids]) -> State:
        parts = [cut_after(source, PART) for source in sources]
        return State(self._context([own[-1] for own in parts]) | self._knowledge([own[:-1] for own in parts]))

    def decode(self, state: State, ids: Tensor, wanted: Tensor, routed: bool = False) -> Tensor:
        return self.mixture(state, ids, wanted, routed)[0]

    def mixture(self, state: State, ids: Tensor, wanted: Tensor, routed: bool = False) -> tuple[Tensor, Tensor]:
        """The log probabilities, and the manager's logits. `routed`, the manager gives all to its first choice."""
        experts, before = self.experts(state, ids, wanted, EXPERTS)
        choice = self.grounded_manager(before).float()
        if self.training:
            mix = gumbel_softmax(choice, self.temperature)
        else:
            mix = one_hot(choice.argmax(-1), len(EXPERTS)) if routed else choice.softmax(-1)
        return (sum(mix[:, i, None] * own for i, own in enumerate(experts)) + _TINY).log(), choice  # type: ignore[union-attr]

    def alone(self, windows: Sequence[Window], expert: str) -> Tensor:
        """The log probabilities of the context's expert, or of the language model from a state of zeros."""
        ids, _, labelled = self._rows(windows)
        if expert == "context":
            state = State(self._context(sources_of(windows)))
        else:
            state = State(last=torch.zeros(len(ids), self.shape.layers, self.shape.hidden, device=self.device))
        return (self.experts(state, ids, labelled, [expert])[0][0] + _TINY).log()

    def forced(self, windows: Sequence[Window], routed: bool = False) -> tuple[Tensor, Tensor]:
        """`mixture` at each labelled token."""
        ids, _, labelled = self._rows(windows)
        return self.mixture(self.encode(sources_of(windows)), ids, labelled, routed)

    @torch.no_grad()
    def authors(self, dialogue: Dialogue, reply: str) -> list[tuple[str, str]]:
        """The reply in pieces, each with the expert that the manager chose for it."""
        found = self.tokenizer.backend.encode(reply, add_special_tokens=False)
        chosen = self.forced([self.pair(self.prompt(dialogue), found.ids)])[1].argmax(-1).tolist()
        starts = {start: EXPERTS[own] for (start, _), own in reversed([*zip(found.offsets, chosen, strict=False)])}
        edges = [*sorted(starts), len(reply)]
        return [(reply[start:end], starts[start]) for start, end in zip(edges, edges[1:], strict=False)]  # noqa: RUF007

    def experts(self, state: State, ids: Tensor, wanted: Tensor, names: Sequence[str]) -> tuple[list[Tensor], Tensor]:
        """Each named expert's probabilities at the wanted tokens, and the state before each."""
        previous, first = self.dropout(self.context_embeddings(ids)), state["last"]
        states, last = self.context_decoder(previous, first.transpose(0, 1).contiguous().float())
        state["last"], rows = last.transpose(0, 1), wanted.nonzero()[:, 0]
        before = torch.cat([first[:, -1:], states[:, :-1]], 1)[wanted]
        states, found = self.dropout(states), []
        for name in names:
            if name == "language":
                found.append(self.language_head(states[wanted]).float().softmax(-1))
                continue
            expert = self.context_expert if name == "context" else self.grounded_expert
            weights, read = self._attend(state, states) if name == "context" else self._consult(state, states)
            output, keep = expert(states[wanted], read[wanted], previous[wanted])
            keep = torch.where(state[f"{name} mask"].flatten(1).any(1)[rows, None], keep, 1.0)
            sources = state[f"{name} ids"].flatten(1)[rows]
            found.append(with_copies(self.context_words(output), keep, weights[wanted], sources))
        return found, before

    def _go_on(self, prefix: Prefix, ids: Tensor, wanted: Tensor) -> tuple[Tensor, Prefix]:
        return self.decode(prefix.cache, ids, wanted, routed=True), prefix

    def _context(self, rows: Sequence[Ids]) -> dict[str, Tensor]:
        ids, mask = padded(rows, self.device)
        states, last = run(self.context_encoder, self.dropout(self.context_embeddings(ids)), mask)
        keys = self.context_expert.attention.keys(states)
        return {"context ids": ids, "context mask": mask, "context": states, "keys": keys, "last": last.transpose(0, 1)}

    def _knowledge(self, rows: Sequence[Sequence[Ids]]) -> dict[str, Tensor]:
        ids, mask = nested([[sentence[:-1] for sentence in row] for row in rows], self.device)
        distinct, places = ids.flatten(0, 1).unique(dim=0, return_inverse=True)
        states = torch.cat(self.knowledge_encoder(distinct, distinct > 0), -1)
        means, keys, places = (
            mean_of(states, distinct > 0),
            self.grounded_expert.attention.keys,
            places.view(len(ids), -1),
        )
        found = {"sentences": means[places], "sentence keys": keys(means)[places], "word keys": keys(states)[places]}
        return {"knowledge ids": ids, "knowledge mask": mask, **found}

    def _attend(self, state: State, states: Tensor) -> tuple[Tensor, Tensor]:
        weights = shares(self.context_expert.attention(states, state["keys"]), state["context mask"][:, None])
        return weights, weights @ state["context"].float()

    def _consult(self, state: State, states: Tensor) -> tuple[Tensor, Tensor]:
        """A word's weight is its sentence's, times its own within that sentence."""
        score, mask = self.grounded_expert.attention, state["knowledge mask"][:, None]
        sentences = shares(score(states, state["sentence keys"]), mask.any(-1))
        words = shares(score(states, state["word keys"].flatten(1, 2)).unflatten(2, mask.shape[2:]), mask)
        return (sentences[..., None] * words).flatten(2), sentences @ state["sentences"].float()

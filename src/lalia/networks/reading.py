"""MRG (Chen et al. 2021): one cross-hierarchical encoder, which an answer selector and a reply generator both read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np
import regex
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from lalia.arrays import Flags
from lalia.dialogue import Dialogue
from lalia.models.padding import padded
from lalia.models.template import Ids, Template
from lalia.models.tokenizer import TextTokenizer
from lalia.networks.own import OwnWriter, State, cut_after
from lalia.networks.parts import HIDDEN, Words, mean_of, nested, recurrent, shares
from lalia.networks.shapes import Share, Size
from lalia.text.normalise import is_unspaced
from lalia.vocabulary.fresh import END, PART

_PLACES = 64
"""Later words, and earlier turns, share the last position."""
_FIXED_TURNS, _FIXED_WORDS = 5, 32
_LONGEST_ANSWER = 24
_WORD_END, _WORD_GOES_ON = regex.compile(r"(?:\w|<0x..>)$"), regex.compile(r"\w|<0x")


@dataclass(frozen=True)
class Shape:
    network: Literal["reading", "seq2seq", "transformer"] = "reading"
    vocabulary: Size = 8_000
    hidden: Size = 256
    layers: Size = 2
    heads: Size = 4
    slots: Size = 4
    dropout: Share = 0.1
    history_tokens: Size = 256
    cross_attention: bool = True
    updater: bool = True
    self_attention: bool = True
    selector: Literal["tokens", "turns"] = "tokens"
    """`turns` is the paper's: a logit for each place in the last five turns, from their summaries alone."""
    overlap: bool = True
    """Tell each token whether it also stands in the question, in the last turn, or in another."""


class Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads, width = shape.heads, shape.hidden
        self.query, self.key_value, self.out = (
            nn.Linear(width, width),
            nn.Linear(width, 2 * width),
            nn.Linear(width, width),
        )

    def forward(self, queries: Tensor, others: Tensor, mask: Tensor) -> Tensor:
        parts = self.query(queries), *self.key_value(others).chunk(2, -1)
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        mixed = scaled_dot_product_attention(query, key, value, (~mask[:, None, None] * HIDDEN).to(query.dtype))
        return self.out(mixed.transpose(1, 2).flatten(2))  # type: ignore[no-any-return]


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.hidden
        self.attention, self.norm, self.dropout = Attention(shape), nn.LayerNorm(width), nn.Dropout(shape.dropout)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, states: Tensor, others: Tensor, mask: Tensor) -> Tensor:
        states = states + self.dropout(self.attention(self.norm(states), self.norm(others), mask))
        return states + self.dropout(self.feed(states))  # type: ignore[no-any-return]


class Memory(nn.Module):
    """Each turn attends to the slots and to itself, and then updates them."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.hidden
        self.offsets = nn.Parameter(torch.randn(shape.slots, width))
        self.first = nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width), nn.Dropout(shape.dropout))
        self.block, self.summary = Block(shape), Attention(shape)
        self.content, self.gate = nn.Linear(2 * width, width), nn.Linear(2 * width, width)

    def forward(self, turns: Tensor, mask: Tensor) -> Tensor:
        slots, read = self.first(mean_of(turns[:, 0], mask[:, 0])[:, None] + self.offsets), []
        for states, real in zip(turns.unbind(1), mask.unbind(1), strict=True):
            read.append(self.block(states, torch.cat([slots, states], 1), pad(real, (slots.shape[1], 0), value=True)))
            slots = torch.where(real[:, :1, None], self.updated(slots, read[-1], real), slots)
        return torch.stack(read, 1)

    def updated(self, slots: Tensor, states: Tensor, mask: Tensor) -> Tensor:
        both = torch.cat([slots, self.summary(slots, states, mask)], -1)
        kept: Tensor = self.gate(both).sigmoid()
        return (1 - kept) * self.content(both).tanh() + kept * slots  # type: ignore[no-any-return]


class Reading(OwnWriter):
    kind, shape_class = "reading", Shape

    def __init__(self, tokenizer: TextTokenizer, template: Template, shape: Shape) -> None:
        super().__init__(tokenizer, template, shape)
        width, crossing = shape.hidden, shape.layers * shape.cross_attention
        self.embeddings, self.places = Words(len(tokenizer), width, 4), Words(_PLACES, width, 4)
        self.turn_places, self.overlaps = Words(_PLACES, width, 4), Words(8, width, 4)
        self.neighbours = nn.Conv1d(width, width, 5, padding=2)
        self.question, self.norm, self.dropout = Block(shape), nn.LayerNorm(width), nn.Dropout(shape.dropout)
        self.crossings = nn.ModuleList(Block(shape) for _ in range(crossing))
        self.memories = nn.ModuleList(Memory(shape) for _ in range(crossing * shape.updater))
        self.levels = nn.ModuleList(Block(shape) for _ in range(2 * shape.self_attention))
        fixed = shape.selector == "turns"
        first = nn.Linear((_FIXED_TURNS + 1 if fixed else 3) * width, width)
        self.selector = nn.Sequential(first, nn.Tanh(), nn.Linear(width, _FIXED_TURNS * _FIXED_WORDS if fixed else 1))
        self.opening, self.decoder = nn.Linear(2 * width, 2 * width), recurrent(nn.LSTM, width, width)
        self.queries = nn.Linear(width, 2 * width)
        self.head = nn.Sequential(nn.Linear(3 * width, width), nn.Tanh(), nn.Dropout(shape.dropout))
        self.bias = nn.Parameter(torch.zeros(len(tokenizer)))

    def prompt(self, dialogue: Dialogue) -> Ids:
        return [*self.tokenizer.encode([dialogue.question or ""])[0][:_PLACES], PART, *self._history(dialogue)]

    def crossed(self, sources: Sequence[Ids]) -> tuple[Tensor, Tensor, Tensor]:
        """Each turn's states after the cross attention and the memory, their mask, and the question's summary."""
        questions, histories = zip(*(cut_after(source, PART) for source in sources), strict=True)
        asked, has_word = padded(questions, self.device)
        ids, mask = nested([cut_after(history, END)[:-1] for history in histories], self.device)
        question = self._embedded(self.embeddings(asked), has_word)
        question = self.question(question, question, has_word)
        age = (mask[..., 0].sum(1, keepdim=True) - 1 - torch.arange(ids.shape[1], device=self.device)).clamp(min=0)
        states = self.embeddings(ids) + self.turn_places(age.clamp(max=_PLACES - 1))[:, :, None]
        if self.shape.overlap:
            states = states + self.overlaps(_overlaps(ids, asked, age))
        states = self._embedded(states.flatten(0, 1), mask.flatten(0, 1)).view_as(states)
        for layer, crossing in enumerate(self.crossings):
            states = crossing(states.flatten(1, 2), question, has_word).view_as(states)
            states = self.memories[layer](states, mask) if self.memories else states
        return states, mask, self.norm(mean_of(question, has_word))

    def encode(self, sources: Sequence[Ids]) -> State:
        words, mask, question = self.crossed(sources)
        if self.levels:
            words = self.levels[0](flat := words.flatten(0, 1), flat, mask.flatten(0, 1)).view_as(words)
        turns = mean_of(words, mask)
        if self.levels:
            turns = self.levels[1](turns, turns, mask[..., 0])
        words, turns = self.norm(words), self.norm(turns)
        last = turns[torch.arange(len(turns)), mask[..., 0].sum(1) - 1]
        hidden, cell = self.opening(torch.cat([last, mean_of(turns, mask[..., 0])], -1)).tanh().chunk(2, -1)
        return State(words=words, turns=turns, mask=mask, question=question, hidden=hidden, cell=cell)

    def decode(self, state: State, ids: Tensor, wanted: Tensor) -> Tensor:
        before = tuple(state[name][None].float().contiguous() for name in ("hidden", "cell"))
        states, (hidden, cell) = self.decoder(self.dropout(self.embeddings(ids)), before)
        state.update(hidden=hidden[0], cell=cell[0])
        for_turns, for_words = (self.queries(states) * self.shape.hidden**-0.5).chunk(2, -1)
        words, mask = state["words"].flatten(1, 2), state["mask"][:, None]
        turns = shares(for_turns @ state["turns"].mT, mask[..., 0])
        weights = turns[..., None] * shares((for_words @ words.mT).unflatten(2, mask.shape[2:]), mask)
        read = torch.cat([states, turns @ state["turns"], weights.flatten(2) @ words], -1)
        return self.head(read[wanted]) @ self.embeddings.weight.T + self.bias  # type: ignore[no-any-return]

    def selection(self, sources: Sequence[Ids]) -> Tensor:
        """For each token of each history in turn, the logit of its being in the answer."""
        state = self.encode(sources)
        words, turns, mask, question = (state[name] for name in ("words", "turns", "mask", "question"))
        if self.shape.selector == "tokens":
            parts = words, turns[:, :, None].expand_as(words), question[:, None, None].expand_as(words)
            return self.selector(torch.cat(parts, -1)[mask])[:, 0].float()  # type: ignore[no-any-return]
        counts, rows = mask[..., 0].sum(1, keepdim=True), torch.arange(len(mask), device=self.device)[:, None]
        recent = counts - 1 - torch.arange(_FIXED_TURNS, device=self.device)
        summaries = turns[rows, recent.clamp(min=0)] * (recent >= 0)[..., None]
        logits = self.selector(torch.cat([summaries.flatten(1), question], -1)).float()
        row, turn, word = mask.nonzero().T
        age = counts[row, 0] - 1 - turn
        found = logits[row, (age * _FIXED_WORDS + word).clamp(max=logits.shape[1] - 1)]
        return torch.where((age < _FIXED_TURNS) & (word < _FIXED_WORDS), found, -12.0)

    @torch.no_grad()
    def unsaid(self, dialogues: Sequence[Dialogue]) -> list[str]:
        """For each one's question, the run of whole words in one turn with the best expected F1."""
        sources = [self.prompt(dialogue) for dialogue in dialogues]
        histories = [cut_after(source, PART)[1] for source in sources]
        chances = np.split(self.selection(sources).sigmoid().cpu().numpy(), [*accumulate(map(len, histories))][:-1])
        runs = (_best_run(ids, own, self._edges(ids)) for ids, own in zip(histories, chances, strict=True))
        return [self.tokenizer.decode(run).strip() for run in runs]

    def _edges(self, ids: Ids) -> Flags:
        """Before each token and after the last, whether that is not inside a word."""
        if is_unspaced(self.tokenizer.decode(ids)):
            return np.ones(len(ids) + 1, bool)
        pieces = [self.tokenizer.backend.id_to_token(token) or "" for token in ids]
        return np.array(
            [True, *(not (_WORD_END.search(a) and _WORD_GOES_ON.match(b)) for a, b in pairwise(pieces)), True]
        )

    def _embedded(self, vectors: Tensor, mask: Tensor) -> Tensor:
        places = torch.arange(mask.shape[1], device=self.device).clamp(max=_PLACES - 1)
        vectors = self.dropout(vectors) * mask[..., None]
        return vectors + self.neighbours(vectors.mT).mT.relu() + self.places(places)  # type: ignore[no-any-return]


def _overlaps(ids: Tensor, asked: Tensor, age: Tensor) -> Tensor:
    flat, ages = ids.flatten(1), age.repeat_interleave(ids.shape[2], 1)
    elsewhere = (flat[:, :, None] == flat[:, None]) & (ages[:, :, None] != ages[:, None])
    in_question, in_last = (flat[:, :, None] == asked[:, None]).any(-1), (elsewhere & (ages == 0)[:, None]).any(-1)
    return ((in_question + 2 * in_last.long() + 4 * elsewhere.any(-1)) * (flat != END)).view_as(ids)


def _best_run(ids: Ids, chances: np.ndarray, edges: Flags) -> Ids:
    ends = np.array(ids) == END
    sums, turns = np.cumsum([0, *chances * ~ends]), np.cumsum([0, *ends])
    starts = np.arange(len(ids))[:, None]
    stops = np.minimum(starts + np.arange(1, _LONGEST_ANSWER + 1), len(ids))
    expected = (sums[stops] - sums[starts]) / (stops - starts + sums[-1]) * (turns[stops] == turns[starts])
    expected *= edges[starts] & edges[stops]
    start, length = np.unravel_index(expected.argmax(), expected.shape)
    return ids[start : stops[start, length]]

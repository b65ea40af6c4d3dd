"""What the systems' own encoder-decoders have in common. Each says only how it encodes and how it decodes."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from lalia.dialogue import Dialogue
from lalia.models.prompting import Prompter
from lalia.models.template import Ids, Marks, Pair, Template, Window
from lalia.models.tokenizer import TextTokenizer
from lalia.models.writer import Prefix, Writer
from lalia.networks.shapes import read_shape, save_network, with_weights
from lalia.vocabulary.fresh import END, START


class State(dict[str, Tensor]):
    """What has been read and written so far. Each tensor has a row for each reply."""

    def reorder_cache(self, rows: Tensor) -> None:
        self.update({name: value[rows] for name, value in self.items()})


class OwnWriter(Writer):
    kind: ClassVar[str]
    shape_class: ClassVar[type]
    has_encoder = True

    def __init__(self, tokenizer: TextTokenizer, template: Template, shape: Any) -> None:
        super().__init__(tokenizer, template)
        self.shape = shape

    @abstractmethod
    def prompt(self, dialogue: Dialogue) -> Ids: ...

    @abstractmethod
    def encode(self, sources: Sequence[Ids]) -> State: ...

    @abstractmethod
    def decode(self, state: State, ids: Tensor, wanted: Tensor) -> Tensor:
        """Read `ids`, which moves the state on, and give the logits at the `wanted` ones."""

    def windows(self, dialogue: Dialogue, indexes: Sequence[int]) -> list[Window]:
        bodies = self.tokenizer.encode([dialogue.messages[index].content for index in indexes])
        return [self.pair(self.prompt(dialogue.before(i)), body) for i, body in zip(indexes, bodies, strict=True)]

    def pair(self, source: Ids, reply: Ids) -> Pair:
        return Pair([self.template.start[0], *reply, self.template.end], [False] + [True] * (len(reply) + 1), source)

    def predict(self, windows: Sequence[Window]) -> Tensor:
        ids, _, labelled = self._rows(windows)
        return self.decode(self.encode(sources_of(windows)), ids, labelled).float()

    def read(self, prompts: Sequence[Ids]) -> tuple[Tensor, Prefix]:
        start = torch.full((len(prompts), 1), self.template.start[0], device=self.device)
        return self.step(Prefix(self.encode(prompts), torch.ones_like(start, dtype=torch.bool)), start[:, 0])

    def save(self, folder: Path) -> None:
        save_network(self, self.kind, self.shape, folder)
        super().save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = Prompter.read_from(folder)
        return with_weights(cls(saved.tokenizer, saved.template, read_shape(cls.shape_class, folder)), folder)

    def _go_on(self, prefix: Prefix, ids: Tensor, wanted: Tensor) -> tuple[Tensor, Prefix]:
        return self.decode(prefix.cache, ids, wanted).float(), prefix

    def _history(self, dialogue: Dialogue, turns: int | None = None) -> Ids:
        """The end of it, with an end mark after each turn."""
        room, end = self.template.max_tokens, self.template.end
        bodies = self.tokenizer.encode(dialogue.turns[-(turns or room) :])
        return [token for body in bodies for token in (*body, end)][-room:] or [end]


def plain_template(history_tokens: int, reply_tokens: int) -> Template:
    """For a fresh vocabulary."""
    turn = Marks([], [END])
    return Template([START], turn, turn, turn, max_tokens=history_tokens, reply_tokens=reply_tokens)


def sources_of(windows: Sequence[Window]) -> list[Ids]:
    return [window.source for window in windows if isinstance(window, Pair)]


def cut_after(ids: Ids, mark: int) -> list[Ids]:
    """The runs that each end in `mark`, then whatever is left."""
    ends = [0, *(i for i, token in enumerate(ids, 1) if token == mark), len(ids)]
    return [ids[start:end] for start, end in pairwise(ends)]

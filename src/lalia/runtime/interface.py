"""What decoding and scoring need of a generator's network. Each method takes a batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lalia.arrays import Floats
from lalia.models.prompting import Prompter
from lalia.models.template import Ids, Window


class Next(NamedTuple):
    chances: Floats
    """For each of a prompt's unfinished replies, the log probabilities of its next token."""
    state: Any


class Move(NamedTuple):
    """Reply i is now the earlier reply `rows[i]` and then `tokens[i]`. The state is used up."""

    state: Any
    rows: Sequence[int]
    tokens: Ids
    guess: Callable[[], Ids] | None = None
    """What is likely to follow a lone reply. A runtime may read it in the same pass, to have the next steps ready."""


class Runtime(ABC):
    name: str
    model: Prompter
    dialogues_at_once: int = 16

    @abstractmethod
    def read(self, prompts: Sequence[Ids]) -> list[Next]:
        """Begin one reply to each prompt."""

    @abstractmethod
    def step(self, moves: Sequence[Move]) -> list[Next]:
        """States that were made in one call must be moved in one call, or dropped."""

    @abstractmethod
    def score(self, pairs: Sequence[tuple[Ids, Ids]]) -> list[float]:
        """The log likelihood of each reply after its prompt. A prompt is read once, however many replies it has."""

    @abstractmethod
    def losses(self, windows: Sequence[Window]) -> list[float]:
        """The negative log likelihood of each window's labelled tokens."""

    @abstractmethod
    def predictions(self, window: Window) -> Floats:
        """For each labelled token, the log probabilities of all that could stand there."""

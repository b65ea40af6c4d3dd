"""The examples that rankers learn from, and the drawing of wrong ones from other dialogues."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lalia.data.cases import wrong_replies
from lalia.dialogue import Dialogue, exchanges
from lalia.errors import LaliaError
from lalia.models.template import Ids
from lalia.models.tokenizer import TextTokenizer

_TURNS = 20
_TRIES = 50


@dataclass(frozen=True)
class Talk:
    context: list[Ids]
    reply: Ids
    group: int
    """Its dialogue."""
    wrong: Sequence[Ids] = ()
    """Replies that the data gives as wrong."""

    @property
    def session(self) -> list[Ids]:
        """At least two turns: a lone one goes on with its reply."""
        return self.context if len(self.context) > 1 else [*self.context, self.reply]


def talks(
    tokenizer: TextTokenizer, dialogues: Sequence[Dialogue], wrong: Mapping[tuple[str, ...], Sequence[str]]
) -> list[Talk]:
    """`wrong` is keyed by a turn and its true reply."""
    texts = list({turn: None for dialogue in dialogues for turn in dialogue.turns})
    ids, found = dict(zip(texts, tokenizer.encode(texts), strict=True)), []
    for exchange in exchanges(dialogues):
        recent = exchange.dialogue.messages[max(exchange.index - _TURNS, 0) : exchange.index + 1]
        *context, reply = turns = [message.content for message in recent if message.role != "system"]
        given = tokenizer.encode(wrong.get(tuple(turns[-2:]), ()))
        found.append(Talk([ids[turn] for turn in context], ids[reply], exchange.group, given))
    return found


def ranked_talks(tokenizer: TextTokenizer, dialogues: Sequence[Dialogue]) -> list[Talk]:
    """Of dialogues that still have their candidates."""
    return talks(tokenizer, [own.answered() for own in dialogues], wrong_replies(dialogues))


class OnTalks:
    def __init__(self, pool: Sequence[Talk]) -> None:
        if len({talk.group for talk in pool}) < 2:
            raise LaliaError("A ranker learns from replies of other dialogues, and there are none. Add more dialogues.")
        self._pool = pool

    def length(self, example: Talk) -> int:
        return sum(map(len, example.context)) + len(example.reply) + len(example.context) + 3

    def other(self, talk: Talk, rng: random.Random) -> Talk:
        """From another dialogue and, unless there is hardly any such, with another reply."""
        drawn = (rng.choice(self._pool) for _ in range(_TRIES))
        fitting = (own for own in drawn if own.group != talk.group and own.reply != talk.reply)
        return next(fitting, None) or next(own for own in self._pool if own.group != talk.group)

"""From turns that name their speakers to messages with roles."""

from collections.abc import Iterable, Sequence
from typing import Any

from lalia.data.formats import headings as known
from lalia.data.formats.headings import plain

Turn = dict[str, Any]
"""A message of dialogue JSONL, with a `name` and so far no `role`."""


class Cast:
    """The speakers of one file. Those called user, bot, question or the like get a role in place of the name."""

    def __init__(self, names: Iterable[str]) -> None:
        called = {name: plain(name) for name in names}
        words = set(called.values())
        self.askers = {name for name, word in called.items() if word in known.QUESTION}
        # Without a "Q", an "A" is the first of two people. Without an assistant, "system" is the one who answers.
        answering = [*known.ASSISTANT, *(known.ANSWER if self.askers else [])]
        if words.isdisjoint(answering):
            answering, self.askers = ["system"], set()
        self._roles = {name: "user" for name, word in called.items() if word in known.USER or name in self.askers}
        self._roles |= {name: "system" for name, word in called.items() if word == "system"}
        self._roles |= {name: "assistant" for name, word in called.items() if word in answering}

    def with_roles(self, turns: Sequence[Turn]) -> Sequence[Turn]:
        for turn in turns if self._roles else ():
            if turn.get("name") in self._roles:
                turn["role"] = self._roles[turn.pop("name")]
        return turns

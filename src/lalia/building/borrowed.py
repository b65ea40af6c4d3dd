"""What a bot learns from besides its own dialogues: `--source` and `--text`. Nothing here imports torch."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from lalia.console import note
from lalia.data import Data, plain, read
from lalia.data.copies import Copies
from lalia.data.mending import mend
from lalia.data.splitting import hold_out
from lalia.dialogue import Dialogue
from lalia.errors import LaliaError
from lalia.text.language import Language
from lalia.text.script import scripts_of

SOURCE_SHARE = 0.25
"""Of what is borrowed, when there is enough of both kinds."""


@dataclass(frozen=True)
class Borrowed:
    source: list[Dialogue] = field(default_factory=list)
    """In random order."""
    source_valid: list[Dialogue] = field(default_factory=list)
    text: list[Dialogue] = field(default_factory=list)
    """Passages, those most like the bot's own dialogues first."""

    @classmethod
    def read(
        cls,
        source: Data | None,
        text: plain.Text | None,
        language: Language,
        train: Sequence[Dialogue],
        valid: Sequence[Dialogue],
        test: Sequence[Dialogue] = (),
    ) -> Borrowed:
        """Whatever copies a validation dialogue is left out, and so is text that quotes a test dialogue."""
        dialogues, held, passages = list[Dialogue](), list[Dialogue](), list[Dialogue]()
        if source:
            dialogues, held = hold_out(_unlike(_with_exchanges(source), valid), 0)
            random.Random(0).shuffle(dialogues)
        if text:
            passages = _in_script(plain.passages(text, language.code), language)
            passages = plain.likest_first(plain.without_turns_of(passages, [*valid, *test]), train)
        return cls(dialogues, held, passages)

    def __bool__(self) -> bool:
        return bool(self.source or self.text)

    def best(self, characters: float) -> list[Dialogue]:
        """About so much of both kinds. Where one runs out, the other fills in."""
        text_has = sum(map(size_of, self.text))
        source = first_characters(self.source, max(SOURCE_SHARE * characters, characters - text_has))
        return source + first_characters(self.text, characters - sum(map(size_of, source)))

    def first_dialogues(self, characters: float) -> list[Dialogue]:
        return first_characters(self.source, characters)

    def source_among(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        """Of what `best` gave, the dialogues and not the passages."""
        return [own for own, chosen in zip(self.source, dialogues, strict=False) if own is chosen]


def size_of(dialogue: Dialogue) -> int:
    return sum(len(message.content) for message in dialogue.messages)


def first_characters(dialogues: Iterable[Dialogue], characters: float) -> list[Dialogue]:
    """Up to the one that reaches so many."""
    taken = []
    for dialogue in dialogues:
        if characters <= 0:
            break
        taken.append(dialogue)
        characters -= size_of(dialogue)
    return taken


def _with_exchanges(source: Data) -> list[Dialogue]:
    dialogues = mend(read(source))
    if kept := [dialogue.answered() for dialogue in dialogues if dialogue.answered().replies]:
        return kept
    raise LaliaError(f"{dialogues[0].place}: the source has no reply, here or later. For plain text, use --text.")


def _unlike(source: list[Dialogue], valid: Sequence[Dialogue]) -> list[Dialogue]:
    labels = Copies([*valid, *source]).near
    leaks = np.isin(labels[len(valid) :], labels[: len(valid)])
    if leaks.all():
        raise LaliaError(f"{source[0].place}: the source holds only the validation dialogues. Give other dialogues.")
    if leaks.any():
        note(f"Left out {leaks.sum():,} source dialogues that are versions of validation dialogues.")
    return [dialogue for dialogue, leak in zip(source, leaks, strict=True) if not leak]


def _in_script(passages: list[Dialogue], language: Language) -> list[Dialogue]:
    turns = [turn for passage in passages[:: len(passages) // 500 + 1] for turn in passage.turns]
    if (found := scripts_of(turns)) and not set(found) & set(language.scripts):
        raise LaliaError(
            f"The text is in {found[0].title()} letters, and the dialogues are not. --text takes text in the bot's own "
            "language; dialogues in another go to --source."
        )
    return passages

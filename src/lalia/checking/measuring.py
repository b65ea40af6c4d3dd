"""The figures of `lalia data check`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations

import numpy as np
from tokenizers import Tokenizer

from lalia.data.copies import Copies, Labels
from lalia.data.reading import Part
from lalia.dialogue import Dialogue
from lalia.models.hub import tokenizer_file
from lalia.models.presets import PRESETS
from lalia.text.garbling import has_lost_characters, mended
from lalia.text.language import detect, foreign_language
from lalia.vocabulary.fit import tokens_a_word

SAMPLED_DIALOGUES = 2_000
LONG_TURN = 2_000
MAX_COMPARED_FILES = 50


@dataclass(frozen=True)
class Size:
    dialogues: int
    turns: int
    replies: int
    without_reply: int


@dataclass(frozen=True)
class Spread:
    median: float
    p95: float
    longest: int

    @classmethod
    def of(cls, values: Sequence[int]) -> Spread:
        median, p95, longest = np.quantile(values or [0], [0.5, 0.95, 1])
        return cls(round(float(median), 1), round(float(p95), 1), int(longest))


@dataclass(frozen=True)
class Found:
    count: int
    first: str | None
    """Where the first one is."""

    @classmethod
    def of(cls, places: Sequence[str]) -> Found:
        return cls(len(places), next(iter(places), None))


@dataclass(frozen=True)
class Repeats:
    """Each count includes those before it."""

    verbatim: int
    exact: int
    """But for case, accents, spacing and punctuation."""
    near: int


@dataclass(frozen=True)
class Leak:
    """How many dialogues of one file are also in a larger one."""

    of: str
    into: str
    dialogues: Repeats
    share: float


@dataclass(frozen=True)
class Figures:
    files: dict[str, Size]
    turns_a_dialogue: Spread
    characters_a_turn: Spread
    long_turns: Found
    languages: dict[str, float]
    """The share of the dialogues in each, on an even sample."""
    garbled: Found
    lost_characters: Found
    duplicates: Repeats
    """The dialogues that repeat an earlier one of their own file."""
    leaks: list[Leak]
    tokens_a_word: dict[str, float | None]
    """None for a preset whose tokenizer could not be downloaded."""


def measure(parts: Sequence[Part]) -> Figures:
    dialogues = [dialogue for _, own in parts for dialogue in own]
    sample = dialogues[:: len(dialogues) // SAMPLED_DIALOGUES + 1]
    given = Counter(name for name, _ in parts)
    names = [name if given[name] == 1 else f"{name} ({i})" for i, (name, _) in enumerate(parts, 1)]
    copies, ends = Copies(dialogues), list(accumulate(len(own) for _, own in parts))
    levels = [np.split(labels, ends[:-1]) for labels in (copies.verbatim, copies.exact, copies.near)]
    del copies
    said = [(message.content, dialogue) for dialogue in dialogues for message in dialogue.messages]
    return Figures(
        files={name: _size(own) for name, (_, own) in zip(names, parts, strict=True)},
        turns_a_dialogue=Spread.of([len(dialogue.messages) for dialogue in dialogues]),
        characters_a_turn=Spread.of([len(text) for text, _ in said]),
        long_turns=Found.of([dialogue.place for text, dialogue in said if len(text) > LONG_TURN]),
        languages=_languages(sample),
        garbled=Found.of([dialogue.place for text, dialogue in said if mended(text) != text]),
        lost_characters=Found.of([dialogue.place for text, dialogue in said if has_lost_characters(text)]),
        duplicates=Repeats(*(sum(len(own) - len(np.unique(own)) for own in level) for level in levels)),
        leaks=_leaks(names, levels),
        tokens_a_word=_tokens_a_word([turn for dialogue in sample for turn in dialogue.turns]),
    )


def _size(dialogues: Sequence[Dialogue]) -> Size:
    turns = sum(len(dialogue.messages) for dialogue in dialogues)
    replies = [len(dialogue.answered().reply_indexes) for dialogue in dialogues]
    return Size(len(dialogues), turns, sum(replies), replies.count(0))


def _languages(sample: Sequence[Dialogue]) -> dict[str, float]:
    """A dialogue counts for the main language unless it is clearly in another."""
    main = detect([turn for dialogue in sample for turn in dialogue.turns])
    counts = Counter(foreign_language(dialogue.turns, main) or main for dialogue in sample)
    return {code: round(count / len(sample), 4) for code, count in counts.most_common()}


def _leaks(names: Sequence[str], levels: Sequence[Sequence[Labels]]) -> list[Leak]:
    by_size = sorted(range(len(names)), key=lambda i: -len(levels[0][i]))[:MAX_COMPARED_FILES]
    leaks = []
    for larger, smaller in combinations(by_size, 2):
        found = Repeats(*(int(np.isin(level[smaller], level[larger]).sum()) for level in levels))
        if found.near:
            leaks.append(Leak(names[smaller], names[larger], found, round(found.near / len(levels[0][smaller]), 4)))
    return sorted(leaks, key=lambda leak: -leak.dialogues.near)


def _tokens_a_word(texts: Sequence[str]) -> dict[str, float | None]:
    files = {name: tokenizer_file(preset.model) for name, preset in PRESETS.items() if preset.automatic}
    return {
        name: round(tokens_a_word(Tokenizer.from_file(path), texts), 2) if path and texts else None
        for name, path in files.items()
    }

"""What a build was asked to do, checked before any long work. Nothing here imports torch."""

from __future__ import annotations

import hashlib
import json
import math
from dataclasses import asdict, dataclass

from lalia.bot.manifest import Fingerprint
from lalia.building.language import in_language, settle_language
from lalia.console import note
from lalia.data import Data, read
from lalia.data.copies import fingerprint
from lalia.data.split import hold_out, without_leaks
from lalia.dialogue import Dialogue, exchanges
from lalia.errors import LaliaError, require_choice
from lalia.text.language import Language, language_code
from lalia.vocabulary.fit import MODES

DEFAULT_MINUTES = 10.0
MAX_VALID_DIALOGUES = 300


@dataclass(frozen=True)
class Settings:
    lang: str | None
    base: str | None
    encoder: str | None
    minutes: float | None
    steps: int | None
    rate: float | None
    vocabulary: str
    seed: int

    def __post_init__(self) -> None:
        require_choice("--vocabulary", self.vocabulary, MODES)
        for name, value in (("minutes", self.minutes), ("steps", self.steps), ("rate", self.rate)):
            if value is not None and not 0 < value < math.inf:
                raise LaliaError(f"--{name} is {value}. It must be a number above 0.")

    @property
    def seconds(self) -> float | None:
        """A fixed number of steps, with no minutes given, is not bounded by the clock."""
        if self.minutes is None:
            return None if self.steps else 60 * DEFAULT_MINUTES
        return 60 * self.minutes


@dataclass(frozen=True)
class Job:
    settings: Settings
    train: list[Dialogue]
    valid: list[Dialogue]
    held_out: bool
    """The validation dialogues were cut from the training data, so the finished bot may use their replies."""
    language: Language

    @classmethod
    def prepare(cls, data: Data, valid: Data | None, settings: Settings) -> Job:
        code = None if settings.lang is None else language_code(settings.lang)
        language, train = settle_language(_with_replies(read(data)), code)
        if valid is None:
            train, validation = hold_out(train, settings.seed)
        else:
            given = _with_replies(read(valid))
            given = in_language(given, code, drop=True) if code else given
            if len(given) > MAX_VALID_DIALOGUES:
                note(f"Validating on an even sample of the {len(given):,} validation dialogues.")
            validation = without_leaks(given[:: math.ceil(len(given) / MAX_VALID_DIALOGUES)], train)
        return cls(settings, train, validation, valid is None, language)

    @property
    def fingerprints(self) -> dict[str, Fingerprint]:
        parts = {"train": self.train, "valid": self.valid}
        return {name: Fingerprint(sha256=fingerprint(part), dialogues=len(part)) for name, part in parts.items()}

    @property
    def identity(self) -> str:
        """Equal for two runs of the same command on the same data."""
        parts = [asdict(self.settings), self.language.code, [part.sha256 for part in self.fingerprints.values()]]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _with_replies(dialogues: list[Dialogue]) -> list[Dialogue]:
    kept = [dialogue for dialogue in dialogues if any(exchanges([dialogue]))]
    if not kept:
        raise LaliaError(
            f"{dialogues[0].place if dialogues else 'The data'}: no reply to learn from, here or later. "
            "A dialogue needs at least two messages: something said, and its answer."
        )
    if len(kept) < len(dialogues):
        note(f"Left out {len(dialogues) - len(kept):,} dialogues that have no reply.")
    return kept

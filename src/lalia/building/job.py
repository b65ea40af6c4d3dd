"""What a build was asked to do, checked before any long work. Nothing here imports torch."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from lalia.bot.manifest import Fingerprint
from lalia.bot.settings import Decoding
from lalia.building.borrowed import Borrowed
from lalia.building.language import documents_language, in_language, settle_language
from lalia.building.streaming import Stream, sampled
from lalia.console import note
from lalia.data import Data, plain, read
from lalia.data.copies import fingerprint
from lalia.data.mending import mend
from lalia.data.splitting import hold_out, without_leaks
from lalia.data.styles import StyleText
from lalia.data.tags import languages_of
from lalia.dialogue import Dialogue, exchanges
from lalia.documents.passages import Passage, passages_of
from lalia.documents.reading import Shelf, answer_tables, read_documents
from lalia.errors import LaliaError, require_choice
from lalia.text.language import Language, language_code
from lalia.vocabulary.fit import MODES

DEFAULT_MINUTES = 10.0
MAX_VALID_DIALOGUES = 300
FEW_DIALOGUES, PART_TURNS = 25, 10
HELD_A_MINUTE = 2_000
"""How many of a mapped file's dialogues a build holds in memory."""
_SOURCE_FOR_EACH_HELD = 4
_NEARLY_ALL, _FEW_ANSWERS = 0.9, 3


@dataclass(frozen=True)
class Settings:
    lang: str | None = None
    base: str | None = None
    encoder: str | None = None
    minutes: float | None = None
    steps: int | None = None
    rate: float | None = None
    vocabulary: str = "auto"
    seed: int = 0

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

    @property
    def held(self) -> int:
        return int(HELD_A_MINUTE * max(self.minutes or 0, DEFAULT_MINUTES))


@dataclass(frozen=True)
class LibraryJob:
    shelf: Shelf
    kept: list[Passage]
    """DATA's own questions and answers."""
    reader: str | None
    no_answer: str | None

    @property
    def identity(self) -> object:
        return [self.shelf.fingerprint, self.reader, self.no_answer]


@dataclass(frozen=True)
class Job:
    settings: Settings
    train: list[Dialogue]
    valid: list[Dialogue]
    held_out: bool
    """The validation dialogues were cut from the training data, so the finished bot may use their replies."""
    language: Language
    borrowed: Borrowed = field(default_factory=Borrowed)
    blanks: bool = True
    recipe: dict[str, Any] | None = None
    """The settings of a published system, in place of `settings`."""
    decoding: Decoding = field(default_factory=Decoding)
    retrieves: bool = True
    styles: tuple[StyleText, ...] = ()
    library: LibraryJob | None = None
    rest: Stream | None = None
    """The other dialogues of a file of which `train` is a sample."""

    @classmethod
    def of_any_size(cls, data: Data, valid: Data | None, settings: Settings, twins: bool = False) -> Job:
        """Of a mapped file it holds only a sample."""
        held, rest = sampled(data, settings.held, settings.seed, twins)
        job = cls.prepare(held, valid, settings)
        language = settings.lang and job.language.code
        return job if rest is None else replace(job, rest=replace(rest, valid=job.valid, language=language))

    @classmethod
    def prepare(cls, data: Data, valid: Data | None, settings: Settings) -> Job:
        code = None if settings.lang is None else language_code(settings.lang)
        language, train = settle_language(with_replies(read(data)), code)
        if valid is None:
            train, validation = hold_out(train, settings.seed)
        else:
            given = with_replies(read(valid))
            given = in_language(given, code, drop=True) if code else given
            if len(given) > MAX_VALID_DIALOGUES:
                note(f"Validating on an even sample of the {len(given):,} validation dialogues.")
            validation = without_leaks(given[:: math.ceil(len(given) / MAX_VALID_DIALOGUES)], train)
        return cls(settings, train, validation, valid is None, language)

    def borrowing(self, source: Data | None, text: plain.Text | None) -> Job:
        source = source and sampled(source, _SOURCE_FOR_EACH_HELD * self.settings.held, self.settings.seed)[0]
        return replace(self, borrowed=Borrowed.read(source, text, self.language, self.train, self.valid))

    def with_styles(self, styles: Mapping[str, plain.Text]) -> Job:
        if len({name.casefold() for name in styles}) < len(styles):
            raise LaliaError("Two styles have one name, but for their letter case. Rename one.")
        return replace(self, styles=tuple(StyleText.read(*own, self.language.code) for own in styles.items()))

    def with_documents(self, documents: plain.Text | None, reader: str | None, no_answer: str | None) -> Job:
        """Questions and answers are indexed beside any documents, or alone if they are in several languages."""
        languages = languages_of(self.train) if self.questions_only and (documents or not self.settings.lang) else []
        if not documents and sum(count >= _FEW_ANSWERS for count in Counter(languages).values()) < 2:
            return self
        shelf = read_documents(documents) if documents else Shelf()
        own = [*self.train, *self.valid * self.held_out] if self.questions_only else []
        return replace(
            self, library=LibraryJob(shelf, passages_of(answer_tables(own), self.language.code), reader, no_answer)
        )

    @classmethod
    def of_documents(cls, documents: plain.Text, settings: Settings, reader: str | None, no_answer: str | None) -> Job:
        code = None if settings.lang is None else language_code(settings.lang)
        shelf = read_documents(documents)
        texts = [block.text for document in shelf.documents for block in document.blocks]
        return cls(
            settings, [], [], False, documents_language(texts, code), library=LibraryJob(shelf, [], reader, no_answer)
        )

    @property
    def questions_only(self) -> bool:
        return sum(len(dialogue.turns) == 2 for dialogue in self.train) >= _NEARLY_ALL * len(self.train)

    @property
    def faq(self) -> set[tuple[str, ...]]:
        """The single questions with their answers. Among longer dialogues, only those that an assistant answers."""
        every = self.questions_only
        return {tuple(d.turns) for d in (*self.train, *self.valid) if len(d.turns) == 2 and (every or d.has_assistant)}

    @property
    def fingerprints(self) -> dict[str, Fingerprint]:
        parts = {"train": self.train, "valid": self.valid, "source": self.borrowed.source, "text": self.borrowed.text}
        return {name: Fingerprint(sha256=fingerprint(own), dialogues=len(own)) for name, own in parts.items() if own}

    @property
    def identity(self) -> str:
        """Equal for two runs of the same command on the same data."""
        hashes = [part.sha256 for part in self.fingerprints.values()]
        parts: list[object] = [asdict(self.settings), self.language.code, hashes]
        if self.recipe or not self.blanks:
            parts.append([self.recipe, self.blanks])
        if self.styles or self.library:
            parts.append([repr(self.styles), self.library and self.library.identity])
        if self.rest:
            parts.append(self.rest.lines.fingerprint)
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def with_replies(dialogues: list[Dialogue]) -> list[Dialogue]:
    """With true candidates as replies, and with garbled text mended."""
    kept = [dialogue for dialogue in map(Dialogue.answered, mend(dialogues)) if any(exchanges([dialogue]))]
    if not kept:
        raise LaliaError(
            f"{dialogues[0].place if dialogues else 'The data'}: no reply to learn from, here or later. "
            "A dialogue needs at least two messages: something said, and its answer."
        )
    if len(kept) < len(dialogues):
        note(f"Left out {len(dialogues) - len(kept):,} dialogues that have no reply.")
    return _cut(kept) if len(kept) < FEW_DIALOGUES else kept


def _cut(dialogues: list[Dialogue]) -> list[Dialogue]:
    """A few long conversations, such as one transcript, become enough short ones to set some aside."""
    parts = []
    for dialogue in dialogues:
        system = dialogue.messages[:1] if dialogue.messages[0].role == "system" else ()
        turns = dialogue.messages[len(system) :]
        # Neighbouring parts of two people talking share a turn, so that no reply is lost.
        starts = range(0, len(turns) - 1, PART_TURNS) if len(turns) > 2 * PART_TURNS else [0]
        size = len(turns) if len(starts) == 1 else PART_TURNS + (not dialogue.has_assistant)
        for start in starts:
            own_id = f"{dialogue.id}.{start}" if start else dialogue.id
            parts.append(replace(dialogue, id=own_id, messages=system + turns[start : start + size]))
    return [part for part in parts if part.has_exchange]

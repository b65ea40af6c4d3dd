"""Answering from documents in their own words, or saying that they hold no answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import langcodes

from lalia.bot.choosing import Candidate
from lalia.bot.intent import Intents
from lalia.bot.manifest import Manifest
from lalia.bot.selection import Find, Selector
from lalia.dialogue import Dialogue
from lalia.documents.blocks import Document, under_headings
from lalia.documents.library import Library, Query
from lalia.documents.passages import passages_of
from lalia.documents.phrases import UNKNOWN, phrase
from lalia.runtime.tasks import Task
from lalia.text.language import detect, in_another_language, likeliest, writes_spaces
from lalia.text.normalise import words
from lalia.text.sentences import is_question

Translate = Callable[[str, str, str], str | None]
"""A text, its language and the one wanted, to a sound translation or None."""

SURE, _SECOND_BEHIND = -1.8, 1.5
"""In log odds: to answer, and how far behind the best sentence a second may be."""
_SMALL_TALK = 6.0
"""How much surer a find must be for a message that is clearly small talk."""
_FOLLOW_UP_WORDS, _FOLLOW_UP_GAIN = 8, 1.0
_MESSAGE_CHARACTERS, _REMEMBERED_SHELVES = 1_000, 16


@dataclass(frozen=True)
class Outcome:
    """With no `quote`, a message is either small talk or a request that the documents do not answer."""

    quote: Candidate | None
    is_small_talk: bool
    stock: str
    """The fixed phrase that fits."""
    nearest: list[str]


class Grounding:
    def __init__(self, manifest: Manifest, selector: Selector, library: Library | None) -> None:
        self._manifest, self.selector, self.library = manifest, selector, library
        self.translate: Translate | None = None
        self._own = lru_cache(_REMEMBERED_SHELVES)(self._indexed)

    @cached_property
    def intents(self) -> Intents:
        return Intents(self.selector.embed)

    def look_up(self, dialogue: Dialogue) -> Task[Outcome]:
        """In the dialogue's own documents first, then in the bot's."""
        *earlier, message = (turn[-_MESSAGE_CHARACTERS:] for turn in dialogue.turns[-3:])
        asked, *before = yield from self.selector.queries([message, *[" ".join(earlier)] * bool(earlier)])
        chattiness = self.intents.chattiness(asked.vector) if words(message) else 1.0
        libraries = list(filter(None, (self._own(dialogue.documents), self.library)))
        code, nearest, quote = self._language(message, libraries), list[str](), None
        needed = SURE + self._manifest.policy.caution + _SMALL_TALK * max(chattiness, 0)
        for library in libraries:
            finds = yield from self.selector.select(library, asked, next(iter(before), None), code)
            nearest = nearest or [library.sentences[own.row] for own in finds]
            short = is_question(message) and len(words(message)) <= _FOLLOW_UP_WORDS
            if all(own.odds < needed for own in finds) and earlier and short and chattiness < 0.5:
                finds = yield from self._followed_up(library, earlier[0], asked, code)
            if quote := self._quoted(library, finds, needed, code):
                break
        kind = self.intents.kind(asked.vector) if chattiness > 0 else UNKNOWN
        own = self._manifest.no_answer if kind == UNKNOWN and code == self._manifest.language.code else None
        return Outcome(quote, chattiness > 0, own or phrase(kind, code), nearest)

    def _followed_up(self, library: Library, earlier: str, asked: Query, code: str) -> Task[list[Find]]:
        """What the two messages find together, and the earlier one did not find as well by itself."""
        alone, both = yield from self.selector.queries([earlier, f"{earlier} {asked.text}"])
        known = yield from self.selector.select(library, alone, None, code)
        odds = {own.row: own.odds for own in known}
        finds = yield from self.selector.select(library, both, None, code)
        return [own for own in finds if own.odds >= odds.get(own.row, known[-1].odds) + _FOLLOW_UP_GAIN]

    def _quoted(self, library: Library, finds: Sequence[Find], needed: float, code: str) -> Candidate | None:
        if (best := next((own for own in finds if own.odds >= needed), None)) is None:
            return None
        passage, rows = library.passage(best.row), [best.row]
        for other in () if passage.answer else finds:
            near = library.passage(other.row)
            new = library.sentences[other.row] != library.sentences[best.row] and not near.answer
            if new and near.lang == passage.lang and other.odds >= max(needed, best.odds - _SECOND_BEHIND):
                rows = sorted([best.row, other.row]) if near is passage else [best.row, other.row]
                break
        sources = [
            {"text": passage.answer or library.sentences[row], "document": library.passage(row).document}
            for row in rows
        ]
        text = (" " if writes_spaces(passage.lang) else "").join(source["text"] for source in sources)
        if langcodes.get(passage.lang).language != langcodes.get(code).language:
            translation = self.translate(text, passage.lang, code) if self.translate else None
            text = translation or f"({langcodes.get(passage.lang).display_name(code)}) {text}"
        return Candidate(text, generated=False, sources=tuple(sources))

    def _language(self, message: str, libraries: Sequence[Library]) -> str:
        own = self._manifest.language
        if not own.identifiable:
            return own.code
        code = likeliest(
            message, list(dict.fromkeys([own.code, *(code for one in libraries for code in one.languages)]))
        )
        return detect([message]) if in_another_language([message], code) else code

    def _indexed(self, texts: tuple[str, ...]) -> Library | None:
        blocks = (list(under_headings((line, False) for line in text.splitlines())) for text in texts)
        documents = [Document(f"documents[{i}]", own) for i, own in enumerate(blocks) if own]
        return (
            Library.of(passages_of(documents, self._manifest.language.code), self.selector.embed) if documents else None
        )

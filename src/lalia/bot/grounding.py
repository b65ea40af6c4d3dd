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
from lalia.documents.markup import ENDED
from lalia.documents.passages import passages_of
from lalia.documents.phrases import UNKNOWN, phrase
from lalia.runtime.tasks import Task
from lalia.text.language import detect, in_another_language, likeliest, writes_spaces
from lalia.text.normalise import words

Translate = Callable[[str, str, str], str | None]
"""A text, its language and the one wanted, to a sound translation or None."""

SURE, _BEHIND = -1.8, 1.5
"""In log odds: to answer, and how far behind the best sentence a second may be."""
_SMALL_TALK = 6.0
"""How much surer a find must be for a message that is clearly small talk."""
_FOLLOW_UP_GAIN, _TELLING_WORDS = 0.08, 3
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
        libraries = list(filter(None, (self._own(dialogue.documents), self.library)))
        headings = [found for library in libraries if earlier and (found := library.heading_of(earlier[-1]))][:1]
        asked, *before = yield from self.selector.queries([message, *[" ".join(headings + earlier)] * bool(earlier)])
        chattiness = self.intents.chattiness(asked.vector) if words(message) else 1.0
        code, nearest, quote = self._language(message, libraries), list[str](), None
        needed = SURE + self._manifest.policy.caution + _SMALL_TALK * max(chattiness, 0)
        follows = earlier and chattiness <= 0 < self.intents.dependence(asked.vector)
        for library in libraries:
            finds = yield from self.selector.select(library, asked, next(iter(before), None), code)
            nearest = nearest or [library.sentences[own.row] for own in finds]
            if follows:
                followed = yield from self._followed_up(library, (headings or earlier)[0], asked, code)
                finds = [own for own in followed if own.odds > finds[0].odds] or finds
            if quote := self._quoted(library, finds, needed, code):
                break
        kind = self.intents.kind(asked.vector) if chattiness > 0 else UNKNOWN
        own = self._manifest.no_answer if kind == UNKNOWN and code == self._manifest.language.code else None
        return Outcome(quote, chattiness > 0, own or phrase(kind, code), nearest)

    def _followed_up(self, library: Library, subject: str, asked: Query, code: str) -> Task[list[Find]]:
        """What the subject and the question find together, if the question brings it nearer than the subject alone."""
        alone, both = yield from self.selector.queries([subject, f"{subject} {asked.text}"])
        best, *_ = yield from self.selector.select(library, both, None, code)
        return [best] * (library.cosine(both, best.row) >= library.cosine(alone, best.row) + _FOLLOW_UP_GAIN)

    def _quoted(self, library: Library, finds: Sequence[Find], needed: float, code: str) -> Candidate | None:
        """A second sentence comes from the same passage. A table's row, which ends in no stop, stands alone."""
        if not (sure := [own for own in finds if own.odds >= needed]):
            return None
        passage, best = library.passage(sure[0].row), sure[0]
        close = [own.row for own in sure if library.passage(own.row) is passage and own.worth >= best.worth - _BEHIND]
        rows = close[: 2 if ENDED.search(library.sentences[best.row]) and not passage.answer else 1]
        texts = dict.fromkeys(passage.answer or library.sentences[row] for row in sorted(rows))
        sources, text = (
            [{"text": own, "document": passage.document} for own in texts],
            (" " * writes_spaces(passage.lang)).join(texts),
        )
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
        if in_another_language([message], code):
            return detect([message])
        # A few words in other letters may be a transliteration, so only the commonest other language is believed.
        foreign = code == own.code and len(words(message)) >= _TELLING_WORDS and not own.matches(message)
        return "en" if foreign and detect([message]) == "en" else code

    def _indexed(self, texts: tuple[str, ...]) -> Library | None:
        blocks = (list(under_headings((line, False) for line in text.splitlines())) for text in texts)
        documents = [Document(f"documents[{i}]", own) for i, own in enumerate(blocks) if own]
        return (
            Library.of(passages_of(documents, self._manifest.language.code), self.selector.embed) if documents else None
        )

"""A bot, opened from its folder."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lalia.batching import chunks
from lalia.bot.chatting import Chatter
from lalia.bot.choosing import Candidate, choose
from lalia.bot.counts import Counts
from lalia.bot.decoding import Decoder
from lalia.bot.generator import Generator, Watch
from lalia.bot.grounding import Grounding
from lalia.bot.index import ReplyIndex
from lalia.bot.manifest import Manifest, damaged
from lalia.bot.matcher import Matcher
from lalia.bot.ranker import Ranker
from lalia.bot.scorer import Signals
from lalia.bot.selection import Selector
from lalia.bot.settings import MODES, Decoding
from lalia.bot.style import Style, instruction
from lalia.dialogue import Dialogue
from lalia.documents.faithful import is_faithful
from lalia.documents.library import Library
from lalia.errors import LaliaError, require_choice
from lalia.files import read_json
from lalia.models.tokenizer import TextTokenizer
from lalia.models.towers import Towers
from lalia.runtime.interface import Runtime
from lalia.runtime.opening import Opener
from lalia.runtime.tasks import Task, finish_all
from lalia.text.knowledge import KNOWLEDGE_ENTRIES, KNOWLEDGE_TURNS, likest_entries
from lalia.text.restoring import Restorer, Spelling

_RESTORED_CHARACTERS = 8_000
"""No model reads further back than that."""


class Bot:
    def __init__(self, folder: Path, runtime: str | None = None, building: bool = False) -> None:
        self.folder, self.manifest = folder, (manifest := Manifest.load(folder))
        parts, shelf = manifest.parts, folder / "documents" / manifest.documents.folder if manifest.documents else None
        library = Library.load(shelf) if shelf else None
        index = ReplyIndex.load(folder / "replies") if "replies" in parts else None
        opener = Opener(folder, index.texts if index else library.sentences if library else (), runtime, building)
        counts = Counts.load(folder) if "counts" in parts else None
        self._generator = (
            Generator(opener.generator(), manifest.tokens_a_word, counts) if "generator" in parts else None
        )
        self.encoder, self._chatter = opener.encoder(), None
        if index:
            ranker = Ranker(opener.pairs("ranker"), manifest.knowledge) if "ranker" in parts else None
            matcher, tuned = Matcher.load(folder / "scorer", self.encoder), None
            if "tuned" in parts:
                tuned = Matcher(opener.encoder("tuned"), Towers.load(folder / "tuned"), matcher.lexicon)
            self._chatter = Chatter(manifest, index, matcher, tuned, self._generator, ranker)
        self.grounding = Grounding(
            manifest, Selector(self.encoder, opener.pairs("reader") if library else None), library
        )
        self.styles = Style.load_all(folder) if "styles" in parts else {}
        spelled = filter(None, (folder if index else None, shelf))
        others = set(library.languages if library else ()) - {manifest.language.code}
        restorers = [Restorer(Spelling(**read_json(own / "spelling.json")), others) for own in spelled]
        self.restorer, self._document_restorer = restorers[0], restorers[-1]

    @classmethod
    def load(cls, folder: str | os.PathLike[str], runtime: str | None = None) -> Bot:
        """It needs neither the network nor its base models."""
        with damaged(Path(folder)):
            return cls(Path(folder), runtime)

    @property
    def chatter(self) -> Chatter:
        if self._chatter is None:
            raise LaliaError("The bot was built from documents alone, so it has no scorer. Build it with DATA.")
        return self._chatter

    @property
    def generator(self) -> Generator:
        if self._generator is None:
            raise LaliaError("The bot has no generator. Use the mode auto, or build a bot from dialogues.")
        return self._generator

    @property
    def index(self) -> ReplyIndex:
        return self.chatter.index

    @property
    def tokenizer(self) -> TextTokenizer:
        """What counts the tokens of a request."""
        return (self._generator.model if self._generator else self.encoder).tokenizer

    @property
    def dialogues_at_once(self) -> int:
        return (self._generator.runtime if self._generator else Runtime).dialogues_at_once

    def decoder(self, settings: Decoding | None = None) -> Decoder | None:
        return self._generator.decoder(settings or self.manifest.decoding) if self._generator else None

    def rank(self, dialogues: Sequence[Dialogue]) -> list[list[float]]:
        """A score for each of each dialogue's candidates. Higher is better."""
        return self._each(self.chatter.scores, [self.understood(dialogue) for dialogue in dialogues])

    def signals(self, dialogues: Sequence[Dialogue]) -> list[Signals]:
        return self._each(self.chatter.scorer.signals, dialogues)

    def reply(self, dialogues: Sequence[Dialogue], mode: str = "auto", decoding: Decoding | None = None) -> list[str]:
        """Answer each dialogue's last message."""
        return [candidate.text for candidate in self.answers(dialogues, mode, decoding)]

    def answers(
        self, dialogues: Sequence[Dialogue], mode: str = "auto", decoding: Decoding | None = None
    ) -> list[Candidate]:
        """The same, with their sources."""
        return self._decoded(lambda decoder, dialogue: self.answer(dialogue, mode, decoder), dialogues, decoding)

    def unsaid(self, dialogues: Sequence[Dialogue]) -> list[str | None]:
        """The answer to each dialogue's `question`, if it has one and the bot was trained to find them."""
        asked = [dialogue for dialogue in dialogues if dialogue.question and self.manifest.selects]
        model: Any = self.generator.model if asked else None
        found = iter([text for span in chunks(len(asked), 64) for text in model.unsaid(asked[span])])
        return [next(found) if dialogue.question and asked else None for dialogue in dialogues]

    def known_answers(self, dialogues: Sequence[Dialogue], mode: str = "auto") -> list[str | None]:
        return self._each(lambda dialogue: self.chatter.known(self.understood(dialogue), self.mode(mode)), dialogues)

    def candidates(self, dialogues: Sequence[Dialogue], mode: str = "auto") -> list[list[Candidate]]:
        """The finalists for each dialogue, scored."""
        return self._decoded(
            lambda decoder, own: self.chatter.pool(self.asked(own), self.mode(mode), decoder, None), dialogues
        )

    def answer(
        self, dialogue: Dialogue, mode: str, decoder: Decoder | None, watch: Watch | None = None
    ) -> Task[Candidate]:
        """`watch` is only for a bot that `writes_once`."""
        asked, mode, policy = self.asked(dialogue), self.mode(mode), self.manifest.policy
        documents = self.manifest.documents
        if self._chatter and not (documents and documents.kept):
            known = yield from self._chatter.known(asked, "auto" if documents and mode == "retrieve" else mode)
            if known:
                return Candidate(known, generated=False)
        if (documents or dialogue.documents) and (mode != "generate" or self._reads_library):
            outcome = yield from self.grounding.look_up(_restored(dialogue, self._document_restorer))
            if mode == "generate":
                asked = self.asked(replace(dialogue, documents=dialogue.documents or tuple(outcome.nearest)))
            elif outcome.quote:
                if policy.rewrites and mode == "auto" and decoder:
                    return (yield from self._reworded(dialogue, outcome.quote, decoder))
                return outcome.quote
            elif not (outcome.is_small_talk and self._chatter) or policy.questions_only:
                return Candidate(outcome.stock, generated=False)
        style = self.styles.get(self.style_named(dialogue.style, strict=False) or "")
        return choose((yield from self.chatter.pool(asked, mode, decoder, style, watch)), policy)

    def mode(self, mode: str) -> str:
        """What `auto` stands for in this bot."""
        require_choice("mode", mode, MODES)
        policy = self.manifest.policy
        if mode == "generate":
            self.generator  # noqa: B018 (it says why there is none)
        if mode != "auto" or policy.generates == policy.retrieves:
            return mode
        return "generate" if policy.generates else "retrieve"

    def style_named(self, name: str | None, strict: bool = True) -> str | None:
        """In any letter case."""
        found = next((own for own in self.styles if own.casefold() == (name or "").casefold()), None)
        if name and strict and not found:
            known = f"Choose from: {', '.join(self.styles)}." if self.styles else "It was built with none."
            raise LaliaError(f"The bot has no style {name[:80]!r}. {known}")
        return found

    def writes_once(self, mode: str, decoding: Decoding) -> bool:
        """Whether there is nothing to choose between, so that a reply can be shown while it is written."""
        return self.mode(mode) == "generate" and decoding.draws == decoding.beams == 1

    def warm_up(self) -> None:
        """Load now what the first reply would wait for."""
        turn = self.manifest.neutral_turn
        self.manifest.language.matches(turn)
        self.reply([Dialogue.of(turn)], decoding=Decoding(samples=2, max_tokens=2))

    def asked(self, dialogue: Dialogue) -> Dialogue:
        """What its generator reads of a dialogue that it answers."""
        dialogue = self.understood(dialogue.last_turns(1) if self.manifest.policy.questions_only else dialogue)
        if style := self.style_named(dialogue.style, strict=False):
            return dialogue.with_extra(style=style).with_system(instruction(style))
        if dialogue.documents and self.manifest.function_words is not None:
            chosen = likest_entries(dialogue.documents, dialogue.lang, dialogue.turns, KNOWLEDGE_ENTRIES)
            return dialogue.last_turns(KNOWLEDGE_TURNS).with_system(" ".join(chosen))
        return dialogue

    def understood(self, dialogue: Dialogue) -> Dialogue:
        """With what the user typed in the language's own spelling."""
        return _restored(dialogue, self.restorer)

    @property
    def _reads_library(self) -> bool:
        return bool(self.manifest.documents) and (
            self.manifest.function_words is not None or self.generator.model.reads_documents
        )

    def _reworded(self, dialogue: Dialogue, quote: Candidate, decoder: Decoder) -> Task[Candidate]:
        """The longest draft that says nothing new, or else the source's own words."""
        prompt = self.generator.model.prompt(
            self.understood(dialogue).last_turns(KNOWLEDGE_TURNS).with_system(quote.text)
        )
        drafts, free = (yield from self.generator.drafts(prompt, decoder)), self.manifest.function_words or ()
        source = " ".join(own["text"] for own in quote.sources)
        faithful = [
            own.text for own in drafts if own.whole and source == quote.text and is_faithful(own.text, source, free)
        ]
        return replace(quote, text=max(faithful, key=len), generated=True) if faithful else quote

    def _decoded[Result](
        self,
        task: Callable[[Decoder | None, Dialogue], Task[Result]],
        dialogues: Sequence[Dialogue],
        decoding: Decoding | None = None,
    ) -> list[Result]:
        results = self._each(partial(task, decoder := self.decoder(decoding)), dialogues)
        if decoder:
            decoder.warn()
        return results

    def _each[Result](self, task: Callable[[Dialogue], Task[Result]], dialogues: Sequence[Dialogue]) -> list[Result]:
        size, count = self.dialogues_at_once, len(dialogues)
        waves = (range(start, min(start + size, count)) for start in range(0, count, size))
        return finish_all([task(dialogue) for dialogue in dialogues], waves)


def _restored(dialogue: Dialogue, restorer: Restorer) -> Dialogue:
    texts, room = [], _RESTORED_CHARACTERS
    for message in reversed(dialogue.messages):
        room -= len(message.content)
        texts.append(restorer.restore(message.content) if message.role == "user" and room >= 0 else message.content)
    return dialogue.reworded(reversed(texts))

"""What `lalia data augment` was asked to make."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from lalia.augmenting.noise import KINDS, noisy
from lalia.augmenting.roundtrip import paraphrases, word_list
from lalia.augmenting.teacher import TEMPERATURE, Lesson, Teacher
from lalia.console import note
from lalia.dialogue import Dialogue
from lalia.endpoint import Client
from lalia.errors import LaliaError, listed, require_choice
from lalia.journal import Journal
from lalia.text.language import language_code
from lalia.translation.request import Engine, source_language

MAX_COPIES, MAX_COUNT = 100, 100_000


@dataclass(frozen=True)
class Plan:
    kinds: list[str]
    copies: int
    paraphrase: bool
    via: str | None
    engines: tuple[Engine, Engine]
    """To the other language, and back."""
    teacher: str | None
    topics: Sequence[str]
    count: int
    lang: str | None
    seed: int

    @classmethod
    def of(
        cls,
        noise: str | Sequence[str] | None,
        copies: int,
        paraphrase: bool,
        via: str | None,
        engines: tuple[Engine, Engine],
        teacher: str | None,
        topics: Sequence[str],
        count: int,
        lang: str | None,
        seed: int,
    ) -> Self:
        given = listed(noise)
        for name in given:
            require_choice("kind of noise", name, ("all", *KINDS))
        everything = "all" in given or not (given or paraphrase or teacher)
        for name, value, most in (("copies", copies, MAX_COPIES), ("count", count, MAX_COUNT)):
            if not 1 <= value <= most:
                raise LaliaError(f"--{name} is {value}. It must be from 1 to {most:,}.")
        if topics and not teacher:
            raise LaliaError("Topics are for a teacher to write about. Add --teacher with the name of a chat model.")
        via, lang = (None if code is None else language_code(code) for code in (via, lang))
        kinds = [kind for kind in KINDS if everything or kind in given]
        topics = [topics] if isinstance(topics, str) else topics
        return cls(kinds, copies, paraphrase, via, engines, teacher, topics, count, lang, seed)

    def run(self, dialogues: Sequence[Dialogue], journals: list[Journal]) -> list[Dialogue]:
        """The new dialogues, rejects among them. `journals` gets those that the work keeps."""
        if not dialogues and not (self.teacher and self.lang and self.topics):
            raise LaliaError("Give dialogues to start from, or else a --teacher with --topic and --lang.")
        made: list[Dialogue] = []
        english = None
        switching = "switch" in self.kinds and self.via
        language = self.lang or (source_language(dialogues) if self.paraphrase or self.teacher or switching else "")
        if self.paraphrase or switching:
            via = self.via or ("de" if language == "en" else "en")
            if via == language:
                raise LaliaError(f"--via is {via}, the dialogues' own language. Name another.")
            there = self.engines[0].translator(language, via)
            if self.paraphrase:
                made += paraphrases(dialogues, there, self.engines[1].translator(via, language), journals)
            english = word_list(dialogues, there, journals) if switching else None
        if self.teacher:
            lesson = Lesson(dialogues, self.topics, language, self.count, self.seed)
            endpoint = self.engines[0].endpoint
            journals.append(Journal([self.teacher, endpoint and endpoint.url, self.seed, lesson.prompts]))
            made += lesson.run(self._teacher(self.teacher), self.teacher, journals[-1])
        if self.kinds:
            typed = list(noisy(dialogues, self.kinds, self.copies, self.seed, english))
            if unchanged := self.copies * len(dialogues) - len(typed):
                note(f"Left out {unchanged:,} noisy copies in which the noise changed nothing.")
            made += typed
        return made

    def _teacher(self, name: str) -> Teacher:
        if endpoint := self.engines[0].endpoint:
            return Client(endpoint, name, TEMPERATURE).complete
        from lalia.augmenting.local_teacher import teach
        from lalia.models.hub import fetch

        return partial(
            teach, fetch(name, "Give a chat model: small, medium, a Hugging Face name or a folder."), self.seed
        )

"""What a user asked to have translated, and with what."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import langcodes

from lalia.console import note
from lalia.data.tags import tagged_language
from lalia.dialogue import Dialogue
from lalia.endpoint import Endpoint
from lalia.errors import LaliaError
from lalia.text.language import detect, foreign_language, language_name
from lalia.translation.translating import Translation, rejected
from lalia.translation.translator import RemoteTranslator, Translator

DEFAULT_BEAMS = 2


@dataclass(frozen=True)
class Engine:
    """A local model, or with `endpoint` the name of one that it serves. No name means OPUS-MT."""

    model: str | None = None
    endpoint: Endpoint | None = None
    beams: int = DEFAULT_BEAMS

    def __post_init__(self) -> None:
        if not 1 <= self.beams <= 16:
            raise LaliaError(f"--beams is {self.beams}. It must be from 1 to 16.")

    @classmethod
    def of(
        cls, model: str | os.PathLike[str] | None, endpoint: str | Endpoint | None, beams: int = DEFAULT_BEAMS
    ) -> Self:
        name = None if model is None else os.fspath(model)
        return cls(name, Endpoint(endpoint) if isinstance(endpoint, str) else endpoint, beams)

    def translator(self, source: str, target: str) -> Translator:
        if self.endpoint is not None:
            return RemoteTranslator(self.endpoint, self.model, source, target)
        from lalia.translation.local import LocalTranslator

        return LocalTranslator(self.model, source, target, self.beams)


class Request:
    """Dialogues that are in the target language already pass through, and those in a third one are rejected."""

    def __init__(self, dialogues: Sequence[Dialogue], source: str | None, target: str, engine: Engine) -> None:
        self._dialogues, self.target = dialogues, target
        self.source = source or source_language(dialogues, target)
        if self.source == target:
            raise LaliaError(f'The dialogues are in {language_name(target)} already. If not, set their "lang".')
        self._languages = [self._language(dialogue) for dialogue in dialogues]
        self.translator = engine.translator(self.source, target)
        foreign = [d for d, language in zip(dialogues, self._languages, strict=True) if language == self.source]
        self._translation = Translation(foreign, self.translator)
        self.journal = self._translation.journal
        names = f"from {language_name(self.source)} to {language_name(target)}"
        note(f"Translating {len(foreign):,} dialogues {names} with {self.translator.credit.model}.")

    def run(self, seconds: float | None = None) -> list[Dialogue | None]:
        """For each dialogue its translation or its reject, or None if there was no time for it."""
        translated = iter(self._translation.run(seconds))
        results: list[Dialogue | None] = []
        for dialogue, language in zip(self._dialogues, self._languages, strict=True):
            if language == self.source:
                results.append(next(translated, None))
            elif language == self.target:
                results.append(replace(dialogue, lang=self.target))
            else:
                results.append(rejected(dialogue, f"not in {language_name(self.source)}"))
        return results

    def _language(self, dialogue: Dialogue) -> str:
        if tag := tagged_language(dialogue):
            close = (code for code in (self.source, self.target) if _base(code) == _base(tag))
            return tag if tag == self.target else next(close, tag)
        return self.target if foreign_language(dialogue.turns, self.source) == self.target else self.source


def source_language(dialogues: Sequence[Dialogue], besides: str | None = None) -> str:
    """The commonest language of the dialogues, passing over `besides` if there is another."""
    tags = Counter(filter(None, map(tagged_language, dialogues)))
    if others := [tag for tag, _ in tags.most_common() if tag != besides]:
        return others[0]
    sample = dialogues[:: len(dialogues) // 1_000 + 1]
    untagged = [d for d in sample if not d.lang and (besides is None or foreign_language(d.turns, besides))]
    return detect([turn for dialogue in untagged or sample for turn in dialogue.turns])


def _base(code: str) -> str | None:
    return langcodes.get(code).language

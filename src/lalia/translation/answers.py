"""Translating an answer that only another language has, as it is asked for."""

from functools import cache, lru_cache

from lalia.console import note
from lalia.errors import LaliaError
from lalia.text.language import writes_spaces
from lalia.translation.faults import fault
from lalia.translation.request import Engine
from lalia.translation.segments import joined, segments
from lalia.translation.translator import Translator


class AnswerTranslator:
    """It gives None where a translation fails or looks unsound, and the answer is then quoted as it is."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._translator = engine, cache(self._open)
        self._translated = lru_cache(1_024)(self._translate)

    def __call__(self, text: str, source: str, target: str) -> str | None:
        try:
            return self._translated(text, source, target)
        except LaliaError as error:
            note(f"An answer was not translated: {error}")
            return None

    def _open(self, source: str, target: str) -> Translator | None:
        try:
            return self._engine.translator(source, target)
        except LaliaError as error:
            note(f"Answers are not translated from {source} to {target}: {error}")
            return None

    def _translate(self, text: str, source: str, target: str) -> str | None:
        if (translator := self._translator(source, target)) is None:
            return None
        parts = segments(text, source, translator.by_sentence)
        units = [part.text for part in parts if part.text]
        outputs = {units[number]: output for number, output in translator.translate(units)}
        if any(output.fault or fault(unit, output.text) for unit, output in outputs.items()):
            return None
        return joined(parts, lambda unit: outputs[unit].text, writes_spaces(target))

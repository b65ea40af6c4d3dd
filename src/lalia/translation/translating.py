"""Translating dialogues: each distinct sentence once, with a journal, and with the faulty ones set apart."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from lalia.console import clock, note, progress
from lalia.data.copies import SOURCE, fingerprint, signature
from lalia.dialogue import Dialogue
from lalia.endpoint import Output
from lalia.errors import LaliaError
from lalia.journal import Journal
from lalia.text.language import writes_spaces
from lalia.translation.faults import LANGUAGE, fault, in_wrong_language
from lalia.translation.segments import joined, segments
from lalia.translation.translator import Translator

CREDIT, REASON = "translated_by", "rejected"
_FIRST_CHUNK, _LARGEST_CHUNK = 64, 8_192
_LONG_JOB, _HOPELESS_SHARE = 500, 0.8


@dataclass(frozen=True)
class Sorted:
    """What a model made of some dialogues."""

    dialogues: list[Dialogue]
    rejects: list[Dialogue]
    """Under `rejected`, each has the reason and the text at fault."""

    def announce(self) -> None:
        reasons = Counter(dialogue.extra[REASON]["reason"] for dialogue in self.rejects)
        if reasons:
            listed = ", ".join(f"{reason} {count:,}" for reason, count in reasons.most_common())
            note(f"Rejected {reasons.total():,} of {reasons.total() + len(self.dialogues):,} dialogues: {listed}.")


def rejected(dialogue: Dialogue, reason: str, **details: str) -> Dialogue:
    return replace(dialogue, extra={**dialogue.extra, REASON: {"reason": reason, **details}})


class Translation:
    """One job. Call `journal.discard` once its result is safe."""

    def __init__(self, dialogues: Sequence[Dialogue], translator: Translator) -> None:
        # A rejects file may be given again, to another model.
        self._dialogues = [replace(d, extra={k: v for k, v in d.extra.items() if k != REASON}) for d in dialogues]
        self._translator = translator
        self.journal = Journal([translator.identity, fingerprint(dialogues)])
        texts = dict.fromkeys(text for dialogue in dialogues for text in self._texts(dialogue))
        self._segments = {text: segments(text, translator.credit.source, translator.by_sentence) for text in texts}
        self._faults: dict[str, str | None] = {}

    def run(self, seconds: float | None = None) -> list[Dialogue]:
        """The translations in order, rejects among them. With `seconds`, those of the first dialogues only."""
        units = list(dict.fromkeys(part.text for own in self._segments.values() for part in own if part.text))
        left = [unit for unit in units if unit not in self.journal.outputs]
        if len(left) < len(units):
            note(f"Going on: {len(units) - len(left):,} of {len(units):,} texts were translated before.")
        self._work(left, len(units), seconds)
        result = []
        for dialogue in self._dialogues:
            if not all(unit in self.journal.outputs for unit in self._units(dialogue)):
                break
            result.append(self._translated(dialogue))
        return result

    def _work(self, left: list[str], total: int, seconds: float | None) -> None:
        start, before, size = time.monotonic(), total - len(left), _FIRST_CHUNK
        with progress("Translating") as show:

            def answered(chunk: list[str]) -> Iterable[tuple[str, Output]]:
                for number, output in self._translator.translate(chunk):
                    yield chunk[number], output
                    done = min(len(self.journal.outputs), total)
                    pace = (time.monotonic() - start) / max(done - before, 1)
                    show(done / total, f"{done:,} of {total:,}, {clock(pace * (total - done))} left")

            done = 0
            while done < len(left) and size > 0:
                chunk = left[done : done + size]
                self.journal.add(answered(chunk))
                if not done and len(left) >= _LONG_JOB:
                    self._require_sense(chunk)
                done, size, spent = done + len(chunk), min(8 * size, _LARGEST_CHUNK), time.monotonic() - start
                if seconds is not None:
                    size = min(size, int(0.7 * done * (seconds - spent) / spent) // 16 * 16)

    def _require_sense(self, first: list[str]) -> None:
        """A broken model shows in its first sentences, so a long job stops there."""
        credit, outputs = self._translator.credit, self.journal.outputs
        wrong = [
            unit
            for unit in first
            if self._fault(unit) or in_wrong_language([outputs[unit].text], credit.source, credit.target)
        ]
        if len(wrong) >= _HOPELESS_SHARE * len(first):
            self.journal.discard()
            raise LaliaError(
                f"{credit.model} failed on {len(wrong)} of its first {len(first)} texts: {wrong[0][:80]!r} became "
                f"{outputs[wrong[0]].text[:80]!r}. Check that it translates {credit.source} to {credit.target}."
            )

    def _texts(self, dialogue: Dialogue) -> list[str]:
        return [*(message.content for message in dialogue.messages), *dialogue.candidates, *dialogue.documents]

    def _units(self, dialogue: Dialogue) -> list[str]:
        return [part.text for text in self._texts(dialogue) for part in self._segments[text] if part.text]

    def _fault(self, unit: str) -> str | None:
        if unit not in self._faults:
            output = self.journal.outputs[unit]
            self._faults[unit] = (output.text and fault(unit, output.text)) or output.fault or fault(unit, output.text)
        return self._faults[unit]

    def _translated(self, dialogue: Dialogue) -> Dialogue:
        credit, outputs = self._translator.credit, self.journal.outputs
        for unit in self._units(dialogue):
            if reason := self._fault(unit):
                return rejected(dialogue, reason, text=unit, translation=outputs[unit].text, model=credit.model)
        spaced = writes_spaces(credit.target)
        texts = {
            text: joined(self._segments[text], lambda u: outputs[u].text, spaced) for text in self._texts(dialogue)
        }
        if in_wrong_language([outputs[unit].text for unit in self._units(dialogue)], credit.source, credit.target):
            return rejected(dialogue, LANGUAGE, translation="\n".join(texts.values()), model=credit.model)
        return replace(
            dialogue.reworded(texts[message.content] for message in dialogue.messages),
            lang=credit.target,
            candidates=tuple(texts[text] for text in dialogue.candidates),
            documents=tuple(texts[text] for text in dialogue.documents),
            extra={**dialogue.extra, CREDIT: credit.to_json(), SOURCE: signature(dialogue)},
        )


def sort(results: Iterable[Dialogue]) -> Sorted:
    outcome = Sorted([], [])
    for dialogue in results:
        (outcome.rejects if REASON in dialogue.extra else outcome.dialogues).append(dialogue)
    return outcome

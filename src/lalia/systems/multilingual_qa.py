"""Multilingual question answering (Yan et al. 2021): languages share their answers through round trips."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Literal

from pydantic import Field

from lalia import hardware
from lalia.batching import Parts
from lalia.building.generation import Trained
from lalia.data import plain
from lalia.data.tags import languages_of
from lalia.dialogue import Dialogue, exchanges
from lalia.errors import LaliaError
from lalia.models.base import prepare
from lalia.models.routes import ANSWER, Route
from lalia.models.template import Window
from lalia.models.tokenizer import TextTokenizer
from lalia.models.writer import Writer
from lalia.networks.attentive import Attentive, Shape
from lalia.networks.own import plain_template
from lalia.objectives.cross_lingual import CrossLingual, Entry, windows_of
from lalia.objectives.denoising import Denoising
from lalia.objectives.next_token import NextToken
from lalia.systems import published
from lalia.systems.approaches import Count
from lalia.systems.corpus import Paths
from lalia.systems.published import Fitting, Published, turns_of
from lalia.text.alignment import dictionary, word_vectors
from lalia.text.language import language_code, language_name
from lalia.text.sentences import sentences
from lalia.training import Stage
from lalia.vocabulary.fresh import fresh_tokenizer

MIN_PAIRS = 5


class Data(published.Data):
    languages: tuple[str, ...] = ()
    """By default, all that have enough pairs."""
    text: dict[str, Paths] = Field(default_factory=dict)
    """More plain text, by language."""


@dataclass(frozen=True)
class Model(Shape):
    network: Literal["gru", "pretrained"] = "gru"
    base: str = "tiny"
    answer_tokens: Count = 256


class Training(Fitting):
    pre_training_epochs: float = Field(default=5, ge=0)
    word_translation_epochs: float = Field(default=5, ge=0)
    monolingual_epochs: float = Field(default=5, ge=0)
    monolingual: bool = True
    round_trip: bool = True
    cross_lingual: bool = True
    translation: bool = True


class File(published.File):
    data: Data
    model: Model = Model()
    training: Training = Training()


class System(Published[File]):
    file_class, beams, twins = File, 5, True

    def read(self) -> Sequence[Sequence[Dialogue]]:
        data, training = self.file.data, self.file.training
        if not (training.monolingual or training.cross_lingual):
            raise LaliaError(f"{self.path}: with monolingual and cross_lingual both off, nothing learns to answer.")
        self._train, self._valid = _entries(self.job.train), _entries(self.job.valid)
        counts = Counter(entry.language for entry in self._train)
        self._text = {language_code(code): plain.passages(self.paths(own), code) for code, own in data.text.items()}
        named = [language_code(code) for code in data.languages] or [
            code for code in counts if counts[code] >= MIN_PAIRS
        ]
        self.languages = tuple(sorted({*named, *self._text}))
        for code in self.languages:
            if counts[code] < MIN_PAIRS:
                raise LaliaError(
                    f"{self.path}: {language_name(code)} has {counts[code]} pairs to train on. "
                    f"Give it {MIN_PAIRS} or more, or leave it out."
                )
        if len(self.languages) < 2:
            raise LaliaError(
                f'{self.path}: data.train needs {MIN_PAIRS} pairs in each of two languages. Mark them with "lang".'
            )
        return list(self._text.values())

    def train(self) -> Trained:
        own = self.file.model
        texts = {code: turns_of(self._text.get(code, ())) + part for code, part in self._texts(self._train).items()}
        everything = [text for part in texts.values() for text in part]
        model: Writer
        if own.network == "pretrained":
            base = self.base(own.base)
            model, savings = prepare(base, self.job.train, borrowed=lambda _: everything)
            model.template = replace(
                model.template, reply_tokens=min(own.answer_tokens, model.template.max_tokens // 2)
            )
        else:
            base, savings, tokenizer = None, None, TextTokenizer(fresh_tokenizer(everything, own.vocabulary))
            shape = Shape(
                own.vocabulary, own.embedding, own.hidden, own.dropout, own.history_tokens, own.copies, self.languages
            )
            with hardware.seeded(self.file.seed):
                model = Attentive(tokenizer, plain_template(own.history_tokens, own.answer_tokens), shape)
            for code, part in texts.items():
                model.restrict(code, part)
        self.run(model, self.stages(model, texts))
        return Trained(model, self.histories, base=base, savings=savings)

    def stages(self, model: Writer, texts: dict[str, list[str]]) -> list[Stage]:
        training, stages = self.file.training, []

        def cut(text: str) -> str:
            return model.tokenizer.start_of(text, self.file.model.answer_tokens)

        def fitted(entries: Sequence[Entry], code: str | None = None) -> list[Entry]:
            wanted = (own for own in entries if own.language in ([code] if code else texts))
            return [replace(own, question=cut(own.question), answer=cut(own.answer)) for own in wanted]

        def lines_of(found: dict[str, list[str]]) -> list[tuple[str, str]]:
            return [(code, cut(text)) for code, part in found.items() for text in dict.fromkeys(part) if text]

        def answers(entries: Sequence[Entry]) -> list[Window]:
            cases = [(Route(ANSWER, e.language, e.language), e.question, e.answer) for e in fitted(entries)]
            return windows_of(model, cases)

        def more[Example](make: Callable[[list[Entry]], Sequence[Example]]) -> Parts[Example] | None:
            return self.more(lambda part: make(_entries(part)))

        lines, more_lines = lines_of(texts), more(lambda entries: lines_of(self._texts(entries)))
        if epochs := training.pre_training_epochs:
            task = training.task(Denoising({}), lines, more=more_lines)
            stages.append(training.stage("Language models", [task], epochs=epochs))
        if epochs := training.word_translation_epochs:
            vectors = {code: word_vectors(part) for code, part in texts.items()}
            weak = Denoising({pair: dictionary(*map(vectors.__getitem__, pair)) for pair in permutations(texts, 2)})
            stages.append(training.stage("Word by word", [training.task(weak, lines, more=more_lines)], epochs=epochs))
        if epochs := training.monolingual_epochs * training.monolingual:
            task = training.task(NextToken(), answers(self._train), answers(self._valid), more=more(answers))
            stages.append(training.stage("Monolingual answers", [task], epochs=epochs))
        joint = CrossLingual(
            self.languages, training.monolingual, training.round_trip, training.cross_lingual, training.translation
        )
        parts = {code: fitted(self._train, code) for code in texts}
        size, weight = max(training.batch // len(parts), 1), 1 / len(parts)
        tasks = [
            training.task(joint, parts[code], more=more(partial(fitted, code=code)), batch_examples=size, weight=weight)
            for code in sorted(parts, key=lambda code: len(parts[code]), reverse=True)
        ]
        return [*stages, training.stage("All together", tasks)]

    def _texts(self, entries: Sequence[Entry]) -> dict[str, list[str]]:
        """The questions and the answers' sentences, by language."""
        texts: dict[str, list[str]] = {code: [] for code in self.languages}
        for entry in entries:
            if entry.language in texts:
                texts[entry.language] += [entry.question, *map(str.strip, sentences(entry.answer, entry.language))]
        return texts


def _entries(dialogues: Sequence[Dialogue]) -> list[Entry]:
    """Dialogues in several languages with the same `parallel` value are translations of one another."""
    languages, twins = languages_of(dialogues), dict[str, list[Entry]]()
    found = [
        (str(e.dialogue.extra.get("parallel") or ""), Entry(languages[e.group], e.history.turns[-1], e.reply))
        for e in exchanges(dialogues)
    ]
    for name, entry in found:
        twins.setdefault(name, []).append(entry)
    return [replace(entry, parallel=tuple(twins[name]) if name else ()) for name, entry in found]

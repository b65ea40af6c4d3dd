"""Multilingual question answering (Yan et al. 2021): languages share their answers through round trips."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Literal

from pydantic import Field

from lalia.building.generation import Trained
from lalia.data import plain
from lalia.data.tags import languages_of
from lalia.dialogue import Dialogue, exchanges
from lalia.errors import LaliaError
from lalia.models.base import prepare
from lalia.models.routes import ANSWER, Route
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
    file_class, beams, streams = File, 5, False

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
        texts = {code: turns_of(self._text.get(code, ())) for code in self.languages}
        for entry in self._train:
            texts.get(entry.language, []).extend(
                [entry.question, *map(str.strip, sentences(entry.answer, entry.language))]
            )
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
            with self.seeded():
                model = Attentive(tokenizer, plain_template(own.history_tokens, own.answer_tokens), shape)
            for code, part in texts.items():
                model.restrict(code, part)
        self.run(model, self.stages(model, texts))
        return Trained(model, self.histories, base=base, savings=savings)

    def stages(self, model: Writer, texts: dict[str, list[str]]) -> list[Stage]:
        training, stages, tokenizer = self.file.training, [], model.tokenizer

        def cut(text: str) -> str:
            return tokenizer.start_of(text, self.file.model.answer_tokens)

        train, valid = (
            [replace(own, question=cut(own.question), answer=cut(own.answer)) for own in part if own.language in texts]
            for part in (self._train, self._valid)
        )
        lines = [(code, cut(text)) for code, part in texts.items() for text in dict.fromkeys(part) if text]
        if epochs := training.pre_training_epochs:
            stages.append(training.stage("Language models", [training.task(Denoising({}), lines)], epochs=epochs))
        if epochs := training.word_translation_epochs:
            vectors = {code: word_vectors(part) for code, part in texts.items()}
            weak = Denoising({pair: dictionary(*map(vectors.__getitem__, pair)) for pair in permutations(texts, 2)})
            stages.append(training.stage("Word by word", [training.task(weak, lines)], epochs=epochs))
        own, held = (
            windows_of(model, [(Route(ANSWER, e.language, e.language), e.question, e.answer) for e in part])
            for part in (train, valid)
        )
        if epochs := training.monolingual_epochs * training.monolingual:
            stages.append(training.stage("Monolingual answers", [training.task(NextToken(), own, held)], epochs=epochs))
        joint = CrossLingual(
            self.languages, training.monolingual, training.round_trip, training.cross_lingual, training.translation
        )
        parts = sorted(([e for e in train if e.language == code] for code in texts), key=len, reverse=True)
        size = max(training.batch // len(parts), 1)
        tasks = [training.task(joint, part, batch_examples=size, weight=1 / len(parts)) for part in parts]
        return [*stages, training.stage("All together", tasks)]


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

"""BERT-SL (Xu et al. 2021): reply matching, learned together with four tasks that are cut from the same dialogues."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from pydantic import Field

from lalia import hardware
from lalia.building.generation import Trained
from lalia.data import read
from lalia.data.cases import wrong_replies
from lalia.dialogue import Dialogue
from lalia.networks.matching import Encoding, Matching, Recurrent, Shape, lowest
from lalia.objectives.consistency import Consistency
from lalia.objectives.incoherence import Incoherence
from lalia.objectives.pair_matching import NextSession, PairMatching
from lalia.objectives.restoration import Restoration, ScatteredBlanks
from lalia.objectives.talks import Talk, ranked_talks, talks
from lalia.systems import published
from lalia.systems.approaches import Count, Positive
from lalia.systems.config import Section
from lalia.systems.published import Fitting, Published, turns_of
from lalia.training import Stage

_RECURRENT_RATE = 1e-3


class Model(Section):
    network: Literal["encoder", "dual-lstm", "esim"] = "encoder"
    base: str = "google-bert/bert-base-uncased"
    frozen_layers: int = Field(default=8, ge=0)
    context_tokens: int = Field(default=448, ge=8)
    reply_tokens: int = Field(default=64, ge=4)
    vocabulary: Count = 30_000
    embedding: Count = 200
    hidden: int = Field(default=400, ge=2)


class Training(Fitting):
    rate: Positive | None = None  # type: ignore[assignment]
    epochs: Positive = 3
    batch: Count = 16
    alpha: float = Field(default=1, ge=0)
    next_session: bool = True
    restoration: bool = True
    incoherence: bool = True
    consistency: bool = True
    post_training_epochs: float = Field(default=0, ge=0)


class File(published.File):
    model: Model = Model()
    training: Training = Training()


class System(Published[File]):
    file_class = File

    def read(self) -> Sequence[Sequence[Dialogue]]:
        data, rest = self.file.data, self.job.rest
        given = [*rest.held, *read(self.paths(data.valid))] if rest else read(self.paths([*data.train, *data.valid]))
        self._wrong = wrong_replies(given)
        return [given]

    def train(self) -> Trained:
        own, texts = self.file.model, turns_of(self.job.train)
        tokens, base = (own.context_tokens, own.reply_tokens), self.base(own.base) if own.network == "encoder" else None
        model: Matching
        with hardware.seeded(self.file.seed):
            if base:
                model = Encoding(base, texts, tokens, own.vocabulary, deep=False)
            else:
                model = Recurrent.of(
                    texts, tokens, own.vocabulary, Shape(own.network == "esim", own.embedding, own.hidden)
                )
        examples, valid = (talks(model.tokenizer, part, self._wrong) for part in (self.job.train, self.job.valid))
        model.expect([token for talk in examples for token in talk.reply])
        self.run(model, self.stages(model, examples, valid))
        return Trained(model, self.histories, base=base)

    def stages(self, model: Matching, examples: list[Talk], valid: list[Talk]) -> list[Stage]:
        training = self.file.training
        rate = training.rate or (3e-5 if isinstance(model, Encoding) else _RECURRENT_RATE)

        made = partial(ranked_talks, model.tokenizer)
        more = self.job.rest.parts(made) if self.job.rest else None
        longer = Consistency.examples(examples), self.more(lambda part: Consistency.examples(made(part)))
        extras = (
            (training.next_session, NextSession(examples), examples, more),
            (training.restoration, Restoration(examples), examples, more),
            (training.incoherence, Incoherence(examples), examples, more),
            (training.consistency, Consistency(examples), *longer),
        )
        tasks = [training.task(PairMatching(examples), examples, valid, more=more)]
        tasks += [
            training.task(own, data, weight=training.alpha, more=rest)
            for on, own, data, rest in extras
            if on and data and training.alpha
        ]
        frozen = lowest(model.network, self.file.model.frozen_layers) if isinstance(model, Encoding) else []
        stages = [training.stage("Matching", tasks, rate=rate, frozen=frozen)]
        if training.post_training_epochs:
            tasks = [
                training.task(own, examples, more=more) for own in (ScatteredBlanks(examples), NextSession(examples))
            ]
            stages.insert(0, training.stage("Post-training", tasks, rate=rate, epochs=training.post_training_epochs))
        return stages

"""Multi-pass dual learning (Li et al. 2021): replies in a style for which there are no dialogues."""

import random
from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from lalia import hardware
from lalia.building.generation import Trained
from lalia.data.styles import StyleText
from lalia.dialogue import Dialogue, exchanges
from lalia.errors import LaliaError
from lalia.models.anatomy import FAMILIES
from lalia.models.base import prepare
from lalia.models.template import Ids
from lalia.networks.two_way import DIALOGUE, TRANSFER, Shape, SharedWriter, TwoWay
from lalia.objectives.dual_style import Discrimination, RoundTrip, Texts, ThereAndBack
from lalia.systems import published
from lalia.systems.approaches import Count, Positive
from lalia.systems.config import Section
from lalia.systems.corpus import Paths
from lalia.systems.published import Fitting, Published
from lalia.training import Stage


class Data(published.Data):
    style: Paths
    """Pairs of plain and styled sentences, and any more styled text."""
    style_name: str = "styled"


class Model(Section):
    base: str = "microsoft/DialoGPT-small"
    tokens: int = Field(default=45, ge=4)


class Training(Fitting):
    rate: Positive = 1.1e-4
    batch: Count = 30
    clip: Positive = 1
    first_steps: int = Field(default=300, ge=0)
    """Before the dual losses join."""
    steps: Count = 10_000
    top_k: Count = 10
    """The round trips draw each token from so many. Greedy ones make a few generic texts of everything."""
    transfer: bool = True
    multi_pass: bool = True
    discriminators: bool = True
    context_trip: bool = True
    """From a styled text to a context and back."""
    reply_trip: bool = True
    """From a context to a styled reply and back."""


class File(published.File):
    data: Data
    model: Model = Model()
    training: Training = Training()


class System(Published[File]):
    file_class, beams = File, 4

    def read(self) -> Sequence[Sequence[Dialogue]]:
        data, training = self.file.data, self.file.training
        self.style = StyleText.read(data.style_name, self.paths(data.style), self.job.language.code)
        if training.multi_pass and not training.transfer:
            raise LaliaError(f"{self.path}: multi_pass goes through the transfer task. Switch both on, or both off.")
        if training.transfer and not self.style.pairs:
            raise LaliaError(f"{self.path}: data.style has no pairs. Give a table of plain and styled sentences.")
        self.job = replace(self.job, styles=(self.style,))
        return []

    def train(self) -> Trained:
        base = self.base(self.file.model.base)
        texts = [*self.style.styled, *(plain for plain, _ in self.style.pairs)]
        start, savings = prepare(base, [*self.job.train, Dialogue.of(*texts)])
        if start.network.config.model_type not in FAMILIES:
            raise LaliaError(f"{self.path}: model.base must be of one of these families: {', '.join(FAMILIES)}.")
        tokens, template = self.file.model.tokens, start.template
        template = replace(template, start=template.start or [template.end], max_tokens=tokens, reply_tokens=tokens)
        with hardware.seeded(self.file.seed):
            shape = Shape(start.network.config.to_dict(), self.style.name)
            model = TwoWay(SharedWriter(start.tokenizer, template, shape, start.network))
        self.run(model, self.stages(model))
        return Trained(model.onward, self.histories, base=base, savings=savings)

    def stages(self, model: TwoWay) -> list[Stage]:
        training, limit, rng = self.file.training, self.file.model.tokens, random.Random(self.file.seed)

        def ids(texts: Sequence[str]) -> list[Ids]:
            return [own[: limit - 1] for own in model.onward.tokenizer.encode(texts)]

        def pairs(found: Sequence[tuple[str, str]]) -> list[Texts]:
            return list(zip(ids([own[0] for own in found]), ids([own[1] for own in found]), strict=True))

        def replies(part: Sequence[Dialogue]) -> list[Texts]:
            return pairs([(e.history.turns[-1], e.reply) for e in exchanges(part)])

        said, styled = replies(self.job.train), ids(self.style.styled)
        tasks = [training.task(ThereAndBack(DIALOGUE), said, replies(self.job.valid), more=self.more(replies))]
        if training.transfer:
            tasks.append(training.task(ThereAndBack(TRANSFER), pairs(self.style.pairs)))
        if training.discriminators:
            tasks.append(training.task(Discrimination(styled=False), said))
            tasks.append(training.task(Discrimination(styled=True), [(own, rng.choice(said)[1]) for own in styled]))
        trips = (training.context_trip, True, styled), (training.reply_trip, False, [context for context, _ in said])
        dual = [
            training.task(
                RoundTrip(from_styled, training.multi_pass, training.discriminators, limit, training.top_k), texts
            )
            for on, from_styled, texts in trips
            if on
        ]
        # The validation loss is of plain dialogue alone, so it cannot tell which step has the best style.
        first = training.stage("Dialogue and transfer", tasks, epochs=None, steps=training.first_steps, floor=1.0)
        second = training.stage("Dual learning", tasks + dual, epochs=None, steps=training.steps, warmup=0.02)
        return [replace(stage, validations=1) for stage in (first, second) if stage.steps]

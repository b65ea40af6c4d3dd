"""The disentangled decoder (Zhao et al. 2020), in four stages of which only the last needs grounded dialogues."""

import math
import random
from collections.abc import Sequence
from functools import partial

from pydantic import Field

from lalia import hardware
from lalia.building.generation import Trained
from lalia.building.job import with_replies
from lalia.building.streaming import Make, everything
from lalia.console import note
from lalia.dialogue import Dialogue
from lalia.documents.reading import read_documents
from lalia.errors import LaliaError
from lalia.models.template import Window
from lalia.models.tokenizer import TextTokenizer
from lalia.networks.disentangled import Disentangled, Shape
from lalia.networks.own import plain_template
from lalia.objectives.experts import BothWays, Mixture, OneExpert
from lalia.objectives.next_token import NextToken
from lalia.systems import published
from lalia.systems.approaches import Count, Positive
from lalia.systems.corpus import Paths
from lalia.systems.published import Fitting, Published, examples_of, reply_room, turns_of
from lalia.text.knowledge import entries
from lalia.training import Stage, Task
from lalia.vocabulary.fresh import fresh_tokenizer

_PARTS = ("context", "language", "knowledge", "grounded")
_MODAL_VERBS = ("can", "could", "may", "might", "must", "shall", "should", "will", "would")


class Data(published.Data):
    dialogues: Paths = ()
    """Ungrounded ones."""
    documents: Paths = ()


class Training(Fitting):
    rate: Positive = 5e-4
    batch: Count = 64
    share: float = Field(default=1, gt=0, le=1)
    """Of the grounded dialogues."""
    context_epochs: float = Field(default=2, ge=0)
    language_epochs: float = Field(default=1, ge=0)
    knowledge_epochs: float = Field(default=2, ge=0)
    fine_tune: bool = False
    function_words: tuple[str, ...] = _MODAL_VERBS


class File(published.File):
    data: Data
    model: Shape = Shape()
    training: Training = Training()


class System(Published[File]):
    file_class, beams = File, 5

    def read(self) -> Sequence[Sequence[Dialogue]]:
        data, training, job = self.file.data, self.file.training, self.job
        if not any(dialogue.documents for dialogue in job.train):
            raise LaliaError(f'{job.train[0].place}: no "documents", here or later. data.train must be grounded.')
        for name, needed in (
            ("dialogues", training.context_epochs + training.language_epochs),
            ("documents", training.knowledge_epochs),
        ):
            if needed and not getattr(data, name):
                raise LaliaError(f"{self.path}: data.{name} is missing. Add it, or give its stages 0 epochs.")
        held, self._rest = self.other(data.dialogues)
        self._dialogues = with_replies(held) if data.dialogues else []
        documents = read_documents(self.paths(data.documents)).documents if data.documents else []
        self._sentences = entries([block.text for own in documents for block in own.blocks], job.language.code)
        return [self._dialogues, [Dialogue.of(*self._sentences)]]

    def train(self) -> Trained:
        job, shape = self.job, self.file.model
        known = entries([text for dialogue in job.train for text in dialogue.documents], job.language.code)
        texts = [*turns_of(job.train, self._dialogues), *self._sentences, *known]
        tokenizer = TextTokenizer(fresh_tokenizer(texts, shape.vocabulary))
        room = reply_room([len(ids) for ids in tokenizer.encode(turns_of(job.train)[:10_000])])
        with hardware.seeded(self.file.seed):
            model = Disentangled(tokenizer, plain_template(shape.history_tokens, room), shape)
        late = sum(value.numel() for name, value in model.named_parameters() if name.startswith("grounded"))
        note(
            f"{1 - late / sum(p.numel() for p in model.parameters()):.0%} of the parameters need no grounded dialogue."
        )
        self.run(model, self.early_stages(model), "ungrounded")
        self.run(model, [self.last_stage(model)])
        return Trained(model, self.histories, everything(self._dialogues, self._rest))

    def early_stages(self, model: Disentangled) -> list[Stage]:
        training, limit = self.file.training, self.file.model.sentence_tokens

        def turns(part: Sequence[Dialogue]) -> list[Window]:
            return [model.pair([], ids) for ids in model.tokenizer.encode(turns_of(part))]

        def task(part: str, make: Make[Window]) -> Task:
            return training.task(OneExpert(part), make(self._dialogues), more=examples_of(self._rest, make))

        sentences = [ids[:limit] for ids in model.tokenizer.encode(self._sentences) if len(ids) > 1]
        tasks = {
            "context": task("context", partial(NextToken.examples, model)),
            "language": task("language", turns),
            "knowledge": training.task(BothWays(), sentences),
        }
        return [
            training.stage(
                f"The {part} part", [own], epochs=epochs, frozen=[f"{other}_*" for other in _PARTS if other != part]
            )
            for part, own in tasks.items()
            if (epochs := getattr(training, f"{part}_epochs"))
        ]

    def last_stage(self, model: Disentangled) -> Stage:
        """A part whose own stage was left out is trained here."""
        training, job = self.file.training, self.job

        def examples(part: Sequence[Dialogue]) -> list[Window]:
            order = random.Random(0).sample(part, len(part))
            return NextToken.examples(model, order[: math.ceil(training.share * len(order))])

        function_words = [ids[0] for ids in model.tokenizer.encode(training.function_words) if len(ids) == 1]
        objective, valid = Mixture(function_words, training.batch), NextToken.examples(model, job.valid)
        task = training.task(objective, examples(job.train), valid, more=self.more(examples))
        frozen = [f"{part}_*" for part in _PARTS[:-1] if getattr(training, f"{part}_epochs") and not training.fine_tune]
        return training.stage("The grounded part", [task], frozen=frozen)

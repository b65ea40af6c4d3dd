"""PTKGC (Tao et al. 2021): one encoder learns passages and histories alike, and so can rank with knowledge."""

from collections.abc import Sequence
from functools import partial

from pydantic import Field

from lalia import hardware
from lalia.bot.settings import Knowledge
from lalia.building.generation import Trained
from lalia.building.job import with_replies
from lalia.data.cases import wrong_replies
from lalia.dialogue import Dialogue
from lalia.errors import LaliaError
from lalia.networks.matching import Encoding, lowest
from lalia.objectives.contrast import Contrast
from lalia.objectives.talks import Talk, ranked_talks, talks
from lalia.systems import published
from lalia.systems.approaches import Count, Positive
from lalia.systems.config import Section
from lalia.systems.corpus import Paths
from lalia.systems.published import Fitting, Published, turns_of

_TOKENS = 408, 104


class Data(published.Data):
    passages: Paths = ()
    """Queries with their passages, as questions and answers or as candidates."""


class Model(Section):
    base: str = "google-bert/bert-base-uncased"
    frozen_layers: int = Field(default=0, ge=0)
    vocabulary: Count = 30_000


class Training(Fitting):
    rate: Positive = 5e-6
    epochs: Positive = 2
    clip: Positive = 10
    passage_batch: Count = 8
    wrong_passages: int = Field(default=6, ge=0)
    wrong_histories: int = Field(default=1, ge=0)
    wrong_replies: Count = 12


class File(published.File):
    data: Data
    model: Model = Model()
    training: Training = Training()
    knowledge: Knowledge = Knowledge()


class System(Published[File]):
    file_class = File

    def read(self) -> Sequence[Sequence[Dialogue]]:
        data = self.file.data
        if self.file.training.wrong_passages and not data.passages:
            raise LaliaError(f"{self.path}: data.passages is missing. Add it, or set training.wrong_passages = 0.")
        given, self._rest = self.other(data.passages)
        self._passages, self._wrong = with_replies(given) if given else [], wrong_replies(given)
        return [given]

    def train(self) -> Trained:
        own, training, job = self.file.model, self.file.training, self.job
        with hardware.seeded(self.file.seed):
            model = Encoding(
                base := self.base(own.base), turns_of(job.train, self._passages), _TOKENS, own.vocabulary, deep=True
            )
        examples, valid, passages = (
            talks(model.tokenizer, part, self._wrong) for part in (job.train, job.valid, self._passages)
        )
        more = self.more(lambda part: talks(model.tokenizer, part, {}))
        tasks = [training.task(Contrast(examples, "reply", training.wrong_replies), examples, valid, more=more)]
        longer, more = _with_history(examples), self.more(lambda part: _with_history(talks(model.tokenizer, part, {})))
        if training.wrong_histories and len({talk.group for talk in longer}) > 1:
            tasks.append(training.task(Contrast(longer, "history", training.wrong_histories), longer, more=more))
        if training.wrong_passages:
            objective = Contrast(passages, "passage", training.wrong_passages)
            more = self._rest.parts(partial(ranked_talks, model.tokenizer)) if self._rest else None
            tasks.append(training.task(objective, passages, batch_examples=training.passage_batch, more=more))
        self.run(model, [training.stage("Matching", tasks, frozen=lowest(model.network, own.frozen_layers))])
        return Trained(model, self.histories, base=base, knowledge=self.file.knowledge)


def _with_history(found: Sequence[Talk]) -> list[Talk]:
    return [talk for talk in found if len(talk.context) > 1]

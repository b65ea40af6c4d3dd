"""MRG (Chen et al. 2021): writing replies, learned together with answering what the last turn left unsaid."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pydantic import Field
from transformers import BartConfig, BartForConditionalGeneration

from lalia import hardware
from lalia.building.generation import Trained
from lalia.building.job import with_replies
from lalia.building.streaming import everything
from lalia.console import in_batches, note
from lalia.data import read
from lalia.data.omissions import omitted
from lalia.dialogue import Dialogue, Message
from lalia.errors import LaliaError
from lalia.models.seq2seq import Seq2SeqModel
from lalia.models.template import Template, Window
from lalia.models.tokenizer import TextTokenizer
from lalia.models.writer import Writer
from lalia.networks import attentive
from lalia.networks.own import plain_template
from lalia.networks.reading import Reading, Shape
from lalia.objectives.answer_selection import AnswerSelection
from lalia.objectives.next_token import NextToken
from lalia.objectives.writing import written
from lalia.systems import published
from lalia.systems.approaches import Count, Positive
from lalia.systems.corpus import Paths
from lalia.systems.published import Fitting, Published, examples_of, reply_room, turns_of
from lalia.text.spans import is_span
from lalia.training import Task
from lalia.vocabulary.fresh import END, PAD, START, fresh_tokenizer

_QUESTION_TOKENS, _QUESTION_TURNS = 24, 3
_MADE_WEIGHT = 0.5


class Data(published.Data):
    dialogues: Paths = ()
    """Ordinary ones, to learn from first."""
    rewrites: Paths = ()
    """Dialogues whose `rewrite` is their last turn in full. Each gets a question from a trained generator."""


class Training(Fitting):
    batch: Count = 16
    clip: Positive = 2
    reading: float = Field(default=1, ge=0)
    """The weight of the second task."""
    no_question: float = Field(default=0.3, ge=0, le=1)
    """The share of the replies that are learned without their question, as a chat has none."""
    pre_training_epochs: Positive = 1
    question_epochs: Positive = 8


class File(published.File):
    data: Data
    model: Shape = Shape()
    training: Training = Training()


class System(Published[File]):
    file_class, beams = File, 4

    def read(self) -> Sequence[Sequence[Dialogue]]:
        data, shape, train = self.file.data, self.file.model, self.job.train
        if shape.hidden % (2 * shape.heads):
            raise LaliaError(f"{self.path}: model.hidden is {shape.hidden}. Make it a multiple of {2 * shape.heads}.")
        held, self._rest = self.other(data.dialogues)
        self._dialogues = with_replies(held) if data.dialogues else []
        self._rewrites = [
            own.with_extra(answer=text) for own in read(self.paths(data.rewrites)) if (text := omitted(own))
        ]
        if data.rewrites and not self._rewrites:
            raise LaliaError(f'{self.path}: no dialogue of data.rewrites has a "rewrite" that adds to its last turn.')
        self._reads = shape.network == "reading" and self.file.training.reading > 0
        if self._reads and not (asked := _asked(train)):
            raise LaliaError(
                f'{train[0].place}: no "question" and "answer", here or later. Add some, or set training.reading = 0.'
            )
        if self._reads and (apart := sum(not is_span(own.turns, own.unsaid or "") for own in asked)):
            note(
                f"{apart:,} of the {len(asked):,} answers are no span of one turn, so their longest pieces are marked."
            )
        return [self._dialogues, self._rewrites]

    def train(self) -> Trained:
        job, training = self.job, self.file.training
        texts = turns_of(job.train, self._dialogues, self._rewrites) + [own.question or "" for own in job.train]
        tokenizer = TextTokenizer(fresh_tokenizer(texts, self.file.model.vocabulary))
        room = reply_room([len(ids) for ids in tokenizer.encode([reply for own in job.train for reply in own.replies])])
        template = plain_template(self.file.model.history_tokens, room)
        with hardware.seeded(self.file.seed):
            model = self._network(tokenizer, template)
        made = self._with_questions(tokenizer, template) if self._reads and self._rewrites else []
        plain = partial(NextToken.examples, model)
        more = examples_of(self._rest, plain)
        early = [training.task(NextToken(), plain(self._dialogues), more=more)] if self._dialogues else []
        if early := early + self._reading(model, made + _asked(job.train) if made else [], []):
            self.run(
                model, [training.stage("Pre-training", early, epochs=training.pre_training_epochs, floor=0.3)], "early"
            )
        replies, valid = partial(self._replies, model), NextToken.examples(model, job.valid)
        tasks = [training.task(NextToken(), replies(job.train), valid, more=self.more(replies))]
        tasks += self._reading(model, _asked(job.train), _asked(job.valid), whole=True)
        # Or a few written questions would soon be learned by heart.
        tasks += [replace(own, weight=_MADE_WEIGHT * own.weight) for own in self._reading(model, made, [])]
        self.run(model, [training.stage("Replying and reading", tasks)])
        return Trained(model, self.histories, everything(self._dialogues, self._rest), selects=self._reads)

    def _network(self, tokenizer: TextTokenizer, template: Template) -> Writer:
        shape = self.file.model
        if shape.network == "reading":
            return Reading(tokenizer, template, shape)
        if shape.network == "seq2seq":
            return attentive.Attentive(tokenizer, template, self._plain(copies=False))
        sizes = {"layers": shape.layers, "attention_heads": shape.heads, "ffn_dim": 2 * shape.hidden}
        config = BartConfig.from_dict(
            {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in sizes.items()}
            | {
                "vocab_size": len(tokenizer),
                "d_model": shape.hidden,
                "dropout": shape.dropout,
                "forced_eos_token_id": None,
            }
            | {"pad_token_id": PAD, "bos_token_id": START, "eos_token_id": END, "decoder_start_token_id": START}
        )
        template = replace(
            template, max_tokens=min(template.max_tokens + template.reply_tokens, config.max_position_embeddings)
        )
        return Seq2SeqModel(BartForConditionalGeneration(config), tokenizer, template)

    def _plain(self, copies: bool) -> attentive.Shape:
        shape = self.file.model
        return attentive.Shape(
            shape.vocabulary, shape.hidden, shape.hidden, shape.dropout, shape.history_tokens, copies
        )

    def _replies(self, model: Writer, dialogues: Sequence[Dialogue]) -> list[Window]:
        rng, share = random.Random(self.file.seed), self.file.training.no_question
        return NextToken.examples(
            model, [own.with_extra(question=None) if rng.random() < share else own for own in dialogues]
        )

    def _reading(
        self, model: Writer, histories: Sequence[Dialogue], valid: Sequence[Dialogue], whole: bool = False
    ) -> list[Task]:
        """`whole` adds the training dialogues that are not held."""
        if not (self._reads and histories and isinstance(model, Reading)):
            return []
        training, example = self.file.training, partial(AnswerSelection.example, model)
        examples, held = [*map(example, histories)], [*map(example, valid)]
        more = self.more(lambda part: [*map(example, _asked(part))]) if whole else None
        return [training.task(AnswerSelection(), examples, held, weight=training.reading, more=more)]

    def _with_questions(self, tokenizer: TextTokenizer, template: Template) -> list[Dialogue]:
        """The question generator reads the last turns and then the answer, and may copy from them."""
        training = self.file.training

        def posed(history: Dialogue) -> Dialogue:
            return Dialogue.of(*history.turns[-_QUESTION_TURNS:], history.unsaid or "")

        def examples(dialogues: Sequence[Dialogue]) -> list[Window]:
            return NextToken.examples(
                asker, [posed(own).then(Message(own.question or "", "assistant")) for own in _asked(dialogues)]
            )

        def questions(part: Sequence[Dialogue]) -> list[str]:
            with hardware.autocast():
                return [
                    tokenizer.decode(ids)
                    for ids in written(asker, [asker.prompt(posed(own)) for own in part], _QUESTION_TOKENS)
                ]

        with hardware.seeded(self.file.seed):
            asker = attentive.Attentive(tokenizer, template, self._plain(copies=True))
        task = training.task(NextToken(), examples(self.job.train), examples(self.job.valid))
        self.run(asker, [training.stage("Asking", [task], epochs=training.question_epochs, rate=2e-3)], "asking")
        found = in_batches("Making questions", self._rewrites, questions, 512)
        return [own.with_extra(question=question) for own, question in zip(self._rewrites, found, strict=True)]


def _asked(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    """The history before the last reply, of those that have a question and its answer."""
    return [own.before(own.reply_indexes[-1]) for own in dialogues if own.question and own.unsaid]

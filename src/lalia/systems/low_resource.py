"""The low-resource study (Koukounas 2025): from a recipe to its stages."""

import copy
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from lalia.batching import Parts
from lalia.building.generation import Trained, batch_tokens, borrowed_examples, last_replies
from lalia.building.streaming import Make, Stream, everything, mixed
from lalia.data.cases import cases
from lalia.data.omissions import cloze_questions
from lalia.dialogue import Dialogue
from lalia.evaluation import observe
from lalia.evaluation.observations import Likelihood
from lalia.models import adapting
from lalia.models.base import prepare
from lalia.models.chat_format import hard_prompt
from lalia.models.hub import Checkpoint
from lalia.models.replying import ReplyModel
from lalia.models.shots import Shots
from lalia.models.template import Window
from lalia.models.thinning import thin
from lalia.objectives.distillation import Distillation
from lalia.objectives.next_token import NextToken
from lalia.systems.config import digest
from lalia.systems.corpus import Corpus
from lalia.systems.recipe import Recipe
from lalia.training import History, Stage, Task, train
from lalia.vocabulary.fit import Savings

_ADAM_BETAS = (0.9, 0.999)
_MAX_VOCABULARY_TURNS = 200_000
_TRANSFER_FOR_EACH_OWN = 2
"""A student also learns from this many borrowed passages or dialogues for each of its own."""
_SHARED_SETTINGS = {"prompt", "batch", "warmup_steps", "weight_decay", "patience", "validations", "loss", "whiten"}


class LowResource:
    """`checkpoint` gives the file for a stage's name. Runs that share a stage ask for the same name."""

    def __init__(self, recipe: Recipe, corpus: Corpus, checkpoint: Callable[[str], Path]) -> None:
        self._recipe, self._training, self._corpus, self._checkpoint = recipe, recipe.training, corpus, checkpoint
        self._histories: list[History] = []

    @property
    def model_settings(self) -> tuple[object, ...]:
        """Equal for the runs that can start from copies of one prepared model."""
        training = self._training
        return self._recipe.base, training.vocabulary, training.dropout, training.blanks, training.turnwise

    def prepare(self, base: Checkpoint) -> tuple[ReplyModel, Savings]:
        """The vocabulary is fitted to all the training data, whatever k is, so that perplexities compare."""
        training, corpus = self._training, self._corpus
        turns = [turn for dialogue in corpus.source + corpus.text for turn in dialogue.turns]
        return prepare(
            base,
            corpus.train,
            training.vocabulary,
            borrowed=lambda _: turns[:: len(turns) // _MAX_VOCABULARY_TURNS + 1],
            prompts=True,
            blanks=training.blanks,
            turnwise=training.turnwise,
            dropout=training.dropout,
        )

    def train(self, model: ReplyModel, savings: Savings) -> Trained:
        training, corpus = self._training, self._corpus
        if training.prompt:
            model.template = hard_prompt(model.template, model.tokenizer)
        self._shared_stages(model)
        before = self._source_likelihoods(model) if training.source == "first" else []
        if (own := corpus.sample(self._recipe.k, self._recipe.seed)) or training.source == "mixed":
            self._own_stage(model, own, savings)
            if training.student:
                model = self._student(model, own)
        after = before if before and not own else self._source_likelihoods(model)
        source = () if training.source == "none" else everything(corpus.source, corpus.source_rest)
        return Trained(model, self._histories, source, before, after)

    def _shared_stages(self, model: ReplyModel) -> None:
        """Those that depend on neither k nor the seed."""
        training, corpus = self._training, self._corpus
        rate, epochs = training.source_rate or training.rate, training.source_epochs or training.epochs
        data = {part: own for part, own in corpus.fingerprints.items() if "test" not in part}
        name = digest(self.model_settings, data, training.model_dump(include=_SHARED_SETTINGS), rate)
        if training.text:
            name = digest(name, "text", training.text_epochs)
            examples = borrowed_examples(model, corpus.text)
            self._run(model, self._stage("Plain text", examples, [], rate, training.text_epochs), f"text-{name}", 0)
        if training.source == "first":
            name = digest(name, "source", epochs)
            examples, valid = self._examples(model, corpus.source), NextToken.examples(model, corpus.source_valid)
            more = corpus.source_rest.parts(partial(self._streamed, model)) if corpus.source_rest else None
            self._run(model, self._stage("Source language", examples, valid, rate, epochs, more), f"source-{name}", 0)

    def _own_stage(self, model: ReplyModel, own: list[Dialogue], savings: Savings) -> None:
        training, corpus, seed = self._training, self._corpus, self._recipe.seed
        if training.shots:
            model.shots = Shots.of(own, training.shots)

        epochs, times, source, source_rest = training.epochs, 1, list[Dialogue](), None
        if training.source == "mixed":
            # Each side is passed over as often as it would be in two stages.
            epochs, source, source_rest = training.source_epochs or epochs, corpus.source, corpus.source_rest
            times = max(round(training.epochs / epochs), 1)

        def made(part: Sequence[Dialogue]) -> list[Window]:
            part = corpus.as_held(part)
            questions = last_replies(model, cloze_questions(part)) if training.reading else []
            return (self._examples(model, part) + questions) * times

        rate = training.rate
        adapted: AbstractContextManager[None] = nullcontext()
        if training.tuning == "lora":
            new_rows = range(savings.size_after - savings.new_pieces, savings.size_after)
            rate, adapted = training.lora_rate, adapting.lora(model, training.lora_rank, new_rows, seed)
        elif training.tuning == "soft-prompt":
            rate, adapted = training.soft_rate, adapting.soft_prompt(model, training.soft_tokens, seed)
        with adapted:
            examples, valid = made(own) + self._examples(model, source), NextToken.examples(model, corpus.valid)
            rest: list[tuple[Stream | None, Make[Window]]]
            rest = [(corpus.more(self._recipe.k), made), (source_rest, partial(self._streamed, model))]
            streams, more = [(lines, make) for lines, make in rest if lines], None
            if streams and source:  # Or the smaller side would be seen only at the start of each pass.
                examples, more = [], mixed(streams, examples)
            elif streams:
                more = mixed(streams)
            self._run(model, self._stage("Target language", examples, valid, rate, epochs, more), "target", seed)

    def _student(self, teacher: ReplyModel, own: list[Dialogue]) -> ReplyModel:
        training, corpus = self._training, self._corpus
        student = copy.deepcopy(teacher)
        thin(student, training.student or 1)
        more = (corpus.text or corpus.source)[: _TRANSFER_FOR_EACH_OWN * len(own)]
        examples = self._examples(teacher, own) + borrowed_examples(teacher, more)
        stage = self._stage(
            "Student", examples, NextToken.examples(teacher, corpus.valid), training.rate, training.epochs
        )
        task = replace(stage.tasks[0], objective=Distillation(teacher, training.teacher_weight))
        self._run(student, replace(stage, tasks=[task]), "student", self._recipe.seed)
        return student

    def _examples(self, model: ReplyModel, dialogues: Sequence[Dialogue]) -> list[Window]:
        """Where each reply has a window of its own, a loss on every token would count early turns many times."""
        training = self._training
        every = training.loss == "all" if training.loss else not (training.prompt or model.shots)
        return borrowed_examples(model, dialogues) if every else NextToken.examples(model, dialogues)

    def _streamed(self, model: ReplyModel, part: Sequence[Dialogue]) -> list[Window]:
        return self._examples(model, self._corpus.as_held(part))

    def _stage(
        self,
        name: str,
        examples: list[Window],
        valid: list[Window],
        rate: float,
        epochs: float,
        more: Parts[Window] | None = None,
    ) -> Stage:
        training = self._training
        task = Task(
            NextToken(), examples, valid, batch_size=2 * batch_tokens(), batch_examples=training.batch, more=more
        )
        return Stage(
            name,
            [task],
            epochs=epochs,
            rate=rate,
            warmup=0,
            warmup_steps=training.warmup_steps or None,
            betas=_ADAM_BETAS,
            weight_decay=training.weight_decay,
            whiten=training.whiten,
            validations=training.validations or math.ceil(epochs),
            patience=training.patience,
        )

    def _run(self, model: ReplyModel, stage: Stage, name: str, seed: int) -> None:
        """A stage that another process is training is waited for, and a finished one is only loaded."""
        path = self._checkpoint(name)
        with FileLock(path.with_suffix(".lock")):
            self._histories += train(model, [stage], seed, path)

    def _source_likelihoods(self, model: ReplyModel) -> list[Likelihood]:
        return observe.in_training(model, cases(self._corpus.source_test))

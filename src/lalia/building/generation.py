"""How a build trains its generator: on what it borrows, then on its own dialogues."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

from lalia import hardware
from lalia.augmenting.noise import with_assistant
from lalia.bot.settings import Knowledge
from lalia.building import calibration
from lalia.building.budget import Budget
from lalia.building.counting import FITTED_TOKENS
from lalia.building.job import Job
from lalia.building.made import is_grounded, made_dialogues, made_texts, plain_beside
from lalia.building.streaming import Stream
from lalia.building.workspace import Workspace
from lalia.console import note
from lalia.data.cases import cases
from lalia.dialogue import Dialogue
from lalia.evaluation import observe
from lalia.evaluation.metrics import metric
from lalia.evaluation.observations import Likelihood, Observations
from lalia.models.base import cost_of, prepare
from lalia.models.hub import Checkpoint
from lalia.models.replying import ReplyModel
from lalia.models.template import Window
from lalia.models.writer import Writer
from lalia.networks.matching import Matching
from lalia.objectives.next_token import NextToken
from lalia.training import History, Stage, Task, train
from lalia.vocabulary.fit import Savings

EPOCHS, EPOCHS_WITH_NEW_ROWS = 2, 3
MIN_STEPS = 100
"""A very small data set is passed over more often, until its best validation loss."""
GENERATOR_SHARE = 0.7
"""About how much of the whole budget trains the generator."""
MIN_BORROWING_SHARE = 0.1
_CPU_BATCH, _GPU_BATCH = 768, 2_048
_STEPS_AN_EPOCH = 150
"""Batches shrink, down to half, to make this many."""
_VALIDATED_SHARE, _LEAST_VALIDATED = 0.12, 1_000
"""The most tokens to validate on, as a share of those that there is time to train on; and the fewest."""
# Tuned on XLM-R (a rate of 1.6e-4, and 6e-5 with blanks) and SmolLM2-135M (7e-4).
_RATE_SCALE, _NEW_ROWS_FACTOR, _BLANKS_FACTOR = 2.1, 8.0, 0.38
_BLANKS_ROWS_FACTOR = 0.15
"""Filling blanks uses the pretrained rows as they are, and Adam would wear down those of rare pieces."""
_BORROWING_FLOOR = 0.3
_CHARACTERS_A_TOKEN = 3.5
_SOURCE_CASES, _VALIDATED_A_CASE = 150, 80
"""The most source replies that show what is forgotten, and the tokens of validation for each."""
_SECONDS_A_HASH = 6e-4
"""Reading a streamed dialogue again, so that `eval` can recognise it."""


@dataclass(frozen=True)
class Trained:
    model: Writer | Matching
    histories: list[History]
    source: Iterable[Dialogue] = ()
    """The other dialogues that it learned from."""
    before: list[Likelihood] = field(default_factory=list)
    """Of source dialogues that were set aside, before the stage in the bot's own language."""
    after: list[Likelihood] = field(default_factory=list)
    base: Checkpoint | None = None
    savings: Savings | None = None
    knowledge: Knowledge | None = None
    selects: bool = False
    grounded: bool = False
    """It was trained to read knowledge as a system message."""

    @property
    def forgetting(self) -> dict[str, float] | None:
        scored = (("before", self.before), ("after", self.after))
        return {when: metric("bits_per_char").value(Observations(own)) for when, own in scored if own} or None


class Generation:
    def __init__(self, job: Job, workspace: Workspace, budget: Budget) -> None:
        self._job, self._workspace, self._budget, self._hashing = job, workspace, budget, 0.0
        if workspace.get("flops") is None:
            workspace.record("blanks", job.blanks)
            workspace.record("paced", True)
            workspace.record("flops", hardware.flops())

    def prepare(self, base: Checkpoint) -> tuple[ReplyModel, Savings]:
        def borrowed(cost: int) -> list[str]:
            turns = [turn for dialogue in self._borrowed(cost) for turn in dialogue.turns]
            return turns + made_texts(self._job)

        # A build that was begun in format 1 has no such record, and goes on as it began.
        job, blanks = self._job, bool(self._workspace.get("blanks"))
        return prepare(
            base, job.train, job.settings.vocabulary, self._tokens, borrowed=borrowed, blanks=blanks, turnwise=True
        )

    def train(self, model: ReplyModel, savings: Savings) -> Trained:
        job, settings = self._job, self._job.settings
        characters = self._tokens(cost_of(model)) * _CHARACTERS_A_TOKEN
        made = made_dialogues(job, self._workspace.bot, characters)
        plain = plain_beside(job, made, characters)
        # A build that an earlier release began has no such record, and its checkpoint needs the same batches.
        tokens = self._by_clock(cost_of(model)) if self._workspace.get("paced") else math.inf
        own = generator_stage(model, savings, plain, job.valid, settings.steps, settings.rate, made, tokens)
        seconds = self._spare_seconds(model, own)
        borrowed, histories, held_out = [] if seconds == 0 else self._borrowed(cost_of(model)), [], []
        if borrowed:
            stage = _borrowing(model, own, borrowed, seconds)
            histories = train(model, [stage], settings.seed, self._workspace.checkpoint_of("borrowed"))
            count = min(_validated(tokens) / _VALIDATED_A_CASE, _SOURCE_CASES)
            held_out = cases(job.borrowed.source_valid)[: int(count)]
        elif job.borrowed:
            note(
                "The generator has time only for the bot's own dialogues, not --source or --text. Give more --minutes."
            )
        before, source = observe.in_training(model, held_out), chain(job.borrowed.source_among(borrowed))
        if job.rest and (spare := self._tokens(cost_of(model)) - sum(map(len, own.tasks[0].train))) > 0:
            lines = job.rest.cut_to(spare, lambda part: sum(map(len, _windows(model, part))))
            histories += self._stream(model, own, lines, spare)
            own = replace(own, epochs=1, steps=own.steps and max(own.steps - histories[-1].step, 1))
            source = chain(source, lines.dialogues())
        histories += train(
            model, [replace(own, seconds=self._seconds(model))], settings.seed, self._workspace.checkpoint
        )
        passes = histories[-1].examples / len(own.tasks[0].train)
        note(f"Trained the generator for {histories[-1].step:,} steps, {passes:.1f} passes.")
        calibration.calibrate(model, own.tasks[0].valid)
        return Trained(
            model, histories, source, before, observe.in_training(model, held_out), grounded=is_grounded(job)
        )

    def _stream(self, model: ReplyModel, own: Stage, lines: Stream, tokens: float) -> list[History]:
        """What there is time for, beyond one pass over the dialogues that are held."""
        share, seconds = tokens / self._tokens(cost_of(model)), self._seconds(model)
        task = Task(NextToken(), (), batch_size=batch_tokens(), more=lines.parts(partial(_windows, model)))
        self._hashing = _SECONDS_A_HASH * len(lines)
        stage = replace(
            own,
            name="Training on the rest of the file",
            tasks=[task],
            steps=own.steps and math.ceil(share * own.steps),
            epochs=1,
            seconds=seconds and share * max(seconds - self._hashing, 0),
            floor=_BORROWING_FLOOR,
        )
        return train(model, [stage], self._job.settings.seed, self._workspace.checkpoint_of("rest"))

    def _tokens(self, cost: int) -> float:
        """How many tokens the generator will train on."""
        return min((self._job.settings.steps or math.inf) * batch_tokens(), self._by_clock(cost))

    def _by_clock(self, cost: int) -> float:
        return GENERATOR_SHARE * (self._job.settings.seconds or math.inf) * self._speed(cost)

    def _speed(self, cost: int) -> float:
        """A rough forecast of tokens a second: six operations a parameter, at about half the device's peak."""
        return 0.55 * float(self._workspace.get("flops")) / (6 * cost)

    def _seconds(self, model: ReplyModel) -> float | None:
        """After training come saving and loading, which grow with the weights, and tuning, which takes what it gets."""
        size, budget = model.network.num_parameters(), self._budget
        calibrating = (FITTED_TOKENS + min(calibration.TOKENS, _validated(self._by_clock(cost_of(model))))) / 3
        closing = 5 + size / 2e7 + (calibrating + 16 * model.template.reply_tokens) / self._speed(cost_of(model))
        return budget.share(keeping=self._hashing + closing + min(0.05 * (budget.seconds or 0), 3 * closing))

    def _borrowed(self, cost: int) -> list[Dialogue]:
        """Somewhat more than there is time for, or nothing if that is too little to matter."""
        job, characters = self._job, self._tokens(cost) * _CHARACTERS_A_TOKEN / GENERATOR_SHARE
        own = sum(len(turn) for dialogue in job.train for turn in dialogue.turns)
        own *= 1 + len(job.rest or ()) // len(job.train)
        spare = characters if job.settings.steps else characters - _own_part(own, characters, EPOCHS)
        return job.borrowed.best(spare) if spare >= MIN_BORROWING_SHARE * characters else []

    def _spare_seconds(self, model: ReplyModel, own: Stage) -> float | None:
        """For borrowing, of what the scorer has left. A build that goes on after a stop keeps to what it began."""
        if (seconds := self._seconds(model)) is None:
            return None
        a_pass = 1.25 * sum(map(len, own.tasks[0].train)) / self._speed(cost_of(model))
        spare = seconds / 2 if own.epochs is None else seconds - _own_part(a_pass, seconds, own.epochs)
        least = max(MIN_BORROWING_SHARE * seconds, 1.0)
        if self._workspace.checkpoint_of("borrowed").exists() or own.epochs is None:
            return max(spare, least)
        return 0 if spare < least or self._workspace.checkpoint.exists() else spare


def _borrowing(model: ReplyModel, own: Stage, borrowed: Sequence[Dialogue], seconds: float | None) -> Stage:
    """It ends while the rate is still up, as the next stage goes on from it."""
    examples = borrowed_examples(model, borrowed)
    task = Task(NextToken(), examples, batch_size=_batch_size(examples))
    name = "Training on borrowed data"
    return replace(own, name=name, tasks=[task], epochs=1, seconds=seconds, warmup=0.04, floor=_BORROWING_FLOOR)


def _windows(model: ReplyModel, dialogues: Sequence[Dialogue]) -> list[Window]:
    return NextToken.examples(model, map(Dialogue.answered, dialogues), openings=True)


def _own_part(a_pass: float, everything: float, epochs: float) -> float:
    """A first pass over the bot's own dialogues beats anything borrowed. Later ones may take up to half."""
    return min(epochs * a_pass, max(a_pass, everything / 2))


def batch_tokens() -> int:
    """As few as keep the device busy: with little data, more updates beat larger ones."""
    return _CPU_BATCH if hardware.device().type == "cpu" else _GPU_BATCH


def borrowed_examples(model: ReplyModel, dialogues: Sequence[Dialogue]) -> list[Window]:
    """With a loss on every token. Two people talking take the roles that an assistant's template needs."""
    roles = not (model.template.alternate or model.template.last or model.network.config.is_encoder_decoder)
    return NextToken.examples(model, map(with_assistant, dialogues) if roles else dialogues, every_token=True)


def last_replies(model: Writer, dialogues: Iterable[Dialogue]) -> list[Window]:
    return [window for own in dialogues for window in model.windows(own, [len(own.messages) - 1])]


def generator_stage(
    model: ReplyModel,
    savings: Savings,
    train: Sequence[Dialogue],
    valid: Sequence[Dialogue],
    steps: int | None = None,
    rate: float | None = None,
    made: Sequence[Dialogue] = (),
    tokens: float = math.inf,
) -> Stage:
    """If there is time for only few `tokens`, the batches are smaller, and so is the validation."""
    examples = NextToken.examples(model, train, openings=True) + last_replies(model, made)
    held = NextToken.examples(model, valid)
    held = held[:: int(sum(map(len, held)) / _validated(tokens)) + 1]
    task = Task(NextToken(), examples, held, batch_size=_batch_size(examples, tokens))
    usual = EPOCHS_WITH_NEW_ROWS if savings.extended else EPOCHS
    epochs = None if steps else max(usual, min(MIN_STEPS * task.batch_size / sum(map(len, examples)), 4 * usual))
    rate = rate or _rate(model)
    factor = _NEW_ROWS_FACTOR if savings.extended else 1.0 if model.template.blank is None else _BLANKS_ROWS_FACTOR
    return Stage("Training the generator", [task], steps, epochs, rate=rate, embedding_factor=factor, whiten=True)


def _validated(tokens: float) -> float:
    return max(_VALIDATED_SHARE * tokens, _LEAST_VALIDATED)


def _batch_size(examples: Sequence[Window], tokens: float = math.inf) -> int:
    return min(max(int(min(sum(map(len, examples)), tokens)) // _STEPS_AN_EPOCH, batch_tokens() // 2), batch_tokens())


def _rate(model: ReplyModel) -> float:
    """Adam moves a weight by about the rate, so larger weights and narrower layers take a higher one."""
    spread = statistics.median(float(p.detach().std()) for p in model.parameters() if p.ndim == 2)
    factor = 1 if model.template.blank is None else _BLANKS_FACTOR
    return factor * _RATE_SCALE * spread / int(model.network.get_output_embeddings().in_features)

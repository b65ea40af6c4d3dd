"""The steps of a build, in order."""

from collections import Counter
from dataclasses import asdict
from importlib.metadata import version
from typing import Protocol

from pydantic import TypeAdapter

from lalia import hardware
from lalia.bot.bot import Bot
from lalia.bot.manifest import Base, Manifest
from lalia.building.budget import Budget
from lalia.building.generation import Generation, Trained
from lalia.building.job import DEFAULT_MINUTES, Job
from lalia.building.report import write_report
from lalia.building.retrieval import build_retrieval
from lalia.building.tuning import tune
from lalia.building.workspace import Workspace
from lalia.console import clock, note
from lalia.data.seen import Seen
from lalia.files import writing
from lalia.models import presets
from lalia.models.encoder import SentenceEncoder
from lalia.models.hub import Checkpoint, fetch
from lalia.models.replying import ReplyModel
from lalia.runtime.opening import Opener
from lalia.training import History
from lalia.training.loop import single_accelerator
from lalia.vocabulary.fit import Savings

RETRIEVAL_SHARE = 0.25
# Two checkpoints, while one replaces the other, of weights, two moments and the best weights; and the compiled bot.
_BYTES_A_PARAMETER = 2 * 16 + 4


class System(Protocol):
    """What makes a bot's generator."""

    def prepare(self, base: Checkpoint) -> tuple[ReplyModel, Savings]: ...

    def train(self, model: ReplyModel, savings: Savings) -> Trained: ...


def build(job: Job, workspace: Workspace, budget: Budget, system: System | None = None) -> Bot:
    settings, system = job.settings, system or Generation(job, workspace, budget)
    single_accelerator()
    with budget.paused():
        bases = {"generator": fetch(_base(job)), "encoder": fetch(settings.encoder or presets.SENTENCE_ENCODER)}
    model, savings = system.prepare(bases["generator"])
    note(
        f"Vocabulary: {savings.size_before:,} pieces to {savings.size_after:,} ({savings.new_pieces:,} new); "
        f"{savings.tokens_a_word_before:.2f} tokens a word to {savings.tokens_a_word_after:.2f}."
    )
    scorer_history, own_replies = _retrieval(job, bases["encoder"], model, workspace, budget)
    trained = system.train(model, savings)
    with writing(workspace.bot):
        trained.model.save(workspace.bot / "generator")
        Seen.of([*job.train, *job.valid, *trained.source]).save(workspace.bot)
    _manifest(job, bases, savings, trained.forgetting).save(workspace.bot)
    histories = [*trained.histories, scorer_history]
    del model, trained

    bot = Bot(workspace.bot, building=True)
    whole_index, bot.index = bot.index, bot.index.first(own_replies)
    findings = tune(bot, job, budget)
    bot.index = whole_index
    bot.manifest.save(workspace.bot)
    write_report(bot, workspace.out.resolve().name, savings, histories, findings)
    workspace.publish()
    bot.folder = workspace.out
    note(f"Built {workspace.out} in {clock(budget.spent)}.")
    if budget.seconds is not None and budget.spent > budget.seconds:
        note("That is over --minutes: loading and saving these models alone take about that long here.")
    return bot


def _base(job: Job) -> str:
    if job.settings.base is not None:
        return job.settings.base
    replies = sum(len(dialogue.reply_indexes) for dialogue in job.train)
    name = presets.choose(hardware.gpu_gigabytes(), job.settings.minutes or DEFAULT_MINUTES, replies)
    note(f"Base model: {name} ({presets.PRESETS[name].model}), chosen for this {hardware.device().type.upper()}.")
    return name


def _retrieval(
    job: Job, base: Checkpoint, model: ReplyModel, workspace: Workspace, budget: Budget
) -> tuple[History, int]:
    if workspace.get("retrieval") is None:
        encoder = SentenceEncoder.from_base(base)
        turns = sum(len(dialogue.messages) for dialogue in job.train)
        for_retrieval = 4 * encoder.network.num_parameters() + 8 * encoder.width * turns
        workspace.require_space(
            (_BYTES_A_PARAMETER + 4 * bool(job.borrowed)) * model.network.num_parameters() + for_retrieval
        )
        with writing(workspace.bot):
            encoder.save(workspace.bot / "scorer" / "encoder")
        del encoder
        reader = Opener(workspace.bot, [turn for own in job.train for turn in own.turns], building=True).encoder()
        history, replies = build_retrieval(job, reader, workspace.bot, budget.share(RETRIEVAL_SHARE))
        workspace.record("retrieval", [asdict(history), replies])
    return TypeAdapter(tuple[History, int]).validate_python(workspace.get("retrieval"))


def _manifest(
    job: Job, bases: dict[str, Checkpoint], savings: Savings, forgetting: dict[str, float] | None
) -> Manifest:
    turns = Counter(turn for dialogue in job.train for turn in dialogue.turns[:-1])
    return Manifest(
        versions={name: version(name) for name in ("lalia", "torch", "transformers", "tokenizers")},
        language=job.language,
        bases={part: Base(name=base.name, revision=base.revision) for part, base in bases.items()},
        data=job.fingerprints,
        settings=job.recipe
        or {name: value for name, value in asdict(job.settings).items() if name not in ("base", "encoder")},
        tokens_a_word=savings.tokens_a_word_after,
        decoding=job.decoding,
        forgetting=forgetting,
        # A short and common turn says the least about what follows it.
        neutral_turn=max(turns, key=lambda turn: turns[turn] / len(turn) ** 2),
    )

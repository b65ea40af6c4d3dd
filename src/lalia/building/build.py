"""The steps of a build, in order."""

from collections import Counter
from dataclasses import asdict, replace
from importlib.metadata import version

from pydantic import TypeAdapter

from lalia import hardware
from lalia.bot.bot import Bot
from lalia.bot.manifest import Base, Manifest
from lalia.building.budget import Budget
from lalia.building.generation import batch_tokens, generator_stage, tokens_a_second
from lalia.building.job import DEFAULT_MINUTES, Job
from lalia.building.report import write_report
from lalia.building.retrieval import build_retrieval
from lalia.building.tuning import tune
from lalia.building.workspace import Workspace
from lalia.console import clock, note
from lalia.files import writing
from lalia.models import presets
from lalia.models.base import prepare
from lalia.models.causal import CausalModel
from lalia.models.encoder import SentenceEncoder
from lalia.models.hub import Checkpoint, fetch
from lalia.training import History, train
from lalia.training.loop import single_accelerator
from lalia.vocabulary.fit import Savings

RETRIEVAL_SHARE = 0.25
GENERATOR_SHARE = 0.7
"""About how much of the whole budget trains the generator."""
# Two checkpoints, while one replaces the other, of weights, two moments and the best weights; and the bot.
_BYTES_A_PARAMETER = 2 * 16 + 2


def build(job: Job, workspace: Workspace, budget: Budget) -> Bot:
    settings = job.settings
    single_accelerator()
    with budget.paused():
        bases = {"generator": fetch(_base(job)), "encoder": fetch(settings.encoder or presets.SENTENCE_ENCODER)}
    if workspace.get("flops") is None:
        workspace.record("flops", hardware.flops())
    model, savings = prepare(bases["generator"], job.train, settings.vocabulary, lambda n: _tokens(job, workspace, n))
    note(
        f"Vocabulary: {savings.size_before:,} pieces to {savings.size_after:,} ({savings.new_pieces:,} new); "
        f"{savings.tokens_a_word_before:.2f} tokens a word to {savings.tokens_a_word_after:.2f}."
    )
    scorer_history, own_replies = _retrieval(job, bases["encoder"], model, workspace, budget)
    history = _generation(job, model, savings, workspace, budget)
    del model
    _manifest(job, bases, savings).save(workspace.bot)

    bot = Bot.load(workspace.bot)
    whole_index, bot.index = bot.index, bot.index.first(own_replies)
    findings = tune(bot, job, budget)
    bot.index = whole_index
    bot.manifest.save(workspace.bot)
    write_report(bot, workspace.out.resolve().name, savings, [history, scorer_history], findings)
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


def _tokens(job: Job, workspace: Workspace, parameters: int) -> float:
    """How many tokens the generator will train on."""
    steps, seconds = job.settings.steps, job.settings.seconds
    by_steps = [steps * batch_tokens()] if steps else []
    by_time = [GENERATOR_SHARE * seconds * tokens_a_second(workspace.get("flops"), parameters)] if seconds else []
    return min(by_steps + by_time)


def _retrieval(
    job: Job, base: Checkpoint, model: CausalModel, workspace: Workspace, budget: Budget
) -> tuple[History, int]:
    if workspace.get("retrieval") is None:
        encoder = SentenceEncoder.from_base(base)
        turns = sum(len(dialogue.messages) for dialogue in job.train)
        for_retrieval = 2 * encoder.network.num_parameters() + 8 * encoder.width * turns
        workspace.require_space(_BYTES_A_PARAMETER * model.network.num_parameters() + for_retrieval)
        history, replies = build_retrieval(job, encoder, workspace.bot, budget.share(RETRIEVAL_SHARE))
        workspace.record("retrieval", [asdict(history), replies])
    return TypeAdapter(tuple[History, int]).validate_python(workspace.get("retrieval"))


def _generation(job: Job, model: CausalModel, savings: Savings, workspace: Workspace, budget: Budget) -> History:
    stage = generator_stage(model, savings, job.train, job.valid, job.settings.steps, job.settings.rate)
    # After training come saving and loading, which grow with the weights, and tuning, which takes what it is given.
    size = model.network.num_parameters()
    closing = (
        5 + size / 2e7 + (4_000 + 16 * model.template.reply_tokens) / tokens_a_second(workspace.get("flops"), size)
    )
    seconds = budget.share(keeping=closing + min(0.08 * (budget.seconds or 0), 6 * closing))
    (history,) = train(model, [replace(stage, seconds=seconds)], job.settings.seed, workspace.checkpoint)
    note(f"Trained the generator for {history.step:,} steps, {history.examples / len(job.train):.1f} passes.")
    with writing(workspace.bot):
        model.save(workspace.bot / "generator")
    return history


def _manifest(job: Job, bases: dict[str, Checkpoint], savings: Savings) -> Manifest:
    turns = Counter(turn for dialogue in job.train for turn in dialogue.turns[:-1])
    return Manifest(
        versions={name: version(name) for name in ("lalia", "torch", "transformers", "tokenizers")},
        language=job.language,
        bases={part: Base(name=base.name, revision=base.revision) for part, base in bases.items()},
        data=job.fingerprints,
        settings={name: value for name, value in asdict(job.settings).items() if name not in ("base", "encoder")},
        tokens_a_word=savings.tokens_a_word_after,
        # A short and common turn says the least about what follows it.
        neutral_turn=max(turns, key=lambda turn: turns[turn] / len(turn) ** 2),
    )

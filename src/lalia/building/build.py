"""The steps of a build, in order."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import chain
from typing import Protocol

from pydantic import TypeAdapter

from lalia import hardware
from lalia.bot.bot import Bot
from lalia.bot.manifest import Base, Documents, Manifest
from lalia.building.budget import Budget
from lalia.building.generation import Generation, Trained
from lalia.building.job import DEFAULT_MINUTES, Job
from lalia.building.library import add_documents, add_reader, drop_other_documents, fetch_reader, sample_of
from lalia.building.report import write_report
from lalia.building.retrieval import build_retrieval
from lalia.building.scorer import tune_scorer
from lalia.building.styles import write_styles
from lalia.building.tuning import tune
from lalia.building.workspace import Workspace
from lalia.console import clock, note
from lalia.data.seen import Seen
from lalia.documents.faithful import function_words
from lalia.documents.phrases import has_phrases, phrase
from lalia.files import writing
from lalia.models import presets
from lalia.models.encoder import SentenceEncoder
from lalia.models.hub import Checkpoint, fetch
from lalia.models.replying import ReplyModel
from lalia.models.sentences import SentenceReader
from lalia.models.writer import Writer
from lalia.runtime.opening import Opener
from lalia.training import History
from lalia.training.loop import require_no_fp16
from lalia.vocabulary.fit import Savings

RETRIEVAL_SHARE, DOCUMENTS_SHARE = 0.25, 0.4
# Two checkpoints, while one replaces the other, of weights, two moments and the best weights; and the compiled bot.
_BYTES_A_PARAMETER = 2 * 16 + 4
_CLOSING_SECONDS = 10.0


class System(Protocol):
    """What makes a bot's generator from a base model."""

    def prepare(self, base: Checkpoint) -> tuple[ReplyModel, Savings]: ...

    def train(self, model: ReplyModel, savings: Savings) -> Trained: ...


def build(job: Job, workspace: Workspace, budget: Budget, system: System | None = None) -> Bot:
    if not job.train:
        return assemble(job, workspace, budget, None)
    system = system or Generation(job, workspace, budget)
    require_no_fp16()
    with budget.paused():
        base = fetch(_base(job))
        _helpers(job)
    prepared = [system.prepare(base)]
    savings = prepared[0][1]
    note(
        f"Vocabulary: {savings.size_before:,} pieces to {savings.size_after:,} ({savings.new_pieces:,} new); "
        f"{savings.tokens_a_word_before:.2f} tokens a word to {savings.tokens_a_word_after:.2f}."
    )
    space = (_BYTES_A_PARAMETER + 4 * bool(job.borrowed)) * prepared[0][0].network.num_parameters()
    # The list lets go of the model, so that it is freed before the bot is opened.
    return assemble(
        job, workspace, budget, lambda: replace(system.train(*prepared.pop()), base=base, savings=savings), space
    )


def assemble(
    job: Job, workspace: Workspace, budget: Budget, train: Callable[[], Trained] | None, space: int = 0
) -> Bot:
    """Make all that goes around what `train` gives, which needs `space` bytes. Without it, there are only documents."""
    with budget.paused():
        encoder, reader = _helpers(job)
    manifest, folder = _manifest(job, encoder), workspace.bot
    if not workspace.get("encoder") and workspace.get("retrieval") is None:
        _save_encoder(job, encoder, workspace, space)
    if job.library and reader:
        if workspace.get("documents") is None:
            add_reader(reader, folder, _texts(job))
            seconds = budget.share(DOCUMENTS_SHARE) if train else budget.share(keeping=_CLOSING_SECONDS)
            found = add_documents(
                job.library.shelf, job.library.kept, job.language, _encoder(job, workspace), folder, seconds
            )
            workspace.record("documents", found.model_dump())
        manifest.documents, manifest.bases["reader"] = Documents(**workspace.get("documents")), _named(reader)
        drop_other_documents(folder, manifest.documents)
    histories, savings, own_replies = list[History](), None, 0
    if train:
        # A build's generator takes the time that the scorer leaves. A recipe has no clock, so it need not wait.
        early = _saved(train(), job, manifest, workspace) if job.recipe else None
        scorer_history, own_replies = _retrieval(job, workspace, budget)
        if workspace.get("tuned") is None:
            workspace.record("tuned", [asdict(own) for own in tune_scorer(job, workspace, budget)])
        tuned = TypeAdapter(list[History]).validate_python(workspace.get("tuned"))
        manifest.parts += ["replies", *["tuned"] * bool(tuned), *["styles"] * bool(job.styles)]
        write_styles(job, folder)
        histories, savings = early or _saved(train(), job, manifest, workspace)
        histories = [*histories, scorer_history, *tuned]
    manifest.save(folder)

    bot, findings = Bot(folder, building=True), None
    if train:
        whole_index, bot.chatter.index = bot.index, bot.index.first(own_replies)
        findings = tune(bot, job, budget)
        bot.chatter.index = whole_index
        if "generator" in manifest.parts and bot.generator.counts:
            with writing(folder):
                bot.generator.counts.save(folder)
            bot.manifest.parts.append("counts")
        bot.manifest.save(folder)
    write_report(bot, workspace.out.resolve().name, savings, histories, findings)
    workspace.publish()
    bot.folder = workspace.out
    note(f"Built {workspace.out} in {clock(budget.spent)}.")
    if budget.seconds is not None and budget.spent > budget.seconds:
        note("That is over --minutes: this machine needs longer to load, save and check the models.")
    return bot


def _base(job: Job) -> str:
    if job.settings.base is not None:
        return job.settings.base
    replies = sum(len(dialogue.reply_indexes) for dialogue in job.train)
    name = presets.choose(hardware.gpu_gigabytes(), job.settings.minutes or DEFAULT_MINUTES, replies)
    note(f"Base model: {name} ({presets.PRESETS[name].model}), chosen for this {hardware.device().type.upper()}.")
    return name


def _helpers(job: Job) -> tuple[Checkpoint, Checkpoint | None]:
    """The sentence encoder and, for documents, the reader."""
    encoder = fetch(job.settings.encoder or presets.SENTENCE_ENCODER)
    return encoder, fetch_reader(job.library.reader) if job.library else None


def _texts(job: Job) -> list[str]:
    return [turn for own in job.train for turn in own.turns] + (sample_of(job.library.shelf) if job.library else [])


def _encoder(job: Job, workspace: Workspace) -> SentenceReader:
    return Opener(workspace.bot, _texts(job), building=True).encoder()


def _save_encoder(job: Job, base: Checkpoint, workspace: Workspace, space: int) -> None:
    encoder = SentenceEncoder.from_base(base)
    turns = sum(len(dialogue.messages) for dialogue in job.train)
    workspace.require_space(
        space + 4 * (1 + bool(job.library)) * encoder.network.num_parameters() + 8 * encoder.width * turns
    )
    with writing(workspace.bot):
        encoder.save(workspace.bot / "scorer" / "encoder")
    workspace.record("encoder", True)


def _retrieval(job: Job, workspace: Workspace, budget: Budget) -> tuple[History, int]:
    if workspace.get("retrieval") is None:
        history, replies = build_retrieval(job, _encoder(job, workspace), workspace.bot, budget.share(RETRIEVAL_SHARE))
        workspace.record("retrieval", [asdict(history), replies])
    return TypeAdapter(tuple[History, int]).validate_python(workspace.get("retrieval"))


def _saved(
    trained: Trained, job: Job, manifest: Manifest, workspace: Workspace
) -> tuple[list[History], Savings | None]:
    """Only what the report needs comes back, so that the model is freed."""
    part = "generator" if isinstance(trained.model, Writer) else "ranker"
    rest = job.rest.dialogues() if job.rest and job.recipe else ()  # A build names the part that it had time for.
    with writing(workspace.bot):
        trained.model.save(workspace.bot / part)
        Seen.of(chain(job.train, job.valid, trained.source, rest)).save(workspace.bot)
    manifest.parts.append(part)
    manifest.bases |= {part: _named(trained.base)} if trained.base else {}
    manifest.forgetting, manifest.knowledge, manifest.selects = trained.forgetting, trained.knowledge, trained.selects
    manifest.tokens_a_word = trained.savings.tokens_a_word_after if trained.savings else 1.0
    if trained.grounded:
        manifest.function_words = function_words(reply for own in job.train[:5_000] for reply in own.replies)
    return trained.histories, trained.savings


def _named(base: Checkpoint) -> Base:
    return Base(name=base.name, revision=base.revision)


def _manifest(job: Job, encoder: Checkpoint) -> Manifest:
    turns, no_answer = (
        Counter(turn for own in job.train for turn in own.turns[:-1]),
        job.library and job.library.no_answer,
    )
    if job.library and not (no_answer or has_phrases(job.language.code)):
        note(f"Where no document answers, the bot says so in English. Give --no-answer in {job.language.name}.")
    return Manifest(
        versions={name: version(name) for name in ("lalia", "torch", "transformers", "tokenizers")},
        language=job.language,
        bases={"encoder": _named(encoder)},
        data=job.fingerprints,
        settings=job.recipe
        or {name: value for name, value in asdict(job.settings).items() if name not in ("base", "encoder")},
        tokens_a_word=1.0,
        decoding=job.decoding,
        parts=[],
        no_answer=no_answer or None,
        # A short and common turn says the least about what follows it.
        neutral_turn=max(
            turns, key=lambda turn: turns[turn] / len(turn) ** 2, default=phrase("greeting", job.language.code)
        ),
    )

"""The functions that make and use a bot."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lalia.bot.manifest import Manifest
from lalia.bot.settings import MODES, Decoding
from lalia.building.budget import Budget
from lalia.console import in_batches, note
from lalia.data import Data, read
from lalia.dialogue import Dialogue, Message
from lalia.errors import LaliaError, require_choice

if TYPE_CHECKING:
    from lalia.bot.bot import Bot
    from lalia.building.foreign import ForeignJob
    from lalia.data.plain import Text
    from lalia.endpoint import Endpoint

Folder = str | os.PathLike[str]
OPUS = "opus"


@dataclass(frozen=True)
class Reply:
    id: str | int
    reply: str
    sources: list[dict[str, str]] = field(default_factory=list)
    answer: str | None = None
    """To the dialogue's `question`, from a bot that was trained to read."""


@dataclass(frozen=True)
class Ranking:
    id: str | int
    scores: list[float]


class Chat:
    """One conversation with a bot."""

    def __init__(self, bot: Bot, mode: str, decoding: Decoding, style: str | None = None) -> None:
        self.bot, self._mode, self._decoding, self._style = bot, bot.mode(mode), decoding, bot.style_named(style)
        self.dialogue = Dialogue(())
        self.sources: list[dict[str, str]] = []
        """Of the last reply."""

    def say(self, text: str) -> str:
        """Send a message, and get the reply."""
        message = Message(text)
        if not message.content:
            raise LaliaError("The message is empty. Say something for the bot to answer.")
        asked = self.dialogue.then(message)
        (answer,) = self.bot.answers([asked.with_extra(style=self._style)], self._mode, self._decoding)
        self.dialogue, self.sources = asked.then(Message(answer.text, "assistant")), list(map(dict, answer.sources))
        return answer.text

    def reset(self) -> None:
        self.dialogue, self.sources = Dialogue(()), []


def build(
    data: Data | None,
    out: Folder,
    *,
    lang: str | None = None,
    valid: Data | None = None,
    source: Data | None = None,
    text: Text | None = None,
    docs: Text | None = None,
    no_answer: str | None = None,
    style: Mapping[str, Text] | None = None,
    base: Folder | None = None,
    reader: Folder | None = None,
    encoder: Folder | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    rate: float | None = None,
    vocabulary: str = "auto",
    blanks: bool = True,
    seed: int = 0,
    overwrite: bool = False,
    translate: bool = False,
    translator: Folder | None = None,
    endpoint: str | Endpoint | None = None,
) -> Bot:
    """Build a bot from dialogues, documents or both, in the folder `out`. The same call resumes it."""
    first_process_only()
    budget = Budget(None)
    from lalia.building.job import Job, Settings
    from lalia.building.workspace import Workspace

    names = [None if name is None else os.fspath(name) for name in (base, encoder, reader)]
    settings = Settings(lang, names[0], names[1], minutes, steps, rate, vocabulary, seed)
    budget.seconds = settings.seconds
    workspace = Workspace(Path(out), overwrite)

    def completed(job: Job) -> Job:
        job = replace(job, blanks=blanks).borrowing(source, text).with_styles(style or {})
        return job.with_documents(docs, names[2], no_answer)

    request: Job | ForeignJob
    if data is None:
        if not docs:
            raise LaliaError("There is nothing to build from. Give DATA, --docs or both.")
        if valid or source or text or style or translate or translator or endpoint:
            raise LaliaError("--valid, --source, --text, --style and --translate need dialogues. Give DATA too.")
        request = Job.of_documents(docs, settings, names[2], no_answer)
    elif translate or translator or endpoint:
        from lalia.building import foreign
        from lalia.translation.request import Engine

        request = foreign.ForeignJob(data, valid, settings, Engine.of(translator, endpoint))
    else:
        request = completed(Job.of_any_size(data, valid, settings))
    with workspace.claimed(request.identity):
        if not isinstance(job := request, Job):
            job = completed(job.translated(workspace, budget))
        if job.train:
            note(f"{len(job.train):,} training and {len(job.valid):,} validation dialogues in {job.language.name}.")
        from lalia.building.build import build as run

        return run(job, workspace, budget)


def load(
    bot: Bot | Folder,
    *,
    runtime: str | None = None,
    translator: Folder | None = None,
    endpoint: str | Endpoint | None = None,
) -> Bot:
    """Open a bot's folder. Pass the result to the other functions, so that it is opened only once.

    `runtime` is auto, onnx or torch. It defaults to LALIA_RUNTIME, or else to auto. With a `translator`, an answer
    that only another language has is translated.
    """
    if isinstance(bot, str | os.PathLike):
        Manifest.load(Path(bot))
        from lalia.bot.bot import Bot

        bot = Bot.load(bot, runtime)
    if translator or endpoint:
        from lalia.translation.answers import AnswerTranslator
        from lalia.translation.request import Engine

        bot.grounding.translate = AnswerTranslator(Engine.of(None if translator == OPUS else translator, endpoint))
    return bot


def docs(
    bot: Bot | Folder,
    documents: Text,
    *,
    no_answer: str | None = None,
    reader: Folder | None = None,
    minutes: float | None = None,
) -> Bot:
    """Replace a bot's documents, or give it some. Nothing is trained."""
    budget = Budget(None)
    from lalia.building.job import Settings

    budget.seconds = Settings(minutes=minutes).seconds
    Manifest.load(folder := folder_of(bot))
    from lalia.building.library import replace_documents

    replace_documents(folder, documents, None if reader is None else os.fspath(reader), no_answer, budget)
    return load(folder)


def first_process_only() -> None:
    """Under torchrun or accelerate launch, any other helps it to train, and ends with it."""
    if os.environ.get("WORLD_SIZE", "1") != "1":
        from lalia.training.sharing import help_if_helper

        help_if_helper()


def folder_of(bot: Bot | Folder) -> Path:
    return Path(bot) if isinstance(bot, str | os.PathLike) else bot.folder


def name_of(bot: Bot | Folder) -> str:
    """Its folder's. A link keeps its own name."""
    return Path(os.path.abspath(folder_of(bot))).name


def chat(bot: Bot | Folder, *, mode: str = "auto", style: str | None = None, **decoding: Any) -> Chat:
    """Start a conversation. The other keywords are the fields of `Decoding`."""
    require_choice("mode", mode, MODES)
    Decoding(**decoding)
    opened = load(bot)
    return Chat(opened, mode, replace(opened.manifest.decoding, **decoding), style)


def reply(
    bot: Bot | Folder, data: Data, *, mode: str = "auto", style: str | None = None, **decoding: Any
) -> list[Reply]:
    """Answer each dialogue's last message. The other keywords are the fields of `Decoding`."""
    require_choice("mode", mode, MODES)
    Decoding(**decoding)
    dialogues = with_history(read(data))
    opened = load(bot)
    settings = replace(opened.manifest.decoding, **decoding)
    dialogues = in_style(opened, dialogues, style)
    chosen = in_batches("Replying", dialogues, lambda part: opened.answers(part, mode, settings))
    found = zip(dialogues, chosen, opened.unsaid(dialogues), strict=True)
    return [Reply(dialogue.id, own.text, list(map(dict, own.sources)), answer) for dialogue, own, answer in found]


def in_style(bot: Bot, dialogues: list[Dialogue], style: str | None) -> list[Dialogue]:
    """`style` overrides the dialogues' own. A bot that has no styles passes those over."""
    if name := bot.style_named(style):
        return [dialogue.with_extra(style=name) for dialogue in dialogues]
    for dialogue in dialogues if bot.styles else ():
        try:
            bot.style_named(dialogue.style)
        except LaliaError as error:
            raise LaliaError(f"{dialogue.place}: {error}") from None
    return dialogues


def rank(bot: Bot | Folder, data: Data) -> list[Ranking]:
    """Score each dialogue's `candidates`. Higher is better."""
    dialogues = with_history(read(data))
    for dialogue in dialogues:
        if not dialogue.candidates:
            raise LaliaError(f'{dialogue.place}: nothing to rank. Add "candidates", a list of possible replies.')
    scores = in_batches("Ranking", dialogues, load(bot).rank)
    return [Ranking(dialogue.id, own) for dialogue, own in zip(dialogues, scores, strict=True)]


def with_history(dialogues: list[Dialogue]) -> list[Dialogue]:
    for dialogue in dialogues:
        if not dialogue.turns:
            raise LaliaError(f'{dialogue.place}: there is no message to answer. Add one to "messages".')
    return dialogues

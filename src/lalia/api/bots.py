"""The functions that make and use a bot."""

from __future__ import annotations

import os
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


@dataclass(frozen=True)
class Reply:
    id: str | int
    reply: str
    sources: list[dict[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Ranking:
    id: str | int
    scores: list[float]


class Chat:
    """One conversation with a bot."""

    def __init__(self, bot: Bot, mode: str, decoding: Decoding) -> None:
        self.bot, self._mode, self._decoding = bot, mode, decoding
        self.dialogue = Dialogue(())

    def say(self, text: str) -> str:
        """Send a message, and get the reply."""
        message = Message(text)
        if not message.content:
            raise LaliaError("The message is empty. Say something for the bot to answer.")
        asked = self.dialogue.then(message)
        (answer,) = self.bot.reply([asked], self._mode, self._decoding)
        self.dialogue = asked.then(Message(answer, "assistant"))
        return answer

    def reset(self) -> None:
        self.dialogue = Dialogue(())


def build(
    data: Data,
    out: Folder,
    *,
    lang: str | None = None,
    valid: Data | None = None,
    source: Data | None = None,
    text: Text | None = None,
    base: Folder | None = None,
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
    """Build a bot from dialogues, in the folder `out`. The same call resumes one that was interrupted."""
    budget = Budget(None)
    from lalia.building.job import Job, Settings
    from lalia.building.workspace import Workspace

    names = [None if name is None else os.fspath(name) for name in (base, encoder)]
    settings = Settings(lang, names[0], names[1], minutes, steps, rate, vocabulary, seed)
    budget.seconds = settings.seconds
    workspace = Workspace(Path(out), overwrite)
    request: Job | ForeignJob
    if translate or translator or endpoint:
        from lalia.building import foreign
        from lalia.translation.request import Engine

        request = foreign.ForeignJob(data, valid, settings, Engine.of(translator, endpoint))
    else:
        request = replace(Job.prepare(data, valid, settings), blanks=blanks).borrowing(source, text)
    with workspace.claimed(request.identity):
        if not isinstance(job := request, Job):
            job = replace(job.translated(workspace, budget), blanks=blanks).borrowing(source, text)
        note(f"{len(job.train):,} training and {len(job.valid):,} validation dialogues in {job.language.name}.")
        from lalia.building.build import build as run

        return run(job, workspace, budget)


def load(bot: Bot | Folder, *, runtime: str | None = None) -> Bot:
    """Open a bot's folder. Pass the result to the other functions, so that it is opened only once.

    `runtime` is auto, onnx or torch. It defaults to LALIA_RUNTIME, or else to auto.
    """
    if not isinstance(bot, str | os.PathLike):
        return bot
    Manifest.load(Path(bot))
    from lalia.bot.bot import Bot

    return Bot.load(bot, runtime)


def folder_of(bot: Bot | Folder) -> Path:
    return Path(bot) if isinstance(bot, str | os.PathLike) else bot.folder


def name_of(bot: Bot | Folder) -> str:
    """Its folder's. A link keeps its own name."""
    return Path(os.path.abspath(folder_of(bot))).name


def chat(bot: Bot | Folder, *, mode: str = "auto", **decoding: Any) -> Chat:
    """Start a conversation. The other keywords are the fields of `Decoding`."""
    require_choice("mode", mode, MODES)
    Decoding(**decoding)
    opened = load(bot)
    return Chat(opened, mode, replace(opened.manifest.decoding, **decoding))


def reply(bot: Bot | Folder, data: Data, *, mode: str = "auto", **decoding: Any) -> list[Reply]:
    """Answer each dialogue's last message. The other keywords are the fields of `Decoding`."""
    require_choice("mode", mode, MODES)
    Decoding(**decoding)
    dialogues = with_history(read(data))
    opened = load(bot)
    settings = replace(opened.manifest.decoding, **decoding)
    texts = in_batches("Replying", dialogues, lambda part: opened.reply(part, mode, settings))
    return [Reply(dialogue.id, text) for dialogue, text in zip(dialogues, texts, strict=True)]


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

"""One choice of a chat completion, as a task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from lalia.bot.bot import Bot
from lalia.bot.settings import Decoding
from lalia.dialogue import Dialogue
from lalia.runtime.tasks import Task
from lalia.server.outlet import Outlet


@dataclass(frozen=True)
class Question:
    bot: Bot
    dialogue: Dialogue
    mode: str
    stops: Sequence[str]
    limit: int | None


@dataclass(frozen=True)
class Choice:
    text: str
    reason: str
    prompt_tokens: int
    tokens: int
    sources: Sequence[Mapping[str, str]]


def complete(question: Question, decoding: Decoding, send: Callable[[str], None]) -> Task[Choice]:
    """Where replies compete, they are written whole and the winner is cut, so a limit only ever shortens a reply."""
    bot, mode, limit, outlet = question.bot, question.mode, question.limit, Outlet(question.stops, send)
    tokenizer, live = bot.tokenizer, bot.writes_once(mode, decoding)
    decoder = bot.decoder(replace(decoding, max_tokens=limit) if live and limit else decoding)
    reply = yield from bot.answer(question.dialogue, mode, decoder, outlet.grown if live else None)
    text = reply.text if live or limit is None else tokenizer.start_of(reply.text, limit)
    outlet.finished(text)
    cut = not outlet.stopped and (text != reply.text or not reply.ended)
    tokens = len(tokenizer.encode([outlet.text])[0])
    if (
        limit is not None
        and (text != reply.text or (live and limit <= bot.generator.model.template.reply_tokens))
        and cut
    ):
        tokens = limit
    asked = bot.asked(question.dialogue)
    prompts = [bot.generator.model.prompt(asked)] if decoder else tokenizer.encode(asked.turns)
    return Choice(
        outlet.text, "length" if cut else "stop", sum(map(len, prompts)), min(tokens, limit or tokens), reply.sources
    )

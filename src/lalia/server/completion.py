"""A request that is under way, and its answer in the form of OpenAI's API."""

import asyncio
import json
import time
import traceback
import uuid
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Any

from lalia.bot.settings import Decoding
from lalia.console import note
from lalia.server.completing import Choice, Question, complete
from lalia.server.records import Records
from lalia.server.refusal import Refusal
from lalia.server.scheduler import Job

Json = dict[str, Any]
_LEFT = 499


class Completion:
    def __init__(self, model: str, question: Question, decodings: Sequence[Decoding], records: Records) -> None:
        self._head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
        self._model, self._question, self._records, self._start = model, question, records, time.monotonic()
        self._events = asyncio.Queue[tuple[int, str | Choice | Exception]]()
        self._choices: dict[int, Choice] = {}
        loop, events = asyncio.get_running_loop(), self._events

        def post(index: int, event: str | Choice | Exception) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(events.put_nowait, (index, event))

        self.jobs = [
            Job(complete(question, own, partial(post, i)), partial(post, i)) for i, own in enumerate(decodings)
        ]

    def abandon(self) -> None:
        self._events.put_nowait((0, Refusal(_LEFT, "The client left.")))

    async def whole(self) -> Json:
        async for _ in self._progress():
            pass
        choices = [
            _choice(i, own.reason, message={"role": "assistant", "content": own.text, "refusal": None} | _sources(own))
            for i, own in sorted(self._choices.items())
        ]
        body = {"object": "chat.completion", "choices": choices, "usage": self._usage()}
        return self._head | body | _sources(self._choices[0])

    async def stream(self, with_usage: bool) -> AsyncIterator[str]:
        head = self._head | {"object": "chat.completion.chunk"} | ({"usage": None} if with_usage else {})
        for i in range(len(self.jobs)):
            yield _event(head | {"choices": [_choice(i, None, delta={"role": "assistant", "content": ""})]})
        try:
            async for i, event in self._progress():
                if isinstance(event, str):
                    yield _event(head | {"choices": [_choice(i, None, delta={"content": event})]})
                else:
                    yield _event(head | {"choices": [_choice(i, event.reason, delta={})]} | _sources(event))
        except Refusal as refusal:
            yield _event(refusal.body)
            return
        if with_usage:
            yield _event(head | {"choices": [], "usage": self._usage()})
        yield "data: [DONE]\n\n"

    async def _progress(self) -> AsyncIterator[tuple[int, str | Choice]]:
        first = None
        while len(self._choices) < len(self.jobs):
            index, event = await self._events.get()
            if isinstance(event, Refusal):
                raise event
            if isinstance(event, Exception):
                # Without the exception's own message, which may quote the conversation.
                note(
                    f"A reply failed with {type(event).__name__}:\n{''.join(traceback.format_tb(event.__traceback__))}"
                )
                raise Refusal(500, "The reply failed. The server's standard error says where.")
            seconds = time.monotonic() - self._start
            first = first or seconds
            if isinstance(event, Choice):
                self._choices[index] = event
                self._records.replied(self._model, self._question.dialogue, event, first, seconds)
            yield index, event

    def _usage(self) -> Json:
        prompt, written = self._choices[0].prompt_tokens, sum(own.tokens for own in self._choices.values())
        return {"prompt_tokens": prompt, "completion_tokens": written, "total_tokens": prompt + written}


def _choice(index: int, reason: str | None, **content: Json) -> Json:
    return {"index": index, **content, "logprobs": None, "finish_reason": reason}


def _sources(choice: Choice) -> Json:
    return {"sources": [dict(source) for source in choice.sources]}


def _event(body: Json) -> str:
    """In ASCII, as some clients split lines at U+2028 too."""
    return f"data: {json.dumps(body, separators=(',', ':'))}\n\n"

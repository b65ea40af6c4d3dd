"""The routes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse, Response, StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from lalia.bot.bot import Bot
from lalia.bot.manifest import FILE
from lalia.server import guard
from lalia.server.completing import Question
from lalia.server.completion import Completion
from lalia.server.records import Records
from lalia.server.refusal import Refusal, refusing
from lalia.server.request import Request as ChatRequest
from lalia.server.scheduler import Scheduler
from lalia.server.settings import Settings

_PAGES = {
    "/": ("server/web/index.html", "text/html"),
    "/colours.css": ("colours.css", "text/css"),
    "/chat.css": ("server/web/chat.css", "text/css"),
    "/chat.js": ("server/web/chat.js", "text/javascript"),
    "/api.js": ("server/web/api.js", "text/javascript"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_STREAM_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


class Service:
    def __init__(self, bots: Mapping[str, Bot], settings: Settings) -> None:
        scheduler = Scheduler(max(bot.dialogues_at_once for bot in bots.values()), settings.queue)
        self._bots, self._settings, self._scheduler, self.close = bots, settings, scheduler, scheduler.close
        self._records, self._watchers = Records(scheduler, settings.log), set[asyncio.Task[None]]()
        self._cards = {name: _card(name, bot) for name, bot in bots.items()}

    def app(self) -> FastAPI:
        app = FastAPI(openapi_url=None, exception_handlers=dict.fromkeys((Refusal, HTTPException), self._refuse))
        guarded = APIRouter(dependencies=[Depends(self._admit)])
        guarded.post("/v1/chat/completions")(self._complete)
        guarded.get("/v1/models")(self._models)
        guarded.get("/v1/models/{name}")(self._model)
        guarded.get("/metrics")(self._metrics)
        app.include_router(guarded)
        app.add_route("/health", _constant(b'{"status":"ok"}', "application/json"))
        for path, (name, kind) in _PAGES.items():
            app.add_route(path, _constant(files("lalia").joinpath(name).read_bytes(), kind))
        if self._settings.key:
            app.add_middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["*"], allow_headers=["*"])
        return app

    async def _admit(self, request: Request) -> None:
        guard.admit(request, self._settings.key)

    async def _complete(self, request: Request) -> Response:
        asked = ChatRequest.read(await guard.body_of(request))
        bot = self._bots[name := self._named(asked.model)]
        with refusing("style"):
            style = bot.style_named(asked.style)
        with refusing("mode"):
            mode = bot.mode(asked.mode or self._settings.mode)
        dialogue = asked.dialogue().with_extra(style=style) if style else asked.dialogue()
        question = Question(bot, dialogue, mode, asked.stop or (), asked.limit)
        completion = Completion(name, question, asked.decodings(bot.manifest.decoding), self._records)
        if not self._scheduler.submit(completion.jobs):
            raise Refusal(429, "The queue is full. Try again in a moment.", code="rate_limit_exceeded")
        self._watchers.add(watcher := asyncio.create_task(self._watch(request, completion)))
        watcher.add_done_callback(self._watchers.discard)
        if not asked.stream:
            return self._counted(JSONResponse(await completion.whole()))
        events = completion.stream(bool(asked.stream_options and asked.stream_options.include_usage))
        return self._counted(StreamingResponse(events, headers=_STREAM_HEADERS, media_type="text/event-stream"))

    async def _watch(self, request: Request, completion: Completion) -> None:
        """ASGI reports a disconnection when the client leaves, and also once the response is sent."""
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self._scheduler.cancel(completion.jobs)
        completion.abandon()

    async def _models(self) -> Response:
        return self._counted(JSONResponse({"object": "list", "data": list(self._cards.values())}))

    async def _model(self, name: str) -> Response:
        return self._counted(JSONResponse(self._cards[self._named(name)]))

    async def _metrics(self) -> Response:
        return Response(generate_latest(self._records.registry), media_type=CONTENT_TYPE_LATEST)

    async def _refuse(self, request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            message = (
                f"{error.detail}: {request.method} {request.scope['path'][:200]}. Chat is POST /v1/chat/completions."
            )
            error = Refusal(error.status_code, message)
        assert isinstance(error, Refusal)
        return self._counted(error.response)

    def _named(self, name: str | None) -> str:
        known = f"Choose from: {', '.join(self._bots)}."
        if name is None and len(self._bots) > 1:
            raise Refusal(400, f"model is missing. {known}", "model", "missing_required_parameter")
        if name is not None and name not in self._bots:
            raise Refusal(404, f"There is no model {name[:80]!r}. {known}", "model", "model_not_found")
        return name or next(iter(self._bots))

    def _counted(self, response: Response) -> Response:
        self._records.requests.labels(response.status_code).inc()
        return response


def _card(name: str, bot: Bot) -> dict[str, Any]:
    language, created = bot.manifest.language, int((bot.folder / FILE).stat().st_mtime)
    extra = {"language": language.code, "language_name": language.name, "styles": list(bot.styles)}
    return {"id": name, "object": "model", "created": created, "owned_by": "lalia", **extra}


def _constant(content: bytes, kind: str) -> Callable[[Request], Awaitable[Response]]:
    async def respond(_: Request) -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=kind)

    return respond

"""The pages that raters see. They are plain forms, with no script, and none has a system's name or a result."""

import re
import secrets
from typing import Any
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from lalia.console import note
from lalia.errors import LaliaError
from lalia.pages import render
from lalia.server.guard import body_of
from lalia.server.refusal import Refusal
from lalia.survey.fieldwork import Fieldwork, Page
from lalia.survey.store import Store
from lalia.survey.wording import Wording, direction

AGES = ("<18", "18–24", "25–34", "35–44", "45–54", "55–64", "65+")
MAX_COMMENT = 2_000
_MAX_FIELDS = 500
_TOKEN = re.compile(r"[0-9a-f]{32}")
_COOKIE_SECONDS = 365 * 86_400
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex",
}


class Site:
    """Everything is at one address, so the link that a rater passes on is never their own."""

    def __init__(self, store: Store, wording: Wording) -> None:
        self._store, self._design, self._wording, self._work = store, store.design, wording, Fieldwork(store)
        self._cookie, self.path = f"lalia-{store.link[:6]}", f"/{store.link}"

    def app(self) -> Starlette:
        routes = [Route(self.path, self._show), Route(self.path, self._receive, methods=["POST"])]
        handlers: Any = dict.fromkeys((HTTPException, Refusal, LaliaError), self._refuse)
        return Starlette(routes=routes, exception_handlers=handlers)

    async def _show(self, request: Request) -> Response:
        if (token := request.query_params.get("resume")) is not None:
            return self._lost() if self._work.rater(token) is None else self._onwards(token)
        if (rater := self._work.rater(token := request.cookies.get(self._cookie, ""))) is None:
            return self._welcome()
        page = self._work.open_page(rater)
        return self._questions(page, token, {}) if page else self._html("thanks")

    async def _receive(self, request: Request) -> Response:
        try:
            form = dict(parse_qsl((await body_of(request)).decode(), max_num_fields=_MAX_FIELDS))
        except ValueError:
            return self._lost(400)
        if "another" in form:
            return self._welcome()
        if _TOKEN.fullmatch(new := form.get("token", "")):
            if f"{self._cookie}-test" not in request.cookies:
                return self._html("notice", 400, message="cookies")
            age = form.get("age") if self._design.age and form.get("age") in AGES else None
            return self._onwards(new) if self._work.enrol(new, age) else self._html("notice", 403, message="full")
        rater = self._work.rater(token := request.cookies.get(self._cookie, ""))
        if rater is None or (page := self._work.page(rater, form.get("page", ""))) is None:
            return self._lost(403)
        if page.is_open and not self._design.is_complete(form, len(page.shown)):
            return self._questions(page, token, form, 400)
        self._work.submit(page, form, form.get("comment", "").replace("\r\n", "\n").strip()[:MAX_COMMENT])
        return self._onwards(token)

    async def _refuse(self, request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return self._lost(error.status_code)
        if isinstance(error, LaliaError):
            note(str(error))
        return self._html("notice", error.status if isinstance(error, Refusal) else 503, message="failed")

    def _welcome(self) -> Response:
        """The form brings its rater's token, so that sending it twice makes one rater."""
        response = self._html("welcome", token=secrets.token_hex(16), ages=AGES)
        response.set_cookie(f"{self._cookie}-test", "1", httponly=True)
        return response

    def _questions(self, page: Page, token: str, given: dict[str, str], status: int = 200) -> Response:
        item, check = self._store.items[page.item], self._wording(f"{self._design.form}_check", score=page.expected)
        replies = [check if system is None else item.replies[system] for system in page.shown]
        known = {
            "page": page.id,
            "number": page.number,
            "history": item.history,
            "fields": self._design.fields(len(replies)),
        }
        return self._html("questions", status, **known, replies=replies, token=token, given=given, most=MAX_COMMENT)

    def _onwards(self, token: str) -> Response:
        """By a relative address, which also holds under a proxy's prefix."""
        response = RedirectResponse(self._store.link, 303, _HEADERS)
        response.set_cookie(self._cookie, token, _COOKIE_SECONDS, httponly=True)
        return response

    def _lost(self, status: int = 404) -> Response:
        return self._html("notice", status, message="lost")

    def _html(self, name: str, status: int = 200, **values: object) -> Response:
        values |= {"say": self._wording, "design": self._design, "flow": direction(self._design.language)}
        return HTMLResponse(render(f"survey/web/{name}.html.jinja", **values), status, _HEADERS)

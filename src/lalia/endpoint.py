"""A client for an OpenAI-compatible chat endpoint that the user names."""

import email.utils
import math
import os
import random
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from lalia.errors import LaliaError

KEY, OPENAI_KEY = "LALIA_API_KEY", "OPENAI_API_KEY"
TRIES = 7
FIRST_WAIT, LONGEST_WAIT = 0.5, 120.0
_TIMEOUT, _CONNECT_TIMEOUT = 300.0, 10.0
_PASSING = {408, 409, 425, 429, 500, 502, 503, 504, 529}
_REFUSALS = {400, 413, 422}
_TRUSTED_HOSTS = {"api.openai.com", "localhost", "127.0.0.1", "::1"}
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)

Prompt = Sequence[Mapping[str, str]]


class Output(NamedTuple):
    """What a model wrote."""

    text: str
    fault: str | None = None
    """Why it cannot be used, where the model itself shows that."""


@dataclass(frozen=True)
class Endpoint:
    url: str
    """Such as http://localhost:8000/v1."""
    requests_per_minute: float | None = None
    concurrency: int = 4

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
        except ValueError:
            sound = False
        if not sound:
            raise LaliaError(f"--endpoint must be an address such as http://localhost:8000/v1. Put a key in {KEY}.")
        if not 0 < (1 if self.requests_per_minute is None else self.requests_per_minute) < math.inf:
            raise LaliaError(f"--requests-per-minute is {self.requests_per_minute}. It must be above 0.")
        if not 1 <= self.concurrency <= 256:
            raise LaliaError(f"--concurrency is {self.concurrency}. It must be from 1 to 256.")

    @property
    def key(self) -> str:
        """OpenAI's key goes only to OpenAI, to this computer, or to the address that OPENAI_BASE_URL pairs it with."""
        trusted = {*_TRUSTED_HOSTS, urlsplit(os.environ.get("OPENAI_BASE_URL", "")).hostname}
        fallback = os.environ.get(OPENAI_KEY, "") if urlsplit(self.url).hostname in trusted else ""
        return (os.environ.get(KEY) or fallback).strip()


class Client:
    def __init__(self, endpoint: Endpoint, model: str | None, temperature: float) -> None:
        if not model:
            raise LaliaError("An endpoint needs the name of the model that it should run. Give that too.")
        parts = urlsplit(endpoint.url)
        path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._url = parts._replace(path=f"{path}/chat/completions").geturl()
        self._name = f"{parts.scheme}://{parts.netloc}{path}"
        self._endpoint, self._settings = endpoint, {"model": model, "temperature": temperature}
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._free_at, self._answered = 0.0, False
        if not (endpoint.key.isascii() and endpoint.key.isprintable()):
            raise LaliaError(f"The key in {KEY} or {OPENAI_KEY} has a character that no key has. Set it again.")

    def complete(self, prompts: Sequence[Prompt]) -> Iterator[tuple[int, Output]]:
        """Each prompt's number and answer, as they arrive. The first goes alone, in case a setting is wrong."""
        import httpx2

        headers = {"Authorization": f"Bearer {key}"} if (key := self._endpoint.key) else {}
        self._stopped.clear()
        with httpx2.Client(headers=headers, timeout=httpx2.Timeout(_TIMEOUT, connect=_CONNECT_TIMEOUT)) as http:
            first = 0 if self._answered else min(len(prompts), 1)
            yield from ((i, self._ask(http, prompts[i])) for i in range(first))
            pool = ThreadPoolExecutor(self._endpoint.concurrency)
            try:
                asked = {pool.submit(self._ask, http, prompts[i]): i for i in range(first, len(prompts))}
                yield from ((asked[done], done.result()) for done in as_completed(asked))
            finally:
                self._stopped.set()
                pool.shutdown(wait=False, cancel_futures=True)

    def _ask(self, http: Any, prompt: Prompt) -> Output:
        import httpx2

        cause, attempt = "it was stopped", 0
        while attempt < TRIES and self._wait_for_a_turn():
            wait = FIRST_WAIT * 2**attempt * random.uniform(1, 1.25)
            attempt, settings = attempt + 1, self._settings
            try:
                response = http.post(self._url, json={**settings, "messages": list(prompt)})
            except httpx2.HTTPError as error:
                cause = f"it cannot be reached ({self._safe(str(error) or type(error).__name__)})"
                if not self._answered and attempt >= 3:
                    break
            else:
                if response.is_success:
                    return self._output(response)
                cause = f"it answered {response.status_code}: {self._safe(response.text)}"
                if response.status_code == 400 and "temperature" in response.text and "temperature" in settings:
                    # Reasoning models take no temperature but their own.
                    self._settings = {"model": settings["model"]}
                    continue
                if response.status_code in _REFUSALS and self._answered:
                    return Output("", "refused by the endpoint")
                if response.status_code not in _PASSING:
                    break
                wait = _retry_after(response.headers.get("Retry-After")) or wait
            if wait > LONGEST_WAIT:
                break
            with self._lock:
                self._free_at = max(self._free_at, time.monotonic() + wait)
        raise LaliaError(
            f"Giving up on {self._name}: {cause}. Check the address, the model's name and the key in {KEY}. "
            "The same command goes on from here."
        )

    def _wait_for_a_turn(self) -> bool:
        """One clock spaces all requests, and holds them all back after a failure. False once the work is stopped."""
        while not self._stopped.is_set():
            with self._lock:
                if (left := self._free_at - time.monotonic()) <= 0:
                    self._free_at = time.monotonic() + 60 / (self._endpoint.requests_per_minute or math.inf)
                    return True
            self._stopped.wait(left)
        return False

    def _output(self, response: Any) -> Output:
        try:
            choice = response.json()["choices"][0]
            text = _THINKING.sub("", choice["message"].get("content") or "").strip()
        except ValueError, LookupError, TypeError, AttributeError:
            raise LaliaError(
                f"{self._name} did not answer as a chat endpoint does: {self._safe(response.text)}. Check the address."
            ) from None
        self._answered = True
        faults = {"length": "cut off", "content_filter": "refused by the endpoint"}
        return Output(text.encode(errors="replace").decode(), faults.get(choice.get("finish_reason")))

    def _safe(self, text: str) -> str:
        """Servers quote a wrong key back."""
        shown = text.replace(key, "[key]") if (key := self._endpoint.key) else text
        return "".join(filter(str.isprintable, " ".join(shown.split())[:200]))


def _retry_after(header: str | None) -> float | None:
    """Seconds, or a date."""
    try:
        if header and header[0].isalpha():
            return email.utils.parsedate_to_datetime(header).timestamp() - time.time()
        return float(header or "")
    except ValueError:
        return None

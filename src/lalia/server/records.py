"""What a server writes down: counts and times for Prometheus and, only if asked, the conversations."""

import json
import os
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from lalia.console import note
from lalia.dialogue import Dialogue, Message
from lalia.errors import LaliaError
from lalia.files import writing
from lalia.server.completing import Choice
from lalia.server.scheduler import Scheduler

_SECONDS = (0.025, 0.05, 0.1, 0.2, 0.3, 0.6, 1, 2, 5, 10, 30, 60)


class Records:
    def __init__(self, scheduler: Scheduler, log: Path | None) -> None:
        self._log = log
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Counter("lalia_requests", "Responses under /v1.", ["status"], registry=own)
        self._replies = Counter("lalia_replies", "Finished replies.", ["model", "finish_reason"], registry=own)
        self._tokens = Counter("lalia_tokens", "Tokens of finished replies.", ["model", "kind"], registry=own)
        self._first, self._whole = (
            Histogram(f"lalia_{name}_seconds", f"From request to {what}.", ["model"], registry=own, buckets=_SECONDS)
            for name, what in (("first_text", "first text"), ("reply", "whole reply"))
        )
        Gauge("lalia_running", "Replies being written.", registry=own).set_function(lambda: len(scheduler.running))
        Gauge("lalia_waiting", "Replies in the queue.", registry=own).set_function(lambda: len(scheduler.waiting))

    def replied(self, model: str, dialogue: Dialogue, choice: Choice, first: float, whole: float) -> None:
        self._replies.labels(model, choice.reason).inc()
        self._tokens.labels(model, "prompt").inc(choice.prompt_tokens)
        self._tokens.labels(model, "completion").inc(choice.tokens)
        self._first.labels(model).observe(first)
        self._whole.labels(model).observe(whole)
        if self._log:
            record = {
                "model": model,
                "messages": dialogue.then(Message(choice.text, "assistant")).to_json()["messages"],
            }
            try:
                append(self._log, json.dumps(record, ensure_ascii=False) + "\n")
            except LaliaError as error:
                note(str(error))


def append(log: Path, text: str) -> None:
    """A new file is for its owner alone."""
    with writing(log), open(log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(text.encode())

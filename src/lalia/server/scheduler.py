"""Continuous batching: one thread moves all tasks on a step at a time, and admits new ones between steps."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from lalia.runtime.tasks import Call, Task, answer


@dataclass(eq=False)
class Job:
    task: Task[Any]
    done: Callable[[Any], None]
    """Is given the task's result, or the exception that ended it."""
    cancelled: bool = False
    calls: list[Call] = field(default_factory=list)


class Scheduler:
    def __init__(self, at_once: int, queue: int) -> None:
        self._at_once, self._queue = at_once, queue
        self.waiting, self.running = deque[Job](), list[Job]()
        self._changed, self._open = threading.Condition(), True
        self._thread = threading.Thread(target=self._work, name="lalia-replies", daemon=True)
        self._thread.start()

    def submit(self, jobs: Sequence[Job]) -> bool:
        """False if the queue has no room for them."""
        with self._changed:
            if self.waiting and len(self.waiting) + len(jobs) > self._queue:
                return False
            self.waiting.extend(jobs)
            self._changed.notify()
            return True

    def cancel(self, jobs: Sequence[Job]) -> None:
        with self._changed:
            for job in jobs:
                job.cancelled = True
            self.waiting = deque(job for job in self.waiting if not job.cancelled)

    def close(self) -> None:
        with self._changed:
            self._open = False
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        while self._admit():
            self._step()

    def _admit(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self.waiting or self.running or not self._open)
            new = [self.waiting.popleft() for _ in range(min(self._at_once - len(self.running), len(self.waiting)))]
        self.running += [job for job in new if self._advance(job, None)]
        return self._open

    def _step(self) -> None:
        for job in self.running:
            if job.cancelled:
                self._end(job, None)
        jobs = [job for job in self.running if not job.cancelled]
        try:
            results = iter(answer([call for job in jobs for call in job.calls]))
        except Exception as error:
            self.running = [job for job in jobs if self._end(job, error)]
        else:
            self.running = [job for job in jobs if self._advance(job, [next(results) for _ in job.calls])]

    def _advance(self, job: Job, results: Any) -> bool:
        try:
            job.calls = job.task.send(results)
        except StopIteration as end:
            return self._end(job, end.value)
        except Exception as error:
            return self._end(job, error)
        return True

    def _end(self, job: Job, result: Any) -> bool:
        """What the task holds is freed now, though its request may live on."""
        job.task.close()
        job.calls = []
        if not job.cancelled:
            job.done(result)
        return False

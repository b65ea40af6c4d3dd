"""Work that is written for one dialogue, and batched across many.

A task is a generator. It yields the calls that it waits for, and is sent their results. Whoever drives several tasks
makes one batch of all their calls to the same function, so a task can join or leave at any step.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, NamedTuple


class Call(NamedTuple):
    work: Callable[[Sequence[Any]], Sequence[Any]]
    item: Any


type Task[Result] = Generator[list[Call], list[Any], Result]


def ask[Item, Result](work: Callable[[Sequence[Item]], Sequence[Result]], items: Iterable[Item]) -> Task[list[Result]]:
    return (yield [Call(work, item) for item in items])


def together[Result](tasks: Iterable[Task[Result]]) -> Task[list[Result]]:
    running = dict(enumerate(tasks))
    results: list[Any] = [None] * len(running)
    answers: dict[int, Any] = dict.fromkeys(running)
    while True:
        waiting = {}
        for i, answer in answers.items():
            try:
                waiting[i] = running[i].send(answer)
            except StopIteration as end:
                results[i] = end.value
        if not waiting:
            return results
        given = iter((yield [call for calls in waiting.values() for call in calls]))
        answers = {i: [next(given) for _ in calls] for i, calls in waiting.items()}


def answer(calls: Sequence[Call]) -> list[Any]:
    batches: dict[Any, list[Any]] = {}
    for work, item in calls:
        batches.setdefault(work, []).append(item)
    results = {work: iter(work(items)) for work, items in batches.items()}
    return [next(results[call.work]) for call in calls]


def finish[Result](task: Task[Result]) -> Result:
    try:
        calls = next(task)
        while True:
            calls = task.send(answer(calls))
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


def finish_all[Result](tasks: Sequence[Task[Result]], waves: Iterable[Sequence[int]]) -> list[Result]:
    """The tasks of a wave, given by their indexes, run together."""
    results: dict[int, Result] = {}
    for wave in waves:
        results.update(zip(wave, finish(together(tasks[i] for i in wave)), strict=True))
    return [results[i] for i in range(len(tasks))]

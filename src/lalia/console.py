"""Progress and notes, all on standard error."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

LOG_EVERY_SECONDS = 20.0


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def clock(seconds: float) -> str:
    minutes, rest = divmod(max(round(seconds), 0), 60)
    return f"{minutes}:{rest:02d}"


@contextmanager
def progress(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yield `update(share done, detail)`: a bar on a terminal, an occasional line in a log."""
    console = Console(stderr=True)
    if console.is_terminal:
        columns = TextColumn(title, markup=False), BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
        with Progress(*columns, console=console, refresh_per_second=2, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("", total=1.0)
            yield lambda done, detail: bar.update(task, completed=done, description=detail)
        return
    printed = time.monotonic()

    def update(done: float, detail: str) -> None:
        nonlocal printed
        if time.monotonic() - printed >= LOG_EVERY_SECONDS:
            printed = time.monotonic()
            note(f"{title} {done:4.0%} {detail}")

    yield update


def in_batches[Item, Result](
    title: str,
    items: Sequence[Item],
    work: Callable[[Sequence[Item]], Sequence[Result]],
    size: int = 128,
    seconds: float | None = None,
) -> list[Result]:
    """Do `work` on the items, a batch at a time, under a progress bar.

    With `seconds`, stop before a batch that would overrun them. The first batch is always done.
    """
    results: list[Result] = []
    start = time.monotonic()
    with progress(title) as show:
        for done in range(size, len(items) + size, size):
            results += work(items[done - size : done])
            show(min(done / len(items), 1), f"{min(done, len(items)):,} of {len(items):,}")
            if seconds is not None and (time.monotonic() - start) * (1 + 1.2 * size / done) > seconds:
                break
    return results

"""The clock that `--minutes` sets."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

EXIT_SECONDS = 2.5
"""Kept back for starting and ending the process."""


class Budget:
    """With no `seconds`, every share of it is None: unbounded."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
        self._start = time.monotonic()

    @property
    def spent(self) -> float:
        return time.monotonic() - self._start

    def share(self, part: float = 1.0, keeping: float = 0.0) -> float | None:
        """A part of what is left, once `keeping` seconds are set aside."""
        return None if self.seconds is None else part * max(self.seconds - self.spent - keeping - EXIT_SECONDS, 0.0)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Downloads do not count."""
        spent = self.spent
        yield
        self._start = time.monotonic() - spent

"""What was worked out for a text, kept for when it comes again."""

from collections.abc import Callable, Iterable, Mapping

from lalia.runtime.tasks import Task

_LEAST_CHARACTERS = 64


class Memory[Value]:
    """It holds about `size` short texts, or fewer long ones, and starts again when it is full."""

    def __init__(self, work: Callable[[list[str]], Task[Mapping[str, Value]]], size: int) -> None:
        self._work, self._room = work, size * _LEAST_CHARACTERS
        self._known: dict[str, Value] = {}
        self._used = 0

    def of(self, texts: Iterable[str]) -> Task[dict[str, Value]]:
        """New texts are worked on in an order that does not depend on theirs."""
        known, wanted = self._known, sorted(set(texts))
        found = {text: known[text] for text in wanted if text in known}
        if new := [text for text in wanted if text not in found]:
            found |= yield from self._work(new)
            self._used += sum(max(len(text), _LEAST_CHARACTERS) for text in new)
            if self._used > self._room:
                self._known, self._used = {}, 0
            else:
                self._known.update(found)
        return found

"""Letting out a growing text in pieces that will never have to be taken back."""

import unicodedata
from collections.abc import Callable, Sequence

import regex

_LAST_CHARACTER = regex.compile(r"\s*\X\Z")
_WORD = regex.compile(r"\s*\S+|\s+")


class Outlet:
    """It holds back the last character, which a mark may still join, and what may be the start of a stop string."""

    def __init__(self, stops: Sequence[str], send: Callable[[str], None]) -> None:
        self._stops = [unicodedata.normalize("NFC", stop) for stop in stops if stop]
        self._send = send
        self.text, self.stopped = "", False

    def grown(self, text: str) -> bool:
        """Whether a stop string has ended the text."""
        last = _LAST_CHARACTER.search(text, len(self.text))
        text = self._before_stop(text[: last.start()] if last else self.text)
        doubtful = (i for i in range(len(self.text), len(text)) if any(own.startswith(text[i:]) for own in self._stops))
        self._let_out(text if self.stopped else text[: next(doubtful, len(text))])
        return self.stopped

    def finished(self, text: str) -> None:
        if not self.stopped:
            self._let_out(self._before_stop(text))

    def _before_stop(self, text: str) -> str:
        places = [place for stop in self._stops if (place := text.find(stop)) >= 0]
        self.stopped = bool(places)
        return text[: min(places, default=len(text))]

    def _let_out(self, text: str) -> None:
        for piece in _WORD.findall(text[len(self.text) :]):
            self.text += piece
            self._send(piece)

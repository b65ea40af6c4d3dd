"""The dates and times of a chat export, in any locale's layout."""

import math
from collections.abc import Sequence
from datetime import date
from itertools import pairwise, product
from typing import NamedTuple

import regex

_DATE = regex.compile(r"(\d{1,4}) ?[./\-年년] ?(\d{1,2}) ?[./\-月월] ?(\d{1,4})")
_TIME = regex.compile(r"(\d{1,2}) ?[:.h] ?(\d\d)(?:[:.](\d\d))?")
_CLOCK = regex.compile(r"\d{1,2}:\d\d(?::\d\d)?")
_NOT_LETTER = regex.compile(r"[^\p{L}\p{M}]+")
_LONGEST_MARK = 16
_MOST_MARKS, _COMPARED = 8, 400
# Where the year, the month and the day stand.
_ORDERS = ((2, 1, 0), (2, 0, 1), (0, 1, 2))
_DAY = 86_400


class Stamp(NamedTuple):
    day: tuple[int, ...]
    hour: int
    seconds: int
    mark: str
    """The words beside the time, such as "pm", "μμ" or "下午"."""


def parse(text: str) -> Stamp | None:
    clock = _CLOCK.search(text)
    day = _DATE.search(text.replace(clock[0], "|", 1) if clock else text)
    rest = text.replace(day[0], "|", 1) if day else ""
    time = _TIME.search(rest)
    if not (day and time) or len(mark := _NOT_LETTER.sub("", rest).casefold()) > _LONGEST_MARK:
        return None
    return Stamp(tuple(map(int, day.groups())), int(time[1]), 60 * int(time[2]) + int(time[3] or 0), mark)


def in_seconds(stamps: Sequence[Stamp]) -> list[float] | None:
    """None if no order of day, month and year fits all of them.

    Only the silences matter, so the reading that wins is the one in which time runs forward in the shortest
    steps. That settles 3/2/25, and which of a locale's words mean the afternoon, without a table of locales.
    """
    days = {stamp.day for stamp in stamps}
    calendars = [found for order in _ORDERS if (found := _calendar(days, order))]
    marks = sorted({stamp.mark for stamp in stamps})
    twelve = any(marks) and len(marks) <= _MOST_MARKS and all(stamp.hour <= 12 for stamp in stamps)
    halves = product((0, 12), repeat=len(marks)) if twelve else ()
    clocks = [dict(zip(marks, own, strict=True)) for own in halves if len(set(own)) == min(len(marks), 2)] or [{}]
    changes = [pair for pair in pairwise(stamps) if (pair[0].day, pair[0].mark) != (pair[1].day, pair[1].mark)]

    def seconds(stamp: Stamp, calendar: dict[tuple[int, ...], int], clock: dict[str, int]) -> float:
        hour = stamp.hour % 12 + clock[stamp.mark] if clock else stamp.hour
        return _DAY * calendar[stamp.day] + 3600 * hour + stamp.seconds

    def oddness(reading: tuple[dict[tuple[int, ...], int], dict[str, int]]) -> tuple[int, float]:
        steps = [seconds(after, *reading) - seconds(before, *reading) for before, after in changes[:_COMPARED]]
        return sum(step < 0 for step in steps), sum(math.log1p(abs(step) / 60) for step in steps)

    best = min(product(calendars, clocks), key=oddness, default=None)
    return [seconds(stamp, *best) for stamp in stamps] if best else None


def _calendar(days: set[tuple[int, ...]], order: tuple[int, int, int]) -> dict[tuple[int, ...], int] | None:
    found = {}
    for numbers in days:
        year, month, day = (numbers[i] for i in order)
        if not (1 <= month <= 12 and 1 <= day <= 31):
            return None
        found[numbers] = date(year if year > 99 else 2000 + year, month, 1).toordinal() + day
    return found

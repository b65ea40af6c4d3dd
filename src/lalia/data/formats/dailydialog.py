"""DailyDialog and its translations: a dialogue on each line, its turns ending in __eou__."""

import re

import regex

from lalia.data.formats.file import File, Records

_END = "__eou__"
# The corpus was split into words and marks, and its sentences were then run together.
_REPAIRS = [
    (re.compile(r"’"), "'"),
    (re.compile(r" ' (?=(?:s|t|m|d|re|ve|ll|clock|am|mon|all)\b)", re.IGNORECASE), "'"),
    (re.compile(r" '(?<=s ')(?= )"), "'"),
    (re.compile(r" (?=[,.!?;:%)\]”]|n't\b|'(?:s|m|d|re|ve|ll)\b)(?![.,]\d)"), ""),
    (re.compile(r" (?<=[(\[“] )| (?<=[$£€¥#] )(?=\d)"), ""),
    (re.compile(r":(?<=\d:) (?=\d\d\b)"), ":"),
    (re.compile(r",(?<=\d,) (?=\d00\b)"), ","),
]
_RUN_TOGETHER = regex.compile(r"([.!?])(?<=[\p{Ll}\d].|\p{Lu}\p{Lu}.|[!?])(?=\p{Lu}[\p{L}' ])")
_QUOTED = re.compile(r'" ([^"]*?) ?"')


def fits(file: File) -> bool:
    return any(_END in line for line in file.head)


def read(file: File) -> Records:
    for number, line in file.lines():
        if _END not in line:
            file.dropped[f"lines without {_END}"] += bool(line.strip())
            continue
        turns = _repaired(line).split(_END)
        # XDailyDialog's topic, acts and emotions follow the last turn.
        last, *labels = turns.pop().split("\t")
        turns += [last] if last.strip() else []
        record = {"messages": [_QUOTED.sub(r'"\1"', turn) if '"' in turn else turn for turn in turns]}
        yield file.place(number), record | {"annotations": labels} if any(labels) else record


def _repaired(line: str) -> str:
    for pattern, replacement in _REPAIRS:
        line = pattern.sub(replacement, line)
    return _RUN_TOGETHER.sub(r"\1 ", line)

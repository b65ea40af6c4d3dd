"""Transcripts with `Name: text` on each line, and plain lines of turns."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby

import regex

from lalia.data.formats.file import File, Records
from lalia.data.formats.speakers import Cast, Turn
from lalia.text.normalise import clean

_TURN = regex.compile(
    r"\s*(?:[\[(]?\d\d?:\d\d(?::\d\d)?[\])]?\s+)?[-*_]* ?"
    r"(?P<name>\p{L}[\p{L}\p{M}\p{N}.'’_-]{0,24}(?: [\p{L}\p{M}\p{N}#.'’_-]{1,24}){0,3})"
    r"(?: ?[\[(][^\])]{0,40}[\])])?[*_]* ?(?:：|:(?!//)(?!(?<=\d:)\d))[*_]*(?P<text>.*)"
)
_RULE = regex.compile(r"\s*([-=*_~#] ?){3,}\s*$")


@dataclass
class _Line:
    number: int
    gap: int
    """The blank lines before it. A rule counts as two."""
    name: str | None
    text: str
    whole: str


def fits(file: File) -> bool:
    names = Counter(found["name"] for line in file.head if (found := _TURN.match(line)))
    returning = sum(count for count in names.values() if count > 1)
    return len(names) > 1 and (2 * names.total() > len(file.head) or 5 * returning > len(file.head))


def read(file: File) -> Records:
    lines = _lines(file)
    names = Counter(line.name for line in lines if line.name)
    # "Bring this: a towel" on a wrapped line is no new speaker.
    for line in lines:
        if line.name and names[line.name] == 1 and not line.gap and not _is_like_a_name(line.name):
            line.name = None
    cast = Cast(names)
    gaps = sorted(line.gap for line in lines[1:] if line.name)
    usual_gap = min(gaps[len(gaps) // 4], 1) if gaps else 0
    dialogues: list[tuple[int, list[Turn]]] = []
    turns: list[Turn] = []
    for line in lines:
        if line.gap > usual_gap or line.name in cast.askers:
            turns = [] if line.name or not cast.askers else turns
        if line.name:
            dialogues += [] if turns else [(line.number, turns)]
            turns.append({"name": line.name, "content": [line.text]})
        elif turns and not (line.whole[0] in "[(" and line.whole[-1] in "])"):
            turns[-1]["content"].append(line.whole)
        else:
            file.dropped["headings and stage directions"] += 1
    for number, turns in dialogues:
        if len(turns) > 1 or len(dialogues) == 1:
            joined = [turn | {"content": " ".join(turn["content"])} for turn in turns]
            yield file.place(number), {"messages": cast.with_roles(joined)}
        else:
            file.dropped["turns that stand alone"] += 1


def read_lines(file: File) -> Records:
    """A turn on each line, and a blank line after each dialogue."""
    for spoken, lines in groupby(file.lines(), lambda line: bool(line[1].strip())):
        if spoken:
            numbers, turns = zip(*lines, strict=True)
            yield file.place(numbers[0]), {"messages": list(turns)}


def _lines(file: File) -> list[_Line]:
    lines, gap = [], 0
    for number, written in file.lines():
        line = clean(written).replace("\u00a0", " ")
        if not (whole := line.strip()) or _RULE.match(line):
            gap += 2 if whole else 1
            continue
        found = _TURN.match(line)
        lines.append(
            _Line(number, gap, found["name"] if found else None, found["text"].strip() if found else "", whole)
        )
        gap = 0
    return lines


def _is_like_a_name(name: str) -> bool:
    return " " not in name or not any(word[0].islower() for word in name.split())

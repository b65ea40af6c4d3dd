"""Plain text, cut into passages that a model can learn from as it does from dialogues."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import PurePath

import regex

from lalia.console import note
from lalia.data.formats import jsonl
from lalia.data.formats.file import File, NoDialogues
from lalia.data.reading import announce_dropped, dialogues_of
from lalia.data.unpacking import contents
from lalia.dialogue import Dialogue
from lalia.errors import LaliaError
from lalia.text.garbling import mended
from lalia.text.normalise import clean, key, words
from lalia.text.sentences import sentences

Text = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
"""Files or folders."""

PASSAGE_CHARACTERS = 330
MAX_BYTES = 100_000_000
"""Of more text than this, an even sample is read."""
_LONGEST_LINE, _RUN_OF_LINES = 1_000, 50
_RECORD_FILES = {".json", ".jsonl", ".ndjson"}
_DIALOGUE_FILES = {".srt", ".vtt", ".csv", ".tsv", ".xlsx", ".parquet", ".yml", ".yaml"}
# Text from a treebank has spaces around its punctuation.
_SPACED_MARK = re.compile(r" (?=[,.](?: |$))")
_SPACING = re.compile(r" (?=[,.;:!?»)\]](?:[ ,.;:!?»)]|$))|(?<=[«(\[]) ")
_ENDED = regex.compile(r"(?:[^.][\p{Sentence_Terminal};])\W*$")
_OWN_SHARE = 0.5
_TELLING_WORDS = 5


def paths_of(text: Text) -> list[str]:
    return [os.fspath(path) for path in ([text] if isinstance(text, str | os.PathLike) else text)]


def passages(text: Text, code: str) -> list[Dialogue]:
    """Runs of lines, or of a long line's sentences, as turns. No passage comes twice."""
    paths = paths_of(text)
    dropped: Counter[str] = Counter()
    files = [File(name, data) for path in paths for name, data in contents(path, dropped)]
    every = math.ceil(sum(len(file.data) for file in files) / MAX_BYTES) or 1
    if every > 1:
        note(f"The text is more than a build can use, so one part in {every} is read.")
    found: list[Dialogue] = []
    for file in files:
        try:
            lines = [line for number, line in enumerate(_lines(file)) if number // _RUN_OF_LINES % every == 0]
        except NoDialogues as cause:
            if len(files) == 1:
                raise
            note(f"Passed over: {cause}")
        else:
            found += _grouped(_turns(lines, code))
    announce_dropped(dropped)
    if not found:
        raise LaliaError(f"{', '.join(paths)}: there is no text in it. Give a file of sentences or paragraphs.")
    return list({tuple(passage.turns): passage for passage in found}.values())


def _lines(file: File) -> Iterator[str]:
    """Of records with a "text", that; of subtitles and other files of dialogues, what is said."""
    suffixes = set(PurePath(file.name.lower()).suffixes)
    if suffixes & _RECORD_FILES:
        texts = [value.get("text") if isinstance(value, dict) else None for _, value in jsonl.values(file)]
        if all(isinstance(text, str) for text in texts):
            return (line for text in texts for line in str(text).splitlines())
    if suffixes & (_RECORD_FILES | _DIALOGUE_FILES):
        return (turn for dialogue in dialogues_of(file) for turn in dialogue.turns)
    return (line for _, line in file.lines())


def _turns(lines: Sequence[str], code: str) -> Iterator[str]:
    for line in unwrapped(lines):
        line = respaced(line) if _SPACED_MARK.search(line) else mended(line)
        for part in sentences(line, code) if len(line) > PASSAGE_CHARACTERS else [line]:
            yield from (part[start : start + _LONGEST_LINE] for start in range(0, len(part), _LONGEST_LINE))


def respaced(line: str) -> str:
    return mended(_SPACING.sub("", line))


def unwrapped(lines: Iterable[str]) -> Iterator[str]:
    """A line that starts in lower case goes on with the sentence before it, if that has not ended."""
    parts: list[str] = []
    for line in filter(None, (" ".join(clean(line).split()) for line in lines)):
        if parts and not (line[0].islower() and not _ENDED.search(parts[-1][-8:]) and len(parts) < _RUN_OF_LINES):
            yield " ".join(parts)
            parts = []
        parts.append(line)
    if parts:
        yield " ".join(parts)


def _grouped(turns: Iterable[str]) -> Iterator[Dialogue]:
    run: list[str] = []
    for turn in filter(str.strip, turns):
        run.append(turn)
        if len(run) > 1 and sum(map(len, run)) >= PASSAGE_CHARACTERS:
            yield Dialogue.of(*run)
            run = []
    if len(run) > 1:
        yield Dialogue.of(*run)


def without_turns_of(found: Sequence[Dialogue], held_out: Sequence[Dialogue]) -> list[Dialogue]:
    """The passages that quote no longer turn of these dialogues."""
    quoted = {own for d in held_out for turn in d.turns if (own := key(turn)).count(" ") >= _TELLING_WORDS - 1}
    return [passage for passage in found if quoted.isdisjoint(map(key, passage.turns))]


def likest_first(found: Sequence[Dialogue], dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    """By how much likelier their words and word pairs are in the dialogues than in the text as a whole."""
    own = Counter(gram for dialogue in dialogues[:: len(dialogues) // 5_000 + 1] for gram in _grams(dialogue))
    known = [[gram if gram in own else "" for gram in _grams(passage)] for passage in found]
    usual = Counter(gram for grams in known for gram in grams)
    scale = _OWN_SHARE * usual.total() / max(own.total(), 1)
    gain = {gram: math.log(1 - _OWN_SHARE + scale * own[gram] / (count + 1)) for gram, count in usual.items()}
    scores = [sum(map(gain.__getitem__, grams)) / max(len(grams), 1) for grams in known]
    return [found[i] for i in sorted(range(len(found)), key=scores.__getitem__, reverse=True)]


def _grams(dialogue: Dialogue) -> list[str]:
    found = words(" ".join(dialogue.turns))
    return [*found, *map(" ".join, pairwise(found))]

"""SRT and WebVTT."""

import html
from collections.abc import Iterator
from dataclasses import dataclass, field

import regex

from lalia.data.formats.file import File, Records
from lalia.data.formats.speakers import Turn
from lalia.errors import LaliaError
from lalia.text.normalise import is_unspaced

PAUSE_SECONDS = 5.0
MAX_CUE_LINES = 100

_TIME = r"(?:(\d{1,3}):)?(\d\d?):(\d\d?)(?:[.,](\d{1,3}))?"
_TIMING = regex.compile(rf"\s*{_TIME}\s*-+>\s*{_TIME}")
_VOICE = regex.compile(r"<v(?:\.[\w.]+)? ([^<>]+)>")
_MARKUP = regex.compile(r"</?[a-zA-Z][^<>]*>|<[\d:.]+>|\{(?:\\|[A-Za-z]:)[^{}]*\}|[\u200e\u200f\u202a-\u202e\ufeff]")
_SOUND = regex.compile(r"\[[^\[\]]*\]|（[^（）]*）|^[-–— ]*\([^()]*\)|\((?=\W{0,9}\p{Lu})[^()\p{Ll}]*\)", regex.M)
_NOT_SPEECH = regex.compile(r"[♪♫]|\bwww\.|https?://")
_DASH = regex.compile(r"(?:[-‐–—]+|>>)\s*")
_SECOND_DASH = regex.compile(r"(?<=[\p{Sentence_Terminal};…])\s+(?=[-‐–—]\s*[\p{L}¿¡])")
_LABEL = regex.compile(r"(\p{Lu}[\p{Lu}\p{M}\d .'#-]{1,24}):(?:\s+|$)")
_ENDS = regex.compile(r"[\p{Sentence_Terminal};\u037e…][\p{Pe}\p{Pf}\"'\s]*$")
_DOTS = regex.compile(r"^(?:\.\.\.|…)\s*")


@dataclass
class _Cue:
    line: int
    start: float
    end: float
    rows: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Part:
    """What one person says in one cue."""

    text: str
    opens: bool
    """A dash or a name shows that the speaker changes."""
    name: str | None


def fits(file: File) -> bool:
    return _is_webvtt(file) or any(map(_TIMING.match, file.head[:10]))


def read(file: File) -> Records:
    cues = [(cue, parts) for cue in _cues(file) if (parts := _parts(cue, file))]
    punctuated = 2 * sum(bool(_ENDS.search(parts[-1].text)) for _, parts in cues) > len(cues)
    pause = PAUSE_SECONDS if file.options.silence is None else file.options.silence
    scenes: list[tuple[int, list[list[_Part]]]] = []
    quiet_from = 0.0
    for cue, parts in cues:
        # A time that jumps back is the start of another episode.
        if not scenes or cue.start - quiet_from > pause or cue.end < quiet_from - 60:
            scenes.append((cue.line, []))
            quiet_from = cue.end
        quiet_from, turns = max(quiet_from, cue.end), scenes[-1][1]
        for part in parts:
            if turns and _goes_on(turns[-1], part, punctuated):
                turns[-1].append(part)
            else:
                turns.append([part])
    for line, turns in scenes:
        if len(turns) > 1:
            yield file.place(line), {"messages": [_turn(parts) for parts in turns]}
        else:
            file.dropped["lines of subtitles that stand alone between two pauses"] += 1


def _is_webvtt(file: File) -> bool:
    return "".join(file.head[:1]).startswith("WEBVTT")


def _cues(file: File) -> Iterator[_Cue]:
    """In WebVTT a blank line ends a cue, and comments and styles may follow. In SRT only the next cue does."""
    webvtt = _is_webvtt(file)
    cues: list[_Cue] = []
    inside, last = False, ""
    for number, line in file.lines():
        if "->" in line and (found := _TIMING.match(line)):
            if inside and last.strip().isdecimal():
                cues[-1].rows.pop()
            cues.append(_Cue(number, _seconds(*found.groups()[:4]), _seconds(*found.groups()[4:])))
            inside = True
        elif webvtt and not (line if cues and not cues[-1].rows else line.strip()):
            inside = False
        elif inside and line.strip():
            cues[-1].rows.append(line)
            if len(cues[-1].rows) > MAX_CUE_LINES:
                raise LaliaError(
                    f"{file.place(cues[-1].line)}: a cue of over {MAX_CUE_LINES} lines. Mend the times below it."
                )
        last = line
    # Automatic captions roll: a cue repeats the last line of the one before it.
    rolling, shown = webvtt and "<c>" in file.text, ""
    for cue in cues:
        if rolling and cue.rows:
            rows = [_MARKUP.sub("", row).strip() for row in cue.rows]
            cue.rows, shown = cue.rows[1:] if rows[0] == shown else cue.rows, rows[-1]
        if cue.end > cue.start:
            yield cue
        else:
            file.dropped["subtitles that are never shown"] += 1


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")


def _parts(cue: _Cue, file: File) -> list[_Part]:
    text = _VOICE.sub(lambda voice: f"\n\0{voice[1]}\0", "\n".join(cue.rows).replace("\0", ""))
    text = html.unescape(_MARKUP.sub("", text).replace("\\N", "\n").replace("\\h", " "))
    if _NOT_SPEECH.search(text):
        file.dropped["subtitles with songs or credits"] += 1
        return []
    text, sounds = _SOUND.subn(lambda sound: "-" if _DASH.match(sound[0]) else "", text)
    file.dropped["descriptions of sounds"] += sounds
    parts: list[_Part] = []
    for row in _SECOND_DASH.sub("\n", text).split("\n"):
        _, name, row = row.split("\0", 2) if row.startswith("\0") else ("", "", row)
        dash = _DASH.match(row := " ".join(row.split()))
        row = row[dash.end() :] if dash else row
        if label := _LABEL.match(row):
            name, row = label[1], row[label.end() :]
        if dash or name or not parts:
            parts.append(_Part(row, bool(dash or name), name or None))
        else:
            parts[-1] = _Part(_joined([parts[-1].text, row]), parts[-1].opens, parts[-1].name)
    return [part for part in parts if any(map(str.isalnum, part.text))]


def _goes_on(turn: list[_Part], part: _Part, punctuated: bool) -> bool:
    """Whether `part` is the rest of a wrapped sentence, or more from the same named speaker."""
    if part.opens:
        return part.name is not None and part.name == turn[0].name
    before = turn[-1].text
    if before.endswith(("...", "…")):
        return bool(_DOTS.match(part.text)) or part.text[0].islower()
    if _ENDS.search(before):
        return False
    return punctuated or part.text[0].islower() or before[-1] in ",:،、，"


def _turn(parts: list[_Part]) -> Turn:
    texts = [part.text for part in parts]
    for i in range(1, len(texts)):
        if dots := _DOTS.match(texts[i]):
            texts[i - 1], texts[i] = texts[i - 1].rstrip(".… "), texts[i][dots.end() :]
    return {"name": parts[0].name, "content": _joined(texts)}


def _joined(texts: list[str]) -> str:
    return ("" if is_unspaced(texts[0]) else " ").join(filter(None, texts))

"""ParlAI's two text formats: fields with names, and PersonaChat's numbered lines."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from lalia.data.formats.file import File, Records
from lalia.errors import LaliaError

_LABELS = re.compile(r"\t(eval_)?labels:|^(eval_)?labels:[^\t]*\t")
_NUMBERED = re.compile(r"(\d{1,6}) (.*)")
_PERSONAS = {"your persona:": "persona", "partner's persona:": "partner_persona"}
_ESCAPES = {"\\t": "\t", "\\n": "\n", "__PIPE__": "|"}

Step = tuple[int, bool, str, list[str], bool]
"""A line's number, whether it opens a dialogue, its text, its replies, and whether it lists candidates."""


def fits(file: File) -> bool:
    return any(_LABELS.search(line) and "text:" in line for line in file.head[:5])


def is_numbered(file: File) -> bool:
    lines = file.head
    return any("\t" in line for line in lines) and lines[0].startswith("1 ") and all(map(_NUMBERED.match, lines[:9]))


def read(file: File) -> Records:
    def steps() -> Iterator[Step]:
        opens = True
        for number, line in file.lines():
            if line.strip():
                fields = {name.strip(): value for name, _, value in (part.partition(":") for part in line.split("\t"))}
                if "text" not in fields:
                    raise LaliaError(f"{file.place(number)}: no text: field. Put a tab before each field.")
                replies = fields.get("labels", fields.get("eval_labels", "")).split("|")
                yield number, opens, fields["text"], replies, "label_candidates" in fields
                opens = fields.get("episode_done", "").strip().lower() in ("true", "1")

    return _episodes(steps(), file, "assistant")


def read_numbered(file: File) -> Records:
    def steps() -> Iterator[Step]:
        for number, line in file.lines():
            if line.strip():
                if not (found := _NUMBERED.match(line)):
                    raise LaliaError(f"{file.place(number)}: the line does not start with its number in the dialogue.")
                text, replies, _, candidates = f"{found[2]}\t\t\t".split("\t")[:4]
                yield number, found[1] == "1", text, replies.split("|"), bool(candidates)

    return _episodes(steps(), file, "user")


def _episodes(steps: Iterable[Step], file: File, replier: str) -> Records:
    episode: tuple[str, dict[str, Any]] | None = None
    for number, opens, text, replies, has_candidates in steps:
        if opens or episode is None:
            yield from [episode] if episode else []
            episode = file.place(number), {"messages": []}
        record, said = episode[1], []
        for line in _unescaped(text).split("\n"):
            if prefix := next(filter(line.startswith, _PERSONAS), None):
                record.setdefault(_PERSONAS[prefix], []).append(line.removeprefix(prefix).strip())
            else:
                said.append(line)
        record["messages"] += ["\n".join(said)] if said else []
        record["messages"] += [{"role": replier, "content": _unescaped(replies[0])}] if replies[0] else []
        file.dropped["further replies to the same turn"] += len(replies) - 1
        file.dropped["lists of candidates"] += has_candidates
    yield from [episode] if episode else []


def _unescaped(text: str) -> str:
    for escape, character in _ESCAPES.items():
        text = text.replace(escape, character)
    return text

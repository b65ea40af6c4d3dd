"""ChatterBot's YAML corpora."""

import re
from typing import Any

from lalia.data.formats.file import MAX_DEPTH, File, NoDialogues, Records
from lalia.errors import LaliaError

_SIGN = re.compile(r"conversations\s*:\s*($|[#\[])", re.IGNORECASE)


def fits(file: File) -> bool:
    return any(map(_SIGN.match, file.head))


def read(file: File) -> Records:
    """From the parser's events, so that "No" and "007" stay text and no alias is ever expanded."""
    import yaml

    sections: list[str] = []
    categories: list[str] = []
    open_: list[list[Any]] = []
    found: list[tuple[int, Any]] = []
    try:
        for event in yaml.parse(file.text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if isinstance(event, yaml.AliasEvent):
                raise LaliaError(f"{file.place(line)}: a text that starts with * needs quotation marks around it.")
            if isinstance(event, yaml.CollectionStartEvent):
                open_.append([])
                if len(open_) > MAX_DEPTH:
                    raise LaliaError(f"{file.place(line)}: nested too deeply, past {MAX_DEPTH} levels. Remove it.")
                if len(open_) == 3 and sections[-1:] == ["conversations"]:
                    found.append((line, open_[-1]))
            elif isinstance(event, yaml.CollectionEndEvent):
                closed = open_.pop()
                # A turn with a colon in it and no quotation marks is, to YAML, a key and its value.
                if isinstance(event, yaml.MappingEndEvent) and len(open_) > 2:
                    open_[-1].append(": ".join(map(str, closed)).strip())
                elif len(open_) > 2:
                    open_[-1] += closed
            elif isinstance(event, yaml.ScalarEvent) and len(open_) == 1:
                sections.append(event.value.strip().lower())
            elif isinstance(event, yaml.ScalarEvent) and len(open_) > 2:
                open_[-1].append(event.value)
            elif isinstance(event, yaml.ScalarEvent) and sections[-1:] == ["categories"]:
                categories.append(event.value)
            elif isinstance(event, yaml.ScalarEvent):
                file.dropped["lines that are in no conversation"] += bool(event.value)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "a character that YAML forbids"
        place = file.place(mark.line + 1) if mark else file.name
        raise LaliaError(f"{place}: not valid YAML ({cause}). Put quotation marks around the text.") from None
    if not found:
        raise NoDialogues(f'{file.name} holds no dialogues: there are no lists of turns under "conversations".')
    for line, turns in found:
        yield file.place(line), {"messages": turns} | ({"categories": categories} if categories else {})

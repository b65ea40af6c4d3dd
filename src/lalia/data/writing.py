"""Writing dialogue JSONL."""

import gzip
import json
import lzma
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from lalia.dialogue import Dialogue
from lalia.errors import LaliaError
from lalia.files import atomic, writing


def lines(dialogues: Iterable[Dialogue]) -> Iterator[str]:
    # A date in a Parquet file has no form in JSON but its text.
    encoder = json.JSONEncoder(ensure_ascii=False, default=str)
    return (encoder.encode(dialogue.to_json()) + "\n" for dialogue in dialogues)


def require_free(path: Path, overwrite: bool) -> None:
    """Refuse, before any long work, a file that exists or that cannot be made."""
    if path.is_dir():
        raise LaliaError(f"{path} is a folder. Give the name of a file to write.")
    if os.path.lexists(path) and not overwrite:
        raise LaliaError(f"{path} exists already. Choose another name, or add --overwrite to replace it.")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path.parent, os.W_OK):
            raise PermissionError("its folder is read-only")


def write(path: Path, dialogues: Iterable[Dialogue]) -> None:
    """Packed, if the name ends in .gz or .xz."""
    opener = {".gz": gzip.open, ".xz": lzma.open}.get(path.suffix.lower(), open)
    with atomic(path) as temporary, opener(temporary, "wt", encoding="utf-8", errors="replace", newline="") as file:  # type: ignore[operator]
        file.writelines(lines(dialogues))

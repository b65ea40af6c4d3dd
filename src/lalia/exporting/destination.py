"""Where an export goes. It appears whole, and replaces nothing but an earlier export. Nothing here imports torch."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lalia.errors import LaliaError
from lalia.files import flush, read_json, scratch_beside, write_json, writing

LISTING = "lalia-export.json"


@contextmanager
def staged(out: Path, format: str, overwrite: bool) -> Iterator[Path]:
    """Yield the file, or the empty folder, that then becomes `out`."""
    target, single = out.resolve(), format == "gguf"
    with writing(out):
        _check(out, single, overwrite)
    with scratch_beside(target) as scratch, writing(out):
        unfinished = scratch / "new"
        if not single:
            unfinished.mkdir()
        yield unfinished
        if not single:
            write_json(unfinished / LISTING, sorted(os.listdir(unfinished)))
        for path in [unfinished] if single else unfinished.iterdir():
            if not single:
                shutil.copymode(unfinished / LISTING, path)  # safetensors writes files that only their owner can read.
            flush(path)
        _check(out, single, overwrite)
        if target.is_dir():
            target.rename(scratch / "old")
        unfinished.replace(target)


def _check(out: Path, single: bool, overwrite: bool) -> None:
    if out.resolve() == Path.cwd() or os.path.ismount(out.resolve()):
        raise LaliaError(f"{out} is the working folder or a mount. Give --out a new name inside it.")
    if not out.exists() or (not single and out.is_dir() and not os.listdir(out)):
        return
    if not _is_export(out, single):
        wanted = "the name of a new file, such as bot.gguf" if single else "a new or empty folder"
        raise LaliaError(f"{out} holds something that is not such an export. Give --out {wanted}.")
    if not overwrite:
        raise LaliaError(f"{out} already holds an export. Choose another --out, or add --overwrite to replace it.")


def _is_export(out: Path, single: bool) -> bool:
    try:
        if single:
            with out.open("rb") as file:
                return file.read(4) == b"GGUF"
        return set(os.listdir(out)) <= {LISTING, *read_json(out / LISTING)}
    except OSError, ValueError, TypeError:
        return False

"""Writing files so that a crash or a full disk never leaves half of one."""

import glob
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from safetensors import SafetensorError

from lalia.errors import LaliaError

_SCRATCH = "lalia-unfinished"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write under `path` into a message."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or error
        raise LaliaError(
            f"Cannot write {path}: {cause}. Free some space or mend the permissions, then run the same command again."
        ) from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` once it is whole and on disk."""
    temporary = path.with_name(f".{path.name}.tmp")
    with writing(path):
        try:
            yield temporary
            settle(temporary, path)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A hidden folder on the same disk, from which finished work can be renamed to `path`.

    Any that a killed process left for the same `path` is removed.
    """
    prefix = f".{path.name}-"
    with ExitStack() as stack:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            for other in list(path.parent.glob(f"{glob.escape(prefix)}*/{_SCRATCH}")):
                with suppress(OSError), FileLock(other.with_suffix(".lock"), blocking=False):
                    shutil.rmtree(other.parent)
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=prefix, dir=path.parent)), _SCRATCH)
            stack.enter_context(FileLock(scratch.with_suffix(".lock")))
            scratch.mkdir()
        yield scratch


def flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def settle(whole: Path, path: Path) -> None:
    flush(whole)
    whole.replace(path)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def cache_folder() -> Path:
    """Where converted models and unfinished work are kept."""
    if named := os.environ.get("LALIA_CACHE"):
        return Path(named)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lalia"

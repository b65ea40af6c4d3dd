"""The folder beside `--out` in which a build works, and from which it resumes. Nothing here imports torch."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lalia.bot.manifest import ENTRIES, format_of, workspace_of
from lalia.errors import LaliaError
from lalia.files import flush, read_json, write_json, writing

_LOCK, _STATE = "lalia.lock", "lalia-build.json"
_SYSTEM_FILES = {".DS_Store", "Thumbs.db"}


class Workspace:
    def __init__(self, out: Path, overwrite: bool) -> None:
        self.out, self._overwrite = out, overwrite
        self.folder = workspace_of(out)
        self.bot = self.folder / "bot"
        self.checkpoint = self.folder / "checkpoint.safetensors"
        self._state: dict[str, Any] = {}
        self._check_out()
        entries = _entries(self.folder) if os.path.exists(self.folder) else set()
        if entries is None or (entries and entries.isdisjoint({_LOCK, _STATE})):
            raise LaliaError(f"{self.folder} is in the way: a build works there. Move it, or choose another --out.")

    @contextmanager
    def claimed(self, identity: str) -> Iterator[None]:
        """Hold the folder for one job. If it fails before there is anything to resume from, leave nothing."""
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                lock = FileLock(self.folder / _LOCK).acquire(blocking=False)
            except Timeout:
                raise LaliaError(
                    f"Another build is writing {self.out}. Wait for it, or choose another --out."
                ) from None
        try:
            with lock:
                self._take_up(identity)
                yield
        finally:
            if not (self._checkpoints() or (self.get("translated") and self.bot.exists())):
                shutil.rmtree(self.folder, ignore_errors=True)

    def checkpoint_of(self, stage: str) -> Path:
        """For a stage other than that of `checkpoint`."""
        return self.checkpoint.with_stem(f"{self.checkpoint.stem}-{stage}")

    def get(self, name: str) -> Any:
        """What this job recorded before it was interrupted, or None."""
        return self._state.get(name)

    def record(self, name: str, value: Any) -> None:
        """Call it after writing the files that `value` vouches for."""
        self._flush()
        self._state[name] = value
        write_json(self.folder / _STATE, self._state)

    def require_space(self, needed: int) -> None:
        free = shutil.disk_usage(self.folder).free
        needed -= sum(path.stat().st_size for path in self.folder.rglob("*"))
        if free < needed:
            raise LaliaError(
                f"Not enough space for {self.out}: the build needs {needed / 1e9:.1f} GB, and the disk has "
                f"{free / 1e9:.1f} GB free. Free some space, or put --out on another disk."
            )

    def publish(self) -> None:
        """Move the finished bot to `--out`. One that it replaces stays until then."""
        self._flush()
        self._check_out()
        target, replaced = self.out.resolve(), self.folder / "replaced"
        with writing(self.out):
            if target.exists():
                shutil.rmtree(replaced, ignore_errors=True)
                target.rename(replaced)
            self.bot.rename(target)
            self._drop_checkpoints()

    def _take_up(self, identity: str) -> None:
        state = self.folder / _STATE
        self._state = read_json(state) if state.exists() else {}
        if self.get("identity") != identity:
            if self._checkpoints() and not self._overwrite:
                raise LaliaError(
                    f"{self.folder} holds an unfinished build with other data or settings. "
                    "Run its command again to finish it, or add --overwrite to start afresh."
                )
            self._drop_checkpoints()
            shutil.rmtree(self.bot, ignore_errors=True)
            self._state = {}
            self.record("identity", identity)
        with writing(self.bot):
            self.bot.mkdir(exist_ok=True)
            for torn in self.bot.rglob(".tmp*"):  # What safetensors was writing when a build was killed.
                torn.unlink()

    def _checkpoints(self) -> list[Path]:
        return list(self.folder.glob(f"{self.checkpoint.stem}*{self.checkpoint.suffix}"))

    def _drop_checkpoints(self) -> None:
        for path in self._checkpoints():
            path.unlink()

    def _flush(self) -> None:
        with writing(self.bot):
            for path in filter(Path.is_file, self.bot.rglob("*")):
                shutil.copymode(self.folder / _STATE, path)  # safetensors writes files that only their owner can read.
                flush(path)

    def _check_out(self) -> None:
        out = self.out
        entries = _entries(out) if os.path.exists(out) else set()
        if entries is None or (entries and format_of(out) is None):
            raise LaliaError(f"{out} holds something that is not a bot. Give --out a new or empty folder.")
        if entries and not self._overwrite:
            raise LaliaError(f"{out} already holds a bot. Choose another --out, or add --overwrite to replace it.")
        if others := sorted(entries - ENTRIES):
            raise LaliaError(f"{out} holds {others[0]}, which is no part of a bot. Move it, or choose another --out.")
        if out.resolve() == Path.cwd() or os.path.ismount(out.resolve()):
            raise LaliaError(f"{out} is the working folder or a mount. Give --out a new folder inside it.")


def _entries(folder: Path) -> set[str] | None:
    """None for what is not a folder that can be read."""
    try:
        return set(os.listdir(folder)) - _SYSTEM_FILES
    except OSError:
        return None

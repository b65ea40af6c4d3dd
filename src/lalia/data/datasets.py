"""Hugging Face data sets, by name or from a folder."""

import re
from pathlib import Path

from lalia.data.formats import jsonl
from lalia.data.formats.file import File, Records
from lalia.errors import LaliaError

PREFIX = "hf:"
_NAME = re.compile(r"hf:(?P<name>.*?)(?::(?P<config>[^:@/\\]+))?(?:@(?P<split>[^@/\\]+))?$")


def records(file: File) -> Records:
    """`hf:NAME`, then optionally `:CONFIG` and `@SPLIT`. Without a split, the only one or else `train` is read."""
    try:
        import datasets
    except ImportError:
        raise LaliaError(f"{file.name} needs the datasets library. Run: pip install 'lalia[datasets]'") from None
    parts = _NAME.match(file.name)
    assert parts
    name, split = parts["name"], parts["split"]
    try:
        saved = any((Path(name) / mark).is_file() for mark in ("dataset_dict.json", "state.json"))
        found = datasets.load_from_disk(name) if saved else datasets.load_dataset(name, parts["config"])
    except Exception as error:  # It raises its own errors, the Hub client's, Arrow's and the system's.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise LaliaError(f"Cannot get {file.name}: {cause}. Give hf:NAME, hf:NAME:CONFIG or hf:NAME@SPLIT.") from None
    if isinstance(found, dict):
        split = split or ("train" if len(found) > 1 else next(iter(found)))
        if split not in found:
            raise LaliaError(f"{file.name} has no split {split!r}. Add one after an @: {', '.join(found)}.")
        for other in found.keys() - {split}:
            file.dropped[f"rows of the split {other!r} (add @{other} to read it)"] += len(found[other])
        found = found[split]
    rows = (row for batch in found.with_format("arrow").iter(1024) for row in batch.to_pylist())
    return jsonl.from_values(((f"{file.name}, row {number}", row) for number, row in enumerate(rows, 1)), file)

"""The systems that a recipe can name. Nothing here imports torch until one is opened."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lalia.errors import LaliaError
from lalia.systems.config import checked

if TYPE_CHECKING:
    from lalia.systems.published import Published

LOW_RESOURCE = "low-resource"
SYSTEMS = ["self-supervised-ranker", "zero-resource-ranker", "grounded-decoder"]
SYSTEMS += ["reading-generator", "dual-style", "multilingual-qa"]
"""Each is the class `System` in the module of its name."""


def open_system(values: Mapping[str, Any], path: str, folder: Path) -> Published[Any]:
    if (name := str(values["system"]).lower()) not in SYSTEMS:
        raise LaliaError(f"{path}: there is no system {name!r}. Choose from: {', '.join((LOW_RESOURCE, *SYSTEMS))}.")
    kind: type[Published[Any]] = import_module(f"lalia.systems.{name.replace('-', '_')}").System
    return kind(checked(kind.file_class, values, path), path, folder)

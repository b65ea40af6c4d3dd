"""Reading, checking and making dialogues. Nothing here imports torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lalia.data.reading import SAMPLE, Data, Files, read

if TYPE_CHECKING:
    from lalia.api.data import augment, check, import_, split, translate

__all__ = ["SAMPLE", "Data", "Files", "augment", "check", "import_", "read", "split", "translate"]


def __getattr__(name: str) -> Any:
    """The functions of `lalia data` stand above this package, so they are imported on first use."""
    if name not in __all__:
        raise AttributeError(f"module 'lalia.data' has no attribute {name!r}")
    return getattr(import_module("lalia.api.data"), name)

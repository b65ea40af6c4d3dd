"""Human evaluation: making a survey, serving it, and its statistics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lalia.api.surveying import create, judge, report, serve

__all__ = ["create", "judge", "report", "serve"]


def __getattr__(name: str) -> Any:
    """The functions of `lalia survey` stand above this package, so they are imported on first use."""
    if name not in __all__:
        raise AttributeError(f"module 'lalia.survey' has no attribute {name!r}")
    return getattr(import_module("lalia.api.surveying"), name)

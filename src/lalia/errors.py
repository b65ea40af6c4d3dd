"""The error that a user can mend, and checking their choices."""

from collections.abc import Sequence


class LaliaError(Exception):
    """A mistake in the input or the surroundings. The message gives the place, the cause and the remedy."""


def listed(names: str | Sequence[str] | None) -> list[str]:
    """The choices that someone named, in a list or between commas."""
    return [
        name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names or ()) if name.strip()
    ]


def require_choice(what: str, value: str, choices: Sequence[str]) -> None:
    """Refuse a name that is not one of `choices`, and list them."""
    if value not in choices:
        raise LaliaError(f"Unknown {what} {value!r}. Choose from: {', '.join(choices)}.")

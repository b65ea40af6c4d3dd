"""The error that a user can mend."""

from collections.abc import Sequence


class LaliaError(Exception):
    """A mistake in the input or the surroundings. The message gives the place, the cause and the remedy."""


def require_choice(what: str, value: str, choices: Sequence[str]) -> None:
    """Refuse a name that is not one of `choices`, and list them."""
    if value not in choices:
        raise LaliaError(f"Unknown {what} {value!r}. Choose from: {', '.join(choices)}.")

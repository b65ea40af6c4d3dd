"""The language that a dialogue says it is in."""

from lalia.dialogue import Dialogue
from lalia.errors import LaliaError
from lalia.text.language import language_code


def tagged_language(dialogue: Dialogue, remedy: str = "Mend it.") -> str | None:
    try:
        return language_code(dialogue.lang) if dialogue.lang else None
    except LaliaError:
        raise LaliaError(f'{dialogue.place}: "lang" is {dialogue.lang!r}, which is no language. {remedy}') from None

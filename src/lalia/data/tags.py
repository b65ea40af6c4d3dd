"""The language that a dialogue says it is in."""

from collections.abc import Sequence

from lalia.dialogue import Dialogue
from lalia.errors import LaliaError
from lalia.text.language import common_languages, language_code


def tagged_language(dialogue: Dialogue, remedy: str = "Mend it.") -> str | None:
    try:
        return language_code(dialogue.lang) if dialogue.lang else None
    except LaliaError:
        raise LaliaError(f'{dialogue.place}: "lang" is {dialogue.lang!r}, which is no language. {remedy}') from None


def languages_of(dialogues: Sequence[Dialogue]) -> list[str]:
    """Each one's own tag, or else the likeliest of the languages that are common among them."""
    tags = [tagged_language(dialogue) for dialogue in dialogues]
    guesses = iter(common_languages([" ".join(own.turns) for own, tag in zip(dialogues, tags, strict=True) if not tag]))
    return [tag or next(guesses) for tag in tags]

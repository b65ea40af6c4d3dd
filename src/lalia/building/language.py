"""Which language a bot speaks, and which of its dialogues are in another."""

from collections import Counter

from lalia.console import note
from lalia.data.tags import tagged_language
from lalia.dialogue import Dialogue
from lalia.documents.phrases import KINDS, has_phrases, phrase
from lalia.text.language import Language, detect, foreign_language, language_name

MIN_RECOGNISED_SHARE = 0.1
"""If the identifier finds the language in fewer of the dialogues, it is the identifier that does not know it."""


def settle_language(dialogues: list[Dialogue], named: str | None) -> tuple[Language, list[Dialogue]]:
    """The language, and the dialogues to train on. Only naming a language leaves out those in others."""
    tagged = None if named else _shared_tag(dialogues)
    code = named or tagged or detect(_replies(dialogues))
    own = in_language(dialogues, code, drop=named is not None)
    language = Language.of(_replies(own), code)
    if not (named or tagged):
        doubt = "" if language.identifiable else " That is a guess: name it with --lang if it is wrong."
        note(f"Detected {language.name} ({code}).{doubt}")
    elif not language.identifiable and (seen := detect(_replies(own))) != code:
        note(f"The replies look like {language_name(seen)}, not {language.name}, so only their script is checked.")
    return language, own if named else dialogues


def documents_language(texts: list[str], named: str | None) -> Language:
    """A bot may be asked in another language than its documents are in."""
    code = named or detect(texts)
    if not named:
        note(f"Detected {language_name(code)} ({code}).")
    spoken = [phrase(kind, code) for kind in KINDS] if has_phrases(code) else texts
    return Language.of(spoken, code)


def in_language(dialogues: list[Dialogue], code: str, drop: bool) -> list[Dialogue]:
    """The dialogues whose replies may be in the language. The others are counted in a note."""
    found = [foreign_language(dialogue.replies, code) for dialogue in dialogues]
    own = [dialogue for dialogue, other in zip(dialogues, found, strict=True) if other is None]
    if len(own) < MIN_RECOGNISED_SHARE * len(dialogues):
        return dialogues
    if others := Counter(filter(None, found)):
        which = (
            f"{others.total():,} dialogues in another language (mostly {language_name(others.most_common(1)[0][0])})"
        )
        if drop:
            note(f"Left out {which}. Without --lang they are kept.")
        else:
            note(f"Keeping {which}. To build in one language alone, name it with --lang.")
    return own


def _shared_tag(dialogues: list[Dialogue]) -> str | None:
    shared = len({dialogue.lang for dialogue in dialogues}) == 1
    return tagged_language(dialogues[0], "Give --lang.") if shared else None


def _replies(dialogues: list[Dialogue]) -> list[str]:
    return [reply for dialogue in dialogues for reply in dialogue.replies]

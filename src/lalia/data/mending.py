"""Mending the garbled text of dialogues."""

from collections.abc import Sequence
from dataclasses import replace

from lalia.console import note
from lalia.dialogue import Dialogue
from lalia.text.garbling import mended


def mend(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    result = [*map(mended_dialogue, dialogues)]
    changed = ((old, new) for old, new in zip(dialogues, result, strict=True) if old is not new)
    if count := sum(a != b for old, new in changed for a, b in zip(old.messages, new.messages, strict=True)):
        note(f"Mended {count:,} messages that had once been read in the wrong encoding.")
    return result


def mended_dialogue(dialogue: Dialogue) -> Dialogue:
    texts = [mended(message.content) for message in dialogue.messages]
    if all(text == message.content for text, message in zip(texts, dialogue.messages, strict=True)):
        return dialogue
    return replace(dialogue.reworded(texts), candidates=tuple(map(mended, dialogue.candidates)))

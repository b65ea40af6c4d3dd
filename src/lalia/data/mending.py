"""Mending the garbled text of dialogues."""

from collections.abc import Sequence
from dataclasses import replace

from lalia.console import note
from lalia.dialogue import Dialogue
from lalia.text.garbling import mended


def mend(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    result, count = [], 0
    for dialogue in dialogues:
        texts = [mended(message.content) for message in dialogue.messages]
        if changed := sum(text != message.content for text, message in zip(texts, dialogue.messages, strict=True)):
            dialogue = replace(dialogue.reworded(texts), candidates=tuple(map(mended, dialogue.candidates)))
        result.append(dialogue)
        count += changed
    if count:
        note(f"Mended {count:,} messages that had once been read in the wrong encoding.")
    return result

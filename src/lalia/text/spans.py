"""Finding an answer among a dialogue's turns."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from lalia.text.normalise import is_unspaced

_SHORTEST_PIECE = 3


def answer_spans(turns: Sequence[str], answer: str) -> list[tuple[int, range]]:
    """The turn and characters of its latest match. Failing one, those of its longest piece, and so on for the rest."""
    found, wanted = [], [answer.lower()]
    least = 1 if is_unspaced(answer) else min(_SHORTEST_PIECE, len(answer))
    while wanted:
        if not (text := wanted.pop().strip()) or not turns:
            continue
        matches = (SequenceMatcher(None, text, turn.lower(), autojunk=False).find_longest_match() for turn in turns)
        size, place, match = max((match.size, place, match) for place, match in enumerate(matches))
        if size >= least:
            start = turns[place].lower().rfind(text[match.a : match.a + size])
            found.append((place, range(start, start + size)))
            wanted += [text[: match.a], text[match.a + size :]]
    return found


def is_span(turns: Sequence[str], answer: str) -> bool:
    return any(answer.lower() in turn.lower() for turn in turns)

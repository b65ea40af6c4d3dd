"""What a turn left unsaid: known from its rewritten form, or cut from an ordinary dialogue."""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from lalia.dialogue import Dialogue, Message, exchanges
from lalia.text.normalise import WORD, is_unspaced, words

GAP = "…"
_TURNS, _SHORTEST_WORD = 6, 5


def omitted(dialogue: Dialogue) -> str | None:
    """The longest run of words that its `rewrite` adds to its last turn."""
    if not isinstance(rewrite := dialogue.extra.get("rewrite"), str) or not dialogue.turns:
        return None
    full = list(WORD.finditer(rewrite))
    changes = SequenceMatcher(None, words(dialogue.turns[-1]), [own[0].casefold() for own in full], autojunk=False)
    added = (
        rewrite[full[j].start() : full[k - 1].end()]
        for kind, _, _, j, k in changes.get_opcodes()
        if kind in ("insert", "replace")
    )
    return max(added, key=len, default=None)


def cloze_questions(dialogues: Iterable[Dialogue]) -> Iterator[Dialogue]:
    """Where a reply takes up words from before the last turn, the reply with a gap is a question, and they its answer.

    The answer is the last message, and the question the system message.
    """
    for exchange in exchanges(dialogues):
        *earlier, last = exchange.history.turns[-_TURNS:]
        reply, unspaced = exchange.reply, is_unspaced(exchange.reply)
        options = [reply[i : i + 2] for i in range(len(reply) - 1)] if unspaced else WORD.findall(reply)
        said = " ".join(earlier).casefold()
        taken = [
            own for own in options if own.isalpha() and own.casefold() in said and own.casefold() not in last.casefold()
        ]
        if len(word := max(taken, key=len, default="")) >= (2 if unspaced else _SHORTEST_WORD):
            history = exchange.history.last_turns(_TURNS).with_system(reply.replace(word, GAP))
            yield history.then(Message(word, "assistant"))

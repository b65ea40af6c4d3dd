"""Paraphrases by translating there and back, and a word list for switching languages."""

from collections import Counter
from collections.abc import Sequence

from lalia.augmenting.derived import derived
from lalia.dialogue import Dialogue, Message
from lalia.journal import Journal
from lalia.text.normalise import key, words
from lalia.translation.translating import REASON, Translation, rejected
from lalia.translation.translator import Translator

_LISTED_WORDS, _SHORTEST_WORD = 1_000, 5


def paraphrases(
    dialogues: Sequence[Dialogue], there: Translator, back: Translator, journals: list[Journal]
) -> list[Dialogue]:
    """One for each dialogue, rejects among them. An assistant's replies are kept word for word.

    A turn whose round trip goes wrong stays as it was.
    """
    texts = list(dict.fromkeys(m.content for dialogue in dialogues for m in dialogue.messages if m.role == "user"))
    abroad = _translated(texts, there, journals)
    home = _translated(list(dict.fromkeys(abroad.values())), back, journals)
    how = {"paraphrase": there.credit.target, "models": [there.credit.model, back.credit.model]}
    results = []
    for dialogue in dialogues:
        new = dialogue.with_user_turns(lambda text: home.get(abroad.get(text, ""), text))
        if key(" ".join(new.turns)) == key(" ".join(dialogue.turns)):
            results.append(rejected(dialogue, "came back unchanged or faulty"))
        else:
            results.append(derived(new, dialogue, dict(how), "paraphrase"))
    return results


def word_list(dialogues: Sequence[Dialogue], there: Translator, journals: list[Journal]) -> dict[str, str]:
    """The commonest longer words of the users' turns, in the other language."""
    said = (m.content.lower() for dialogue in dialogues for m in dialogue.messages if m.role == "user")
    counts = Counter(word for text in said for word in text.split() if word.isalpha() and len(word) >= _SHORTEST_WORD)
    found = _translated([word for word, _ in counts.most_common(_LISTED_WORDS)], there, journals)
    return {word: " ".join(own) for word, text in found.items() if 0 < len(own := words(text)) <= 2}


def _translated(texts: Sequence[str], translator: Translator, journals: list[Journal]) -> dict[str, str]:
    translation = Translation([Dialogue((Message(text),)) for text in texts], translator)
    journals.append(translation.journal)
    pairs = zip(texts, translation.run(), strict=True)
    return {text: result.turns[0] for text, result in pairs if REASON not in result.extra}

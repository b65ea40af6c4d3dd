"""Cutting documents into sentences and passages, each by the rules of its own language."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from lalia.documents.blocks import Block, Document
from lalia.text.language import common_languages, detect, in_another_language
from lalia.text.sentences import sentences

_LONGEST_SENTENCE, _LONGEST_PASSAGE, _SHORT_PASSAGE = 600, 1_000, 300
_SAMPLE_BLOCKS = 20


@dataclass
class Passage:
    document: str
    heading: str
    lang: str
    sentences: list[str] = field(default_factory=list)
    answer: str = ""
    """If it is a question's whole answer. That question is then its first sentence."""


def passages_of(documents: Sequence[Document], code: str) -> list[Passage]:
    """A document is taken to be in the language `code`, unless it clearly is not. Short paragraphs are joined."""
    found: list[Passage] = []
    for document in documents:
        joinable = False
        for block, lang in zip(document.blocks, _languages(document.blocks, code), strict=True):
            own = list(_sentences(block.text, lang))
            if block.is_answer:
                found.append(Passage(document.name, block.heading, lang, [block.heading, *own], block.text))
                joinable = False
                continue
            size = sum(map(len, found[-1].sentences)) if joinable and found[-1].heading == block.heading else None
            size = size if size is not None and size + len(block.text) < 2 * _SHORT_PASSAGE else None
            for sentence in own:
                if size is None or size + len(sentence) > _LONGEST_PASSAGE:
                    found.append(Passage(document.name, block.heading, lang))
                    size = 0
                found[-1].sentences.append(sentence)
                size += len(sentence)
            joinable = len(block.text) < _SHORT_PASSAGE
    return found


def _languages(blocks: Sequence[Block], code: str) -> list[str]:
    """The answers of one table may be in several."""
    answers = [f"{block.heading} {block.text}" for block in blocks if block.is_answer and not block.lang]
    guesses = iter(common_languages(answers))
    sample = [block.text[:200] for block in blocks[:: len(blocks) // _SAMPLE_BLOCKS + 1]]
    usual = detect(sample) if in_another_language(sample, code) else code
    found = [block.lang or (next(guesses) if block.is_answer else usual) for block in blocks]
    return [usual] * len(found) if len(set(found)) == 1 and not blocks[0].lang else found


def _sentences(text: str, code: str) -> Iterator[str]:
    """One that is too long is cut, at a space if it has any."""
    for sentence in map(str.strip, sentences(text, code)):
        start = 0
        while start < len(sentence):
            end = start + _LONGEST_SENTENCE
            if end < len(sentence):
                end = sentence.rfind(" ", start + _LONGEST_SENTENCE // 2, end) + 1 or end
            yield sentence[start:end].strip()
            start = end

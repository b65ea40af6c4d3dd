"""XQuAD as folders of documents, and its articles divided into those to tune on and those to report on."""

import json
import lzma
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import lalia
from lalia.bot.bot import Bot
from lalia.documents.library import Library
from lalia.documents.passages import Passage

TUNING = set(random.Random(0).sample(range(48), 12))


@dataclass(frozen=True)
class Question:
    article: int
    paragraph: str
    text: str
    answer: str


def articles(data: Path, code: str) -> list[list[dict]]:
    found = json.loads(lzma.decompress((data / f"xquad/xquad.{code}.json.xz").read_bytes()))
    return [article["paragraphs"] for article in found["data"]]


def questions(data: Path, code: str, tuning: bool) -> Iterator[Question]:
    for number, paragraphs in enumerate(articles(data, code)):
        for paragraph in paragraphs if (number in TUNING) == tuning else ():
            for own in paragraph["qas"]:
                yield Question(number, bare(paragraph["context"]), own["question"], bare(own["answers"][0]["text"]))


def bare(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def bot_of(data: Path, code: str, out: Path) -> Bot:
    """With all 240 paragraphs, a file for each article."""
    if not (out / code).exists():
        (folder := out / f"articles-{code}").mkdir(parents=True, exist_ok=True)
        for number, paragraphs in enumerate(articles(data, code)):
            (folder / f"{number}.txt").write_text("\n\n".join(own["context"] for own in paragraphs), encoding="utf-8")
        lalia.build(None, out / code, docs=folder)
    return lalia.load(out / code)


def reindexer(bot: Bot) -> Callable[[list[Passage]], Library]:
    """It embeds no sentence twice."""
    known: dict[str, np.ndarray] = {}

    def embed(texts):
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, bot.grounding.selector.embed(new), strict=True))
        return np.stack([known[text] for text in texts])

    return lambda passages: Library.of(passages, embed)

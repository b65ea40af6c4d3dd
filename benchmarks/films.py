"""CMU_DoG as its papers use it: the knowledge of a turn is the section of the article that was on the screen."""

import re
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from lalia import Dialogue, read


def without_articles(text: str) -> str:
    """As the papers count F1."""
    return re.sub(r"(?i)\b(a|an|the)\b", " ", text)


def conversations(data: Path, part: str) -> list[Dialogue]:
    return read(data / "cmu_dog/cmu_dog.tar.xz/Conversations" / part)


def sections(data: Path, part: str) -> list[Dialogue]:
    """A dialogue for each section, which starts with the turn before it. Only `train` has the training set's."""
    leaked, found = {own.id for own in conversations(data, "train")} if part != "train" else set(), []
    for whole in (own for own in conversations(data, part) if own.id not in leaked):
        for section, run in groupby(range(len(whole.messages)), lambda i, own=whole: own.messages[i].extra["section"]):
            places = list(run)
            messages = whole.messages[max(places[0] - 1, 0) : places[-1] + 1]
            found.append(replace(whole, messages=messages, documents=(whole.documents[section],)))
    return [own for own in found if own.has_exchange]

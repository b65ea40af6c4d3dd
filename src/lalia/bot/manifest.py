"""manifest.json: what makes a folder a bot. Nothing here imports torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field
from safetensors import SafetensorError

from lalia.bot.settings import Decoding, Knowledge, Policy, Weights
from lalia.errors import LaliaError
from lalia.files import read_json, write_text
from lalia.text.language import Language

FORMAT_VERSION = 3
FILE = "manifest.json"
ENTRIES = {FILE, "report.html", "seen.safetensors", "counts.safetensors", "spelling.json"}
ENTRIES |= {"generator", "scorer", "replies", "runtime", "translation"}
ENTRIES |= {"tuned", "ranker", "reader", "documents", "styles.json"}
"""Everything that Lalia puts in a bot's folder."""


class Base(BaseModel):
    name: str
    revision: str | None


class Fingerprint(BaseModel):
    sha256: str
    dialogues: int


class Documents(BaseModel):
    folder: str = Field(pattern=r"^[\w-]+$")
    count: int
    sentences: int
    kept: int
    """How many of the first passages are DATA's own questions and answers, which outlast any other documents."""
    faults: dict[str, str]


class Manifest(BaseModel):
    lalia_format: int = FORMAT_VERSION
    versions: dict[str, str]
    language: Language
    bases: dict[str, Base]
    data: dict[str, Fingerprint]
    settings: dict[str, Any]
    tokens_a_word: float
    neutral_turn: str
    decoding: Decoding = Decoding()
    weights: Weights = Weights()
    policy: Policy = Policy()
    parts: list[str] = ["generator", "replies"]
    documents: Documents | None = None
    no_answer: str | None = None
    """What to say when no document answers, in place of the bundled phrase."""
    function_words: list[str] | None = None
    """What a generator that was trained on knowledge may add to a source. None if it was not."""
    knowledge: Knowledge | None = None
    selects: bool = False
    """It answers a dialogue's `question`."""
    forgetting: dict[str, float] | None = None
    """Bits per character in the source language, `before` and `after` training on the bot's own."""

    def save(self, folder: Path) -> None:
        write_text(folder / FILE, self.model_dump_json(indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Manifest:
        version = format_of(folder)
        if version is None and workspace_of(folder).is_dir():
            raise LaliaError(f"{folder} is not built yet. Run the same lalia build command again to finish it.")
        if version is None:
            raise LaliaError(f"{folder} is not a bot: it has no {FILE} of Lalia's. Make one with lalia build.")
        if version > FORMAT_VERSION:
            raise LaliaError(f"{folder} has format {version}, and this Lalia reads up to {FORMAT_VERSION}. Upgrade it.")
        with damaged(folder):
            return cls.model_validate_json((folder / FILE).read_bytes())


@contextmanager
def damaged(folder: Path) -> Iterator[None]:
    """Turn a failure to read a bot's files into a message."""
    try:
        yield
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:200]
        raise LaliaError(f"The bot in {folder} is damaged ({cause}). Copy the whole folder again.") from error


def format_of(folder: Path) -> int | None:
    """The format version of the bot in `folder`, or None if it holds none."""
    try:
        return int(read_json(folder / FILE)["lalia_format"])
    except OSError, ValueError, KeyError, TypeError:
        return None


def workspace_of(folder: Path) -> Path:
    """Where a bot is put together, until it is whole."""
    return Path(f"{folder.resolve()}.partial")

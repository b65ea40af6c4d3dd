"""Putting documents into a bot's folder. Torch is imported only where a model has to be copied into it."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from lalia.bot.manifest import FORMAT_VERSION, Base, Documents, Manifest, damaged
from lalia.bot.selection import Selector
from lalia.building.budget import Budget
from lalia.console import note
from lalia.data.plain import Text
from lalia.dialogue import Dialogue
from lalia.documents.library import Library
from lalia.documents.passages import Passage, passages_of
from lalia.documents.phrases import KINDS, has_phrases, phrase
from lalia.documents.reading import Shelf, answer_tables, read_documents
from lalia.errors import LaliaError
from lalia.files import flush, read_json, scratch_beside, write_json, writing
from lalia.models import presets
from lalia.models.hub import Checkpoint, fetch
from lalia.models.sentences import SentenceReader
from lalia.runtime.opening import Opener
from lalia.text.language import Language
from lalia.text.restoring import Spelling

FOLDER, READER = "documents", "reader"
_LOCK = "lalia.lock"
_SPELLED_SENTENCES, _SAVING_SHARE = 20_000, 0.15


def fetch_reader(name: str | None) -> Checkpoint:
    return fetch(name or presets.READER, "Give --reader a cross-encoder's name or folder.")


def add_reader(base: Checkpoint, folder: Path, texts: Sequence[str]) -> None:
    from lalia.models.reader import save_reader

    with writing(folder), scratch_beside(folder / READER) as scratch:
        save_reader(base, scratch / READER)
        _settle(scratch / READER, folder / READER, folder)
    Opener(folder, texts, building=True).pairs(READER)


def add_documents(
    shelf: Shelf,
    kept: Sequence[Passage],
    language: Language,
    encoder: SentenceReader,
    folder: Path,
    seconds: float | None,
) -> Documents:
    """They go into a folder of their own, which counts only once the manifest names it. `kept` come from DATA."""
    start, passages = time.monotonic(), [*kept, *passages_of(shelf.documents, language.code)]
    left = None if seconds is None else (1 - _SAVING_SHARE) * seconds - 5 * (time.monotonic() - start)
    library = Library.of(passages, Selector(encoder, None).embed, left)
    own = [text for passage in passages if passage.lang == language.code for text in passage.sentences]
    own = own[:: len(own) // _SPELLED_SENTENCES + 1] + [
        phrase(kind, language.code) for kind in KINDS if has_phrases(language.code)
    ]
    name = f"{shelf.fingerprint}-{time.time_ns():x}"
    with writing(folder), scratch_beside(folder / FOLDER / name) as scratch:
        (unfinished := scratch / name).mkdir()
        library.save(unfinished)
        write_json(unfinished / "spelling.json", vars(Spelling.fit(own, encoder.whole_words())))
        _settle(unfinished, folder / FOLDER / name, folder)
    names = list(dict.fromkeys(passage.document for passage in passages))
    note(f"Indexed {len(library.sentences):,} sentences of {len(names):,} documents.")
    return Documents(
        folder=name, count=len(names), sentences=len(library.sentences), kept=len(kept), faults=shelf.faults
    )


def replace_documents(folder: Path, given: Text, reader: str | None, no_answer: str | None, budget: Budget) -> None:
    """The bot answers from its old documents until the manifest is replaced."""
    shelf = read_documents(given)
    with writing(folder), FileLock(folder / FOLDER / _LOCK):
        manifest = Manifest.load(folder)
        old, texts = manifest.documents, sample_of(shelf)
        if reader and old:
            raise LaliaError(f"{folder} has a reader already. Leave --reader out, or build the bot again.")
        with damaged(folder):
            kept = Library.passages_in(folder / FOLDER / old.folder)[: old.kept] if old else _answers(folder, manifest)
            encoder = Opener(folder, texts).encoder()
        if old is None:
            with budget.paused():
                base = fetch_reader(reader)
            add_reader(base, folder, texts)
            manifest.bases["reader"] = Base(name=base.name, revision=base.revision)
        manifest.documents = add_documents(shelf, kept, manifest.language, encoder, folder, budget.share())
        manifest.no_answer, manifest.lalia_format = no_answer or manifest.no_answer, FORMAT_VERSION
        manifest.save(folder)
        drop_other_documents(folder, manifest.documents)


def _answers(folder: Path, manifest: Manifest) -> list[Passage]:
    """The stored questions and answers of a bot that has nothing else."""
    if not manifest.policy.questions_only:
        return []
    pairs = zip(*(read_json(folder / "replies" / name) for name in ("questions.json", "texts.json")), strict=True)
    return passages_of(answer_tables([Dialogue.of(*pair) for pair in pairs if pair[0]]), manifest.language.code)


def drop_other_documents(folder: Path, documents: Documents) -> None:
    for other in (folder / FOLDER).iterdir():
        if other.name != documents.folder:
            shutil.rmtree(other, ignore_errors=True)


def sample_of(shelf: Shelf) -> list[str]:
    """Texts to compile a network on."""
    return [block.text[:300] for document in shelf.documents[:100] for block in document.blocks[:100]]


def _settle(unfinished: Path, place: Path, bot: Path) -> None:
    for path in unfinished.iterdir():
        path.chmod(bot.stat().st_mode & 0o666)  # safetensors writes files that only their owner can read.
        flush(path)
    shutil.rmtree(place, ignore_errors=True)
    unfinished.rename(place)

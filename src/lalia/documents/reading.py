"""From files and folders to documents. A file that gives no text is named, with the reason."""

import io
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

import xxhash

from lalia.console import note
from lalia.data.formats import delimited, table, workbooks
from lalia.data.formats.file import File, Options
from lalia.data.formats.records import to_dialogue
from lalia.data.plain import Text, paths_of
from lalia.data.reading import dialogues_of
from lalia.data.tags import tagged_language
from lalia.data.unpacking import files_of
from lalia.dialogue import Dialogue, exchanges
from lalia.documents import markup, office
from lalia.documents.blocks import Block, Document, Unreadable, table_rows, under_headings
from lalia.errors import LaliaError
from lalia.text.sentences import is_question

MAX_CHARACTERS = 200_000_000
_HIDDEN = (".", "~$", "__macosx", "thumbs.db", "desktop.ini")
_SHEETS, _DELIMITED = {".xlsx", ".xls", ".ods"}, {".csv", ".tsv"}
_RECORDS = {".json", ".jsonl", ".parquet", ".yml", ".yaml"}
_TEXTS = {"", ".txt", ".text", ".rst", ".md", ".markdown", ".html", ".htm", ".xhtml"}
_PACKED = {".gz", ".xz"}
_WITHIN_FILE = re.compile(r", (?:line|sheet|row) .*")
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


@dataclass
class Shelf:
    documents: list[Document] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    """What could not be read, by file."""

    @property
    def fingerprint(self) -> str:
        digest = xxhash.xxh3_64()
        for document in self.documents:
            digest.update(repr(document).encode())
        return digest.hexdigest()


def read_documents(given: Text) -> Shelf:
    """A document is named by its path below what was given, so no source shows the owner's folders."""
    paths = paths_of(given)
    shelf, characters = Shelf(), 0
    for path in paths:
        for place, data in _files(path, shelf):
            name = _name(place, path)
            try:
                if not (blocks := _blocks(File(place, data, Options(keep_private=True)), name, shelf)):
                    raise Unreadable("it holds no text")
            except (Unreadable, LaliaError) as cause:
                shelf.faults[name] = str(cause).removeprefix(place).lstrip(":, ").rstrip(".")
                continue
            shelf.documents.append(Document(name, blocks))
            if (characters := characters + sum(len(block.text) for block in blocks)) > MAX_CHARACTERS:
                raise LaliaError(f"{path}: the documents hold over {MAX_CHARACTERS:,} characters. Give fewer.")
    for name, fault in shelf.faults.items():
        note(f"Cannot read {name}: {fault}.")
    if not shelf.documents:
        raise LaliaError(
            f"{', '.join(paths)}: no document can be read. Give text, Markdown, HTML, PDF, docx or tables."
        )
    return shelf


def answers_in(dialogues: Sequence[Dialogue]) -> list[Block]:
    return [Block(e.reply, e.history.turns[-1], True, tagged_language(e.dialogue)) for e in exchanges(dialogues)]


def answer_tables(dialogues: Sequence[Dialogue]) -> list[Document]:
    """A document for each file that the dialogues were read from."""
    files: dict[str, list[Dialogue]] = {}
    for dialogue in dialogues:
        place = _WITHIN_FILE.sub("", dialogue.origin)
        files.setdefault(_name(place, place) if place != dialogue.origin else "FAQ", []).append(dialogue)
    return [Document(name, answers_in(own)) for name, own in files.items()]


def _files(path: str, shelf: Shelf) -> Iterator[tuple[str, bytes]]:
    """In a folder, one file that cannot be opened does not stop the rest."""

    def shown(inner: PurePath) -> bool:
        return not any(part.lower().startswith(_HIDDEN) for part in inner.parts)

    if not os.path.isdir(path):
        yield from files_of(path, shown)
        return
    for inner in sorted(filter(Path.is_file, Path(path).rglob("*"))):
        try:
            yield from files_of(str(inner), shown) if shown(inner.relative_to(path)) else ()
        except LaliaError as error:
            shelf.faults[_name(str(inner), path)] = str(error).removeprefix(str(inner)).lstrip(":, ").rstrip(".")


def _name(place: str, path: str) -> str:
    own = PurePath(place)
    name = own.relative_to(path).as_posix() if own != PurePath(path) and own.is_relative_to(path) else own.name
    return name.encode(errors="replace").decode()


def _blocks(file: File, name: str, shelf: Shelf) -> list[Block]:
    path = PurePath(file.name.lower())
    suffix = (path.with_suffix("") if path.suffix in _PACKED else path).suffix
    if file.data.startswith(b"%PDF-") or suffix == ".pdf":
        parts = office.from_pdf(file.data, lambda fault: shelf.faults.update({name: fault}))
    elif file.data.startswith(_OLD_OFFICE) and suffix != ".xls":
        raise Unreadable("it is encrypted, or in an old Office format; save it as docx without a password")
    elif suffix == ".docx" or _is_word(file.data):
        parts = office.from_word(file.data)
    elif suffix in _SHEETS | _DELIMITED | _RECORDS:
        return _table(file, suffix)
    elif suffix not in _TEXTS:
        raise Unreadable(f"{suffix} is no format of documents that Lalia reads; save it as text, PDF or docx")
    elif "htm" in suffix:
        parts = markup.from_html(file.text)
    else:
        parts = (markup.from_markdown if suffix in (".md", ".markdown") else markup.from_text)(file.text)
    return list(under_headings(parts))


def _is_word(data: bytes) -> bool:
    return zipfile.is_zipfile(stream := io.BytesIO(data)) and "word/document.xml" in zipfile.ZipFile(stream).namelist()


def _table(file: File, suffix: str) -> list[Block]:
    """Of any other table than one of questions and answers, such as a price list, each row is a paragraph."""
    if suffix in _RECORDS:
        return answers_in(dialogues_of(file))
    tables = [delimited.rows(file)] if suffix in _DELIMITED else [rows for _, rows in workbooks.sheets(file)]
    blocks = []
    for rows in map(list, tables):
        cells = [[table.text_of(cell) for cell in row] for _, row in rows]
        if _asks(cells, file):
            records = table.from_rows(iter(rows), file, file.name)
            blocks += answers_in([to_dialogue(record, place, "", file.dropped) for place, record in records])
        else:
            first = next((i for i, row in enumerate(cells) if sum(map(bool, row)) > 1), 0)
            titles = [(" ".join(row), True) for row in cells[:first]]
            blocks += under_headings([*titles, *((line, False) for line in table_rows(cells[first:], headed=True))])
    return blocks


def _asks(cells: Sequence[Sequence[str]], file: File) -> bool:
    """Under headings that Lalia does not know, most of the questions must end like one."""
    layout = table.layout_of(cells[: table.PEEKED], file)
    if layout is None or not {"question", "answer"} <= layout.parts.keys():
        return False
    column = layout.parts["question"]
    asked = [row[column] for row in cells[layout.start :] if len(row) > column and row[column]]
    return not layout.guessed or 2 * sum(map(is_question, asked)) > len(asked)

"""One module for each family of file formats. Each turns a file into records in the form of dialogue JSONL."""

from collections.abc import Callable

from lalia.data.formats import (
    chatterbot,
    dailydialog,
    delimited,
    jsonl,
    labelled,
    parlai,
    subtitles,
    tabbed,
    telegram,
    transcript,
    whatsapp,
    workbooks,
)
from lalia.data.formats.file import File, NoDialogues, Records

Reader = Callable[[File], Records]

READERS: dict[str, Reader] = {
    **dict.fromkeys(("jsonl", "json", "openai", "sharegpt", "alpaca", "xpersona", "telegram"), jsonl.read),
    **dict.fromkeys(("mutual", "cmu_dog", "wow", "drcd"), jsonl.read),
    "msmarco": lambda file: (jsonl.read if jsonl.fits(file) else tabbed.read_triples)(file),
    "rewrites": tabbed.read_rewrites,
    **dict.fromkeys(("csv", "tsv"), delimited.read),
    **dict.fromkeys(("xlsx", "xls", "ods"), workbooks.read_workbook),
    "parquet": workbooks.read_parquet,
    **dict.fromkeys(("srt", "vtt"), subtitles.read),
    "whatsapp": whatsapp.read,
    "transcript": transcript.read,
    "lines": transcript.read_lines,
    "dailydialog": dailydialog.read,
    "parlai": parlai.read,
    "personachat": lambda file: (jsonl.read if jsonl.fits(file) else parlai.read_numbered)(file),
    "chatterbot": chatterbot.read,
    "labelled": labelled.read,
}

# The surest signs come first.
_SIGNS: list[tuple[Callable[[File], bool], Reader]] = [
    (workbooks.is_workbook, workbooks.read_workbook),
    (workbooks.is_parquet, workbooks.read_parquet),
    (jsonl.fits, jsonl.read),
    (telegram.is_page, telegram.refuse_page),
    (lambda file: file.options.columns is not None and delimited.has_columns(file), delimited.read),
    (subtitles.fits, subtitles.read),
    (whatsapp.fits, whatsapp.read),
    (chatterbot.fits, chatterbot.read),
    (parlai.fits, parlai.read),
    (parlai.is_numbered, parlai.read_numbered),
    (labelled.fits, labelled.read),
    (delimited.has_header, delimited.read),
    (tabbed.is_triples, tabbed.read_triples),
    (tabbed.is_rewrites, tabbed.read_rewrites),
    (dailydialog.fits, dailydialog.read),
    (transcript.fits, transcript.read),
    (delimited.has_columns, delimited.read),
]


def records(file: File) -> Records:
    """Read a file in the format that was named, or else in the one that its content shows."""
    if file.options.format is not None:
        return READERS[file.options.format.lower()](file)
    for fits, reader in _SIGNS:
        if fits(file):
            return reader(file)
    if not file.head:
        raise NoDialogues(f"{file.name} holds no dialogues: it is empty.")
    raise NoDialogues(
        f"{file.name}, line 1: not in a format that Lalia recognises. "
        "Name one with --format, such as csv, transcript, or lines for a turn on each line."
    )

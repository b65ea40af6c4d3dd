"""Tables that are not text: spreadsheets and Parquet."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

from lalia.console import note
from lalia.data.formats import jsonl, table
from lalia.data.formats.file import File, NoDialogues, Records
from lalia.data.limits import check_size
from lalia.errors import LaliaError

ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


def is_workbook(file: File) -> bool:
    """Other zip files have been unpacked by now."""
    return file.data.startswith((ZIP, _OLD_EXCEL))


def is_spreadsheet(archive: zipfile.ZipFile) -> bool:
    return not {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist())


def is_parquet(file: File) -> bool:
    return file.data.startswith(_PARQUET)


def read_workbook(file: File) -> Records:
    """Every sheet that shows, and that holds dialogues."""
    passed, shown = list[NoDialogues](), 0
    for name, rows in sheets(file):
        shown += 1
        try:
            yield from table.from_rows(rows, file, name)
        except NoDialogues as nothing:
            passed.append(nothing)
    if passed and len(passed) == shown:
        raise passed[0]
    for reason in passed:
        note(f"Passed over: {reason}")


def sheets(file: File) -> Iterator[tuple[str, Iterator[table.Row]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.data))
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        file.dropped["hidden sheets"] += len(book.sheet_names) - len(shown)
        for title in shown:
            name = f"{file.name}, sheet {title!r}"
            cells = book.get_sheet_by_name(title, load_merged_cells=False).to_python(skip_empty_area=False)
            yield name, iter([(f"{name}, row {i}", row) for i, row in enumerate(cells, 1)])
    except CalamineError as error:
        raise NoDialogues(f"{file.name} cannot be read as a spreadsheet ({error}). Save it as xlsx or CSV.") from None


def read_parquet(file: File) -> Records:
    import pyarrow
    import pyarrow.parquet

    def values() -> Iterator[tuple[str, Any]]:
        source = pyarrow.parquet.ParquetFile(io.BytesIO(file.data))
        check_size(sum(source.metadata.row_group(i).total_byte_size for i in range(source.num_row_groups)), file.name)
        size = number = 0
        # A column may store one long text once for many rows, so the size is counted as they are unpacked too.
        for batch in source.iter_batches(batch_size=1024):
            check_size(size := size + batch.nbytes, file.name)
            for row in batch.to_pylist():
                yield f"{file.name}, row {(number := number + 1)}", row

    try:
        yield from jsonl.from_values(values(), file)
    except (pyarrow.ArrowException, OSError) as error:
        raise LaliaError(f"{file.name} cannot be read as Parquet ({error}). Copy or write it again.") from None

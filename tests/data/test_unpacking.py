import gzip
import lzma
import zipfile

import pytest

from lalia import LaliaError, read
from lalia.data import limits, unpacking

TEXT = b"A: Hello there\nB: Good day\n"


def test_a_folder_is_read_whole_and_says_what_it_passed_over(saved, tmp_path, capsys):
    saved(gzip.compress(TEXT), "data/deep/misnamed.txt")
    saved("question,answer\na,b\n", "data/faq.csv")
    saved("Note: one\nNote: two\nAlso: three\n", "data/README.md")
    saved(b"\0\1\2\3" * 9, "data/blob.bin")
    dialogues = read(tmp_path / "data")
    assert [(d.id, d.turns) for d in dialogues] == [("1", ["Hello there", "Good day"]), ("2-1", ["a", "b"])]
    notes = capsys.readouterr().err
    assert "blob.bin is neither text nor a table" in notes
    assert "media or notes: 1" in notes


def test_a_broken_file_in_a_folder_stops_the_command(saved, tmp_path):
    saved(TEXT, "data/a.txt")
    saved('{"messages": ["a", "b"]}\n{"mess', "data/b.jsonl")
    with pytest.raises(LaliaError, match=r"b\.jsonl, line 2"):
        read(tmp_path / "data")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress])
def test_too_large_a_file_is_refused_without_unpacking_it(saved, monkeypatch, pack):
    path = saved(pack(TEXT * 100))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", len(TEXT) * 100)
    assert len(read(path)[0].turns) == 200
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", len(TEXT) * 100 - 1)
    monkeypatch.setattr(unpacking, "_whole", None)
    with pytest.raises(LaliaError, match="when unpacked"):
        read(path)


def test_a_size_that_the_file_understates_is_still_counted(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2_000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", TEXT * 100)
    for path in (saved(gzip.compress(TEXT * 100) + gzip.compress(TEXT)), tmp_path / "a.zip"):
        with pytest.raises(LaliaError, match="when unpacked"):
            read(path)


def test_too_long_a_line_is_named(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 100)
    monkeypatch.setattr(unpacking, "_CHUNK_BYTES", 32)
    assert read(saved(TEXT + b"A: " + b"x" * 97 + b"\n" + TEXT))
    with pytest.raises(LaliaError, match="line 3: over"):
        read(saved(TEXT + b"A: " + b"x" * 98 + b"\n" + TEXT))

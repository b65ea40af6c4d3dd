"""From a path to the bytes of each file under it or in it."""

import gzip
import io
import lzma
import mimetypes
import os
import sys
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, cast

from lalia.data.formats.file import File
from lalia.data.formats.workbooks import ZIP, is_spreadsheet
from lalia.data.limits import check_line, check_size
from lalia.errors import LaliaError

_GZIP, _XZ = b"\x1f\x8b", b"\xfd7zXZ\0"
_TAR, _TAR_AT = (b"ustar\0", b"ustar  \0"), 257
_BROKEN = (EOFError, lzma.LZMAError, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile, tarfile.TarError, RuntimeError)
_CHUNK_BYTES = 2**22
_NOT_DATA = ("image/", "audio/", "video/", "font/", "text/html", "text/css", "text/javascript", "application/pdf")
_NOT_DATA_SUFFIXES = (".vcf", ".webp", ".opus", ".tgs", ".py")
_NOT_DATA_NAMES = (".", "~$", "__macosx", "readme", "license", "licence")


Wanted = Callable[[PurePath], bool]
"""Is asked about each file of a folder or an archive."""


def contents(path: str, dropped: Counter[str]) -> Iterator[tuple[str, bytes]]:
    return files_of(path, lambda inner: _is_data(inner, dropped))


def files_of(path: str, wanted: Wanted) -> Iterator[tuple[str, bytes]]:
    """The name and unpacked bytes of a file, of standard input, or of each wanted file in a folder or an archive.

    A path may go on inside an archive, as in `corpus.tar.xz/train`.
    """
    if path == "-":
        with _reading("standard input"):
            yield from _opened("standard input", sys.stdin.buffer, wanted)
    elif os.path.isdir(path):
        for inner in sorted(filter(Path.is_file, Path(path).rglob("*"))):
            if wanted(inner.relative_to(path)):
                yield from files_of(str(inner), wanted)
    elif archive := next(filter(os.path.isfile, Path(path).parents), None):
        part = Path(path).relative_to(archive)
        found = files_of(str(archive), lambda inner: inner.is_relative_to(part) and (inner == part or wanted(inner)))
        yield from ((name, content) for name, content in found if name != str(archive))
    else:
        with _reading(path), open(path, "rb") as stream:
            yield from _opened(path, stream, wanted)


def one_file(path: str) -> File:
    files = list(islice(contents(path, Counter()), 2))
    if len(files) != 1:
        raise LaliaError(f"{path} is not one file. Name a single file.")
    return File(*files[0])


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except _BROKEN as error:
        raise LaliaError(f"{name}: cannot be unpacked ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise LaliaError(
            f"{name}: {error.strerror}. Give a file, a folder, or hf:NAME for a Hugging Face data set."
        ) from None


def _opened(name: str, stream: IO[bytes], wanted: Wanted) -> Iterator[tuple[str, bytes]]:
    if not stream.seekable():
        stream = io.BytesIO(_whole(name, stream))
    if stream.read(len(ZIP)) == ZIP:
        archive = zipfile.ZipFile(stream)
        check_size(sum(member.file_size for member in archive.infolist()), name)
        if not is_spreadsheet(archive):
            for member in sorted(archive.namelist()):
                if not member.endswith("/") and wanted(PurePath(member)):
                    yield f"{name}/{member}", _whole(f"{name}/{member}", archive.open(member))
            return
    if not (content := _unpacked(name, stream)).startswith(_TAR, _TAR_AT):
        yield name, content
        return
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tar:
        members = sorted((own for own in tar if own.isfile()), key=lambda own: own.name)
        check_size(sum(own.size for own in members), name)
        for own in members:
            if wanted(inner := PurePath(own.name)):
                yield f"{name}/{inner}", cast(IO[bytes], tar.extractfile(own)).read()


def _unpacked(name: str, stream: IO[bytes]) -> bytes:
    """A packed file states its size at its end, so one that is too large is refused before it is unpacked."""
    check_size(stream.seek(0, os.SEEK_END), name)
    stream.seek(0)
    magic = stream.read(len(_XZ))
    stream.seek(0)
    if magic.startswith(_GZIP):
        stated = int.from_bytes(_tail(stream, 4), "little")
        # Those bytes are no size if the file was cut short. Deflate packs at most 1,032 bytes into one.
        check_size(stated if stated <= 1_032 * stream.tell() else 0, f"{name} (or it was cut short)")
        stream.seek(0)
        return _whole(name, cast(IO[bytes], gzip.open(stream)))
    if magic == _XZ:
        check_size(_xz_size(stream), name)
        stream.seek(0)
        return _whole(name, lzma.open(stream))
    return _whole(name, stream)


def _whole(name: str, stream: IO[bytes]) -> bytes:
    whole, lines, open_line = io.BytesIO(), 1, 0
    while chunk := stream.read(_CHUNK_BYTES):
        check_size(whole.tell() + len(chunk), name)
        first, last = chunk.find(b"\n"), chunk.rfind(b"\n")
        check_line(open_line + (len(chunk) if first < 0 else first), name, lines)
        lines, open_line = lines + chunk.count(b"\n"), open_line + len(chunk) if last < 0 else len(chunk) - last - 1
        whole.write(chunk)
    return whole.getvalue()


def _tail(stream: IO[bytes], size: int) -> bytes:
    stream.seek(max(stream.seek(0, os.SEEK_END) - size, 0))
    return stream.read()


def _xz_size(stream: IO[bytes]) -> int:
    """The sum of the blocks' sizes in the index, whose own size the footer gives (the .xz format, sections 2 and 4)."""
    footer = _tail(stream, 12)
    if not footer.endswith(b"YZ"):
        return 0
    numbers, number, shift = [], 0, 0
    for byte in _tail(stream, 12 + 4 * (int.from_bytes(footer[4:8], "little") + 1))[1:-16][:_CHUNK_BYTES]:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80 or shift > 63:
            numbers.append(number)
            number = shift = 0
    return sum(numbers[2::2])


def _is_data(path: PurePath, dropped: Counter[str]) -> bool:
    kind = mimetypes.guess_type(path.name)[0] or ""
    named = any(part.lower().startswith(_NOT_DATA_NAMES) for part in path.parts)
    if named or kind.startswith(_NOT_DATA) or path.suffix.lower() in _NOT_DATA_SUFFIXES:
        dropped["files that are hidden, or are media or notes"] += 1
        return False
    return True

"""How large an input may be."""

from lalia.errors import LaliaError

MAX_LINE_BYTES = 128 * 2**20
MAX_FILE_BYTES = 2**30


def check_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise LaliaError(f"{name}: over {MAX_FILE_BYTES >> 30} GB when unpacked. Split it into several files.")


def check_line(size: int, name: str, line: int) -> None:
    if size > MAX_LINE_BYTES:
        raise LaliaError(
            f"{name}, line {line}: over {MAX_LINE_BYTES >> 20} MB. Put each dialogue on a line of its own."
        )

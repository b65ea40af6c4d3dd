"""Text that was once read in the wrong encoding, such as "Î³ÎµÎ¹Î±" for "γεια"."""

import re

_CODE_PAGES = ("latin-1", "cp1252", "cp1250", "cp1251", "cp1253", "cp1254")
_LOST = "\ufffd"


def _shown(first: int, last: int) -> str:
    return re.escape(
        "".join(sorted({c for page in _CODE_PAGES for c in bytes(range(first, last)).decode(page, "ignore")}))
    )


# The first two bytes of a UTF-8 character, as a code page shows them. Few clean texts have such a pair.
_SUSPECT = re.compile(f"[{_shown(0x80, 0xC0)}](?<=[{_shown(0xC2, 0xF5)}].)")


def mended(text: str) -> str:
    if text.isascii() or not _SUSPECT.search(text):
        return text
    import ftfy

    return ftfy.fix_encoding(text)


def has_lost_characters(text: str) -> bool:
    """Such text cannot be mended: its letters became replacement characters, or whole words question marks."""
    return _LOST in text or "??? ???" in text

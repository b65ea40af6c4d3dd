"""PDF and Word files."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing

from lxml import etree

from lalia.documents.blocks import Unreadable, table_rows
from lalia.documents.markup import Parts, from_text

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_LISTED_PAGES = 8


def from_pdf(data: bytes, complain: Callable[[str], None]) -> Parts:
    import pypdfium2 as pdfium

    texts, scanned = [], []
    try:
        with closing(pdfium.PdfDocument(data)) as document:
            for number, page in enumerate(document, 1):
                with closing(page), closing(page.get_textpage()) as own:
                    texts.append(own.get_text_bounded().replace("\r\n", "\n").replace("\x02\n", "").strip())
                    if not texts[-1] and any(page.get_objects()):
                        scanned.append(str(number))
    except pdfium.PdfiumError as error:
        locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        raise Unreadable("it is encrypted; save it without a password" if locked else "it is damaged") from None
    if scanned and not any(texts):
        raise Unreadable("it is scanned, and holds only pictures; run OCR on it")
    if scanned:
        pages = ", ".join(scanned[:_LISTED_PAGES]) + " and more" * (len(scanned) > _LISTED_PAGES)
        complain(f"these pages hold only pictures, and need OCR: {pages}")
    return from_text("\n".join(texts))


def from_word(data: bytes) -> Parts:
    """Its body, with tracked changes accepted."""
    parser = etree.XMLParser(resolve_entities=False)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            body = etree.fromstring(archive.read("word/document.xml"), parser)
            styled = "word/styles.xml" in archive.namelist()
            styles = etree.fromstring(archive.read("word/styles.xml"), parser).iter(f"{_WORD}style") if styled else ()
    except zipfile.BadZipFile, etree.XMLSyntaxError:
        raise Unreadable("it is damaged") from None
    # A style's id is in the author's language, and its name is not.
    named = {style.get(f"{_WORD}styleId"): _value(style, "name").lower() for style in styles}
    for element in _outermost(body):
        if element.tag == f"{_WORD}p":
            yield _text(element), named.get(_value(element, "pStyle"), "").startswith(("heading", "title"))
        else:
            rows = [
                [" ".join(map(_text, cell.iter(f"{_WORD}p"))) for cell in row.findall(f"{_WORD}tc")]
                for row in element.findall(f"{_WORD}tr")
            ]
            headed = bool(rows) and not any(map(str.isdigit, "".join(rows[0])))
            yield from ((line, False) for line in table_rows(rows, headed))


def _outermost(parent: etree._Element) -> Iterator[etree._Element]:
    for child in parent:
        yield from [child] if child.tag in (f"{_WORD}p", f"{_WORD}tbl") else _outermost(child)


def _text(paragraph: etree._Element) -> str:
    found = paragraph.iter(f"{_WORD}t", f"{_WORD}tab", f"{_WORD}br", f"{_WORD}noBreakHyphen")
    return "".join(own.text or ("-" if own.tag == f"{_WORD}noBreakHyphen" else " ") for own in found)


def _value(parent: etree._Element, name: str) -> str:
    found = parent.find(f".//{_WORD}{name}")
    return "" if found is None else found.get(f"{_WORD}val", "")

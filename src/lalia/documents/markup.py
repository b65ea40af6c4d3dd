"""Plain text, Markdown and HTML."""

import re
from collections.abc import Iterator

import regex
from lxml import etree, html
from markdown_it import MarkdownIt

from lalia.documents.blocks import Unreadable, table_rows

Parts = Iterator[tuple[str, bool]]
"""Texts, each with whether it is a heading."""

_UNSHOWN = "//head|//script|//style|//template|//noscript|//nav|//svg|//button|//select|//*[@hidden]|//comment()"
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6", "dt", "summary", "caption"}
_INLINE = html.defs.special_inline_tags | html.defs.phrase_tags | html.defs.font_style_tags | {"time", "mark", "label"}
_FRONT_MATTER = re.compile(r"\A---\n(?:\w[\w -]*:.*\n(?:[ -] .*\n)*)+---\n")
_ITEM = re.compile(r"\s*(?:[-*•–▪◦]|\d{1,3}[.)])\s+")
ENDED = regex.compile(r"[\p{Sentence_Terminal};:]\W*$")
_WRAPPED_FROM, _HEADING_WORDS = 45, 8


def from_text(text: str) -> Parts:
    """A long line that stops in mid-sentence goes on in the next. A short one alone above a paragraph is a heading."""
    for paragraph in re.split(r"\n\s*\n", text):
        lines, parts = paragraph.strip().splitlines(), list[list[str]]()
        for before, line in zip(["", *lines], lines, strict=False):
            wrapped = len(before) >= _WRAPPED_FROM or line.lstrip()[:1].islower()
            if parts and wrapped and not (_ITEM.match(line) or ENDED.search(before[-8:])):
                parts[-1].append(line)
            else:
                parts.append([line[found.end() :] if (found := _ITEM.match(line)) else line])
        texts = [" ".join(part) for part in parts]
        yield from ((own, i == 0 and not _ITEM.match(lines[0]) and _is_title(own)) for i, own in enumerate(texts))


def _is_title(line: str) -> bool:
    short = len(line) < _WRAPPED_FROM and len(line.split()) <= _HEADING_WORDS
    return short and not any(map(str.isdigit, line)) and ": " not in line and not ENDED.search(line.rstrip(" :"))


def from_markdown(text: str) -> Parts:
    return from_html(MarkdownIt().enable("table").render(_FRONT_MATTER.sub("", text.replace("\xa0", " "))))


def from_html(text: str) -> Parts:
    parser = html.HTMLParser(encoding="utf-8", huge_tree=True)
    if (root := etree.fromstring(text.encode() or b" ", parser)) is None:
        return
    if any("Excessive depth" in error.message for error in parser.error_log):
        raise Unreadable("its elements are nested too deeply")
    for element in root.xpath(_UNSHOWN):
        if element.getparent() is not None:
            element.drop_tree()
    for table in root.xpath("//table[not(.//table|.//p|.//h1|.//h2)]"):
        rows = [[" ".join(cell.itertext()) for cell in row.xpath("th|td")] for row in table.iter("tr")]
        lines = list(table_rows(rows, headed=bool(table.xpath("(.//tr)[1][th and not(td)]"))))
        table[:] = table.findall("caption")
        for line in lines:
            etree.SubElement(table, "p").text = line
    pending: list[str] = []
    for event, element in etree.iterwalk(root, ("start", "end")):
        if element.tag == "br" or element.tag not in _INLINE:
            yield "".join(pending), event == "end" and element.tag in _HEADINGS
            pending.clear()
        pending.append((element.text if event == "start" else element.tail) or "")

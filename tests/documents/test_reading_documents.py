import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lalia import LaliaError
from lalia.documents.blocks import Block, Document
from lalia.documents.faithful import is_faithful
from lalia.documents.passages import passages_of
from lalia.documents.reading import read_documents

SAID = [("Hours", "We open at 9. We close at 5."), ("Prices", "Item: Tea, Cost: 2")]
TEXT = b"BT /F1 12 Tf 72 700 Td (%s) Tj ET"
PICTURE = b"q 9 0 0 9 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID \x00 EI Q"
LOCKED = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O (%s) /U (%s) >> /ID [(a) (a)]" % (b"o" * 32, b"u" * 32)


def pdf(*pages, trailer=b""):
    kids = b" ".join(b"%d 0 R" % (3 + 2 * i) for i in range(len(pages)))
    objects = [b"<< /Type /Catalog /Pages 2 0 R >>", b"<< /Type /Pages /Kids [%s] /Count %d >>" % (kids, len(pages))]
    font = b"/Resources << /Font << /F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    for page in pages:
        objects.append(
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents %d 0 R %s >>" % (len(objects) + 2, font)
        )
        objects.append(b"<< /Length %d >>\nstream\n%s\nendstream" % (len(page), page))
    data, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, own in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, own)
    return (
        data
        + table
        + b"trailer\n<< /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF" % (len(objects) + 1, trailer, len(data))
    )


def docx():
    def paragraph(*runs, style=""):
        texts = "".join(f"<w:r><w:t>{run}</w:t></w:r>" for run in runs)
        return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{texts}</w:p>'

    cells = [f"<w:tc>{paragraph(cell)}</w:tc>" for cell in ("Item", "Cost", "Tea", "2")]
    rows = "<w:tr>{}{}</w:tr><w:tr>{}{}</w:tr>".format(*cells)
    deleted = "<w:p><w:del><w:r><w:delText>We never open.</w:delText></w:r></w:del></w:p>"
    body = paragraph("Hours", style="1") + paragraph("We op", "en at 9. We close at 5.") + deleted
    body += f"{paragraph('Prices', style='1')}<w:tbl>{rows}</w:tbl>"
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr("word/document.xml", f"<w:document {space}><w:body>{body}</w:body></w:document>")
        archive.writestr(
            "word/styles.xml",
            f'<w:styles {space}><w:style w:styleId="1"><w:name w:val="heading 1"/></w:style></w:styles>',
        )
    return stream.getvalue()


def said(path):
    return [(block.heading, block.text) for document in read_documents(path).documents for block in document.blocks]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Hours\n\nWe open at 9. We\nclose at 5.\n\nPrices\nItem: Tea, Cost: 2"),
        (
            "a.MD",
            "---\ntitle: x\n---\n# Hours\nWe **open** at 9.\nWe close at 5.\n## Prices\n|Item|Cost|\n|-|-|\n|Tea|2|",
        ),
        (
            "a.html",
            "<title>x</title><nav>Home</nav><script>a()</script>"
            "<h1>Hours</h1><p>We <b>open</b> at 9. We close&nbsp;at 5."
            "<h2>Prices</h2><table><tr><th>Item<th>Cost<tr><td>Tea<td>2</table>",
        ),
        ("a.docx", docx()),
    ],
)
def test_every_format_gives_the_same_paragraphs_under_the_same_headings(saved, name, content):
    assert said(saved(content, name)) == SAID


def test_a_sentence_goes_on_over_a_page_break(saved):
    assert said(saved(pdf(TEXT % b"We open at 9 and", TEXT % b"close at 5."), "a.pdf")) == [
        ("", "We open at 9 and close at 5.")
    ]


def test_a_table_of_questions_gives_whole_answers_and_any_other_its_rows(saved):
    (faq,) = read_documents(saved("Ερώτηση;Απάντηση\nΠότε;Στις 9. Πάντα.\n", "faq.csv", "cp1253")).documents
    assert faq.blocks == [Block("Στις 9. Πάντα.", "Πότε", is_answer=True)]
    assert said(saved("Prices,\nItem,Cost\nTea,2\n", "prices.csv")) == SAID[1:]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("scan.pdf", pdf(PICTURE), "it is scanned"),
        ("part.pdf", pdf(TEXT % b"Some text.", PICTURE), "need OCR: 2"),
        ("locked.pdf", pdf(TEXT % b"Secret.", trailer=LOCKED), "it is encrypted"),
        ("cut.pdf", b"%PDF-1.4 and no more", "it is damaged"),
        ("locked.docx", b"\xd0\xcf\x11\xe0" + bytes(600), "it is encrypted"),
        ("photo.jpg", b"\xff\xd8\xff", ".jpg is no format"),
        ("empty.md", b"\n", "it holds no text"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_reason(saved, tmp_path, capsys, name, content, reason):
    saved("Good.", "good.txt"), saved(content, f"more/{name}"), saved("x", ".git/config")
    assert list(read_documents(tmp_path).faults) == [f"more/{name}"]
    assert reason in next(line for line in capsys.readouterr().err.splitlines() if f"Cannot read more/{name}" in line)


def test_with_nothing_readable_there_is_no_bot(saved):
    with pytest.raises(LaliaError, match="no document can be read"):
        read_documents(saved(pdf(PICTURE), "scan.pdf"))


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        ("el", ["Ο κ. Νίκος έρχεται στις 9 π.μ. κάθε μέρα.", "Θέλετε ραντεβού;", "Καλέστε μας."]),
        ("zh", ["我们九点开门。", "周日休息。"]),
        ("en", ["Dr. Lee charges 2.50 a visit.", "Call first."]),
    ],
)
def test_sentences_follow_the_language(code, parts):
    (passage,) = passages_of([Document("a", [Block(" ".join(parts))])], code)
    assert passage.sentences == parts


@given(st.lists(st.text("ab .!", min_size=1, max_size=40).map(lambda text: "a" + 40 * text), min_size=1, max_size=4))
def test_cutting_loses_no_letter_and_bounds_each_sentence(texts):
    found = [own for passage in passages_of([Document("a", [*map(Block, texts)])], "en") for own in passage.sentences]
    assert "".join(found).replace(" ", "") == "".join(texts).replace(" ", "")
    assert max(map(len, found)) <= 600


@pytest.mark.parametrize(
    ("reply", "faithful"),
    [("It is 15 euros.", True), ("It is 1.5 euros.", False), ("Maria charges 15 euros.", False), ("It is.", False)],
)
def test_a_reply_may_add_no_number_and_no_name(reply, faithful):
    assert is_faithful(reply, "Anna charges 15 euros for 1 to 5 days.", ["it", "is"]) == faithful

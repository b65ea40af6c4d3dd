import csv
import datetime
import io

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lalia import Files, LaliaError, read

PAIRS = [["Τι ώρα ανοίγετε;", "Στις 9, κάθε μέρα."], ["Έχετε πάρκινγκ;", 'Ναι, το "Α"\nστο υπόγειο.']]


def table(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def turns(data):
    return [dialogue.turns for dialogue in read(data)]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "rows",
    [
        [["question", "answer"], *PAIRS],
        [["Questions"], [], [" ΕΡΩΤΗΣΗ ", "Απάντηση:"], PAIRS[0], ["", ""], PAIRS[1], ["Σύνολο: 2", ""]],
        [["", "Answer (el)", "No.", "Question (el)"], *(["", a, i, q] for i, (q, a) in enumerate(PAIRS))],
        [["Frage", "Antwort"], PAIRS[0], ["Frage", "Antwort"], PAIRS[1]],
        [["Spørsmål", "Gjensvar"], *PAIRS],
        PAIRS,
    ],
)
def test_questions_and_answers_as_people_save_them(saved, rows, separator):
    dialogues = read(saved(table(rows, separator)))
    assert [d.turns for d in dialogues] == PAIRS
    assert [d.replies for d in dialogues] == [[answer] for _, answer in PAIRS]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1253"])
def test_what_excel_writes(saved, encoding):
    assert turns(saved("sep=;\r\n" + table([["Question", "Answer"], *PAIRS], ";"), "a.csv", encoding)) == PAIRS


@pytest.mark.parametrize(
    "text",
    [
        "Dialogue_ID,Speaker,Utterance\n7,A,one two three.\n7,B,b.\n\n7,A,c.\n8,A,d.\n8,B,e.\n",
        "conversationId,turn,text\n7,10,c.\n8,0,d.\n7,2,b.\n8,1,e.\n7,1,one two three.\n",
        "Διάλογος;Κείμενο\n1;one two three.\n;b.\n;c.\n2;d.\n;e.\n",
        "id,text\n1,one two three.\n1,b.\n1,c.\n2,d.\n2,e.\n",
        "New_Episode,Conversation\nTRUE,one two three.\nFALSE,b.\n,c.\n1,d.\n0,e.\n",
        "id,name,message\n1,A,one two three.\n2,B,b.\n3,A,c.\n,,\n4,A,d.\n5,B,e.\n",
        "x,y,z\n7,A,one two three.\n7,B,b.\n7,A,c.\n8,A,d.\n8,B,e.\n",
    ],
)
def test_a_row_for_each_turn(saved, text):
    assert turns(saved(text)) == [["one two three.", "b.", "c."], ["d.", "e."]]


def test_roles_speakers_and_other_cells_are_kept(saved):
    (dialogue,) = read(saved("Dialogue,Speaker,Text,Mood\nd1,Άννα,Γεια,glad\nd1,Bot,Χαίρετε,\n"))
    assert dialogue.to_json() == {
        "id": "d1",
        "messages": [
            {"role": "user", "name": "Άννα", "content": "Γεια", "Mood": "glad"},
            {"role": "assistant", "content": "Χαίρετε"},
        ],
    }


def test_pairs_with_one_dialogue_id_are_one_dialogue(saved):
    assert turns(saved("session,user,bot\n1,a,b\n1,c,d\n2,e,f\n")) == [["a", "b", "c", "d"], ["e", "f"]]


@pytest.mark.parametrize("text", ["Question\nWhy, then?\nHow?\n", "Question,Answer\nWhy then?,\nHow?,\n"])
def test_a_list_of_questions_can_be_replied_to(saved, text):
    assert [len(own) for own in turns(saved(text.replace("Why, then?", '"Why, then?"')))] == [1, 1]


@pytest.mark.parametrize(
    "columns", ["answer=nota,question=KOSA", "Kosa,Nota", "question=Kosa,answer=1", {"question": 3, "answer": 1}]
)
def test_columns_can_be_named(saved, columns):
    path = saved(
        "Nota,Mengine,Kosa\nIt is so.,More to say here.,Is it so?\nIt is not.,Something else here.,Is it not?\n"
    )
    with pytest.raises(LaliaError, match=r"'Nota', 'Mengine', 'Kosa'.*--columns"):
        read(path)
    assert turns(Files(path, columns=columns)) == [["Is it so?", "It is so."], ["Is it not?", "It is not."]]


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("question,answer\na,b\nwhen,nine, or ten\n", None, "line 3: 3 cells under a header of 2"),
        ('question,answer\na,b\nc,"open\nd,e\n', None, "line 3: .*quotation marks"),
        ("question,answer,Answer\na,b,c\n", None, "two columns are called"),
        ("question,answer\na,b\n", "question=Frage,answer=answer", "--columns does not fit"),
        ("question,answer\na,b\n", "colour=answer", "Unknown part"),
        ("question,answer\n", None, "no exchange"),
    ],
)
def test_an_ambiguous_table_is_refused(saved, text, columns, cause):
    with pytest.raises(LaliaError, match=cause):
        read(Files(saved(text), columns=columns))


def test_a_tsv_without_quoting(saved):
    assert turns(saved('question\tanswer\n"Hi" he said\t"Go\nb\tc\n')) == [['"Hi" he said', '"Go'], ["b", "c"]]


def test_a_workbook(tmp_path, capsys):
    book = openpyxl.Workbook()
    book.active.append(["Read me first."])
    for title, rows in (("el", PAIRS), ("en", [["When?", datetime.time(9, 30)], ["How many?", 12.0]]), ("old", PAIRS)):
        sheet = book.create_sheet(title)
        for row in [["FAQ"], [], ["Question", "Answer"], *rows]:
            sheet.append([None, *row])
    book["old"].sheet_state = "hidden"
    book.save(tmp_path / "faq.xlsx")
    assert turns(tmp_path / "faq.xlsx") == [*PAIRS, ["When?", "09:30"], ["How many?", "12"]]
    notes = capsys.readouterr().err
    assert all(part in notes for part in ("sheet 'Sheet'", "hidden sheets: 1", "header: 2"))


@pytest.mark.parametrize(
    "rows",
    [
        [{"question": q, "answer": a, "on": datetime.date(2025, 1, 2)} for q, a in PAIRS],
        [{"dialogue_id": i, "text": text} for i, pair in enumerate(PAIRS) for text in pair],
        [{"messages": [{"role": "user", "content": text, "name": None} for text in pair]} for pair in PAIRS],
    ],
)
def test_parquet(tmp_path, rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "rows")
    assert turns(tmp_path / "rows") == PAIRS


CELL = st.text(st.sampled_from('αβ ab,;\t|"\n:?'), max_size=12).map(lambda text: f"κείμενο {text} τέλος.")


@given(st.lists(st.lists(CELL, min_size=2, max_size=2), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_cell_survives_any_separator(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(table([["question", "answer"], *rows], separator).encode())
    assert turns(path) == rows

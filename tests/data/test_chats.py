import json
import zipfile
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standins import GREEK

import lalia
from lalia import Files, LaliaError, read
from lalia.data.privacy import Scrubber

ARABIC_DIGITS = str.maketrans("0123456789", "٠١٢٣٤٥٦٧٨٩")


def half(time, am, pm):
    return pm if time.hour >= 12 else am


LAYOUTS = [
    lambda t: f"{t.day}/{t.month}/{t:%y}, {t:%I:%M} {half(t, 'π.μ.', 'μ.μ.')} - ",
    lambda t: f"{t.month}/{t.day}/{t:%y}, {t:%I:%M}\u202f{t:%p} - ",
    lambda t: f"[{t:%d.%m.%y, %H:%M:%S}] ",
    lambda t: f"{t:%Y-%m-%d %H:%M} - ",
    lambda t: f"{t.day}.{t.month}.{t.year} klo {t:%H.%M} - ",
    lambda t: f"{t.year}. {t.month}. {t.day}. {half(t, '오전', '오후')} {t:%I:%M} - ",
    lambda t: f"[{t.year}/{t.month}/{t.day} {half(t, '上午', '下午')}{t:%I:%M:%S}] ",
    lambda t: f"{t.day}\u200f/{t.month}\u200f/{t.year}، {t:%I:%M} {half(t, 'ص', 'م')} - ".translate(ARABIC_DIGITS),
    lambda t: f"[{t:%H:%M, %d/%m/%Y}] ",
    lambda t: f"{t:%d/%m/%Y à %H:%M} - ",
]


@given(st.sampled_from(LAYOUTS), st.datetimes(datetime(2015, 1, 1), datetime(2030, 1, 1)))
def test_silences_are_found_in_any_locale(tmp_path_factory, layout, start):
    minutes = [0, 50, 100, 700, 720, 1500, 1510, 2300, 2320]
    lines = [f"{layout(start + timedelta(minutes=m))}{'XY'[i % 2]}: word {i}\n" for i, m in enumerate(minutes)]
    path = tmp_path_factory.getbasetemp() / "chat.txt"
    path.write_text("".join(lines), encoding="utf-8")
    assert [len(dialogue.turns) for dialogue in read(path)] == [3, 2, 2, 2]


ANDROID = """\
3/2/25, 9:14 - Messages and calls are end-to-end encrypted. Learn more.
3/2/25, 9:14 - Ann changed the group name to "Trip: day one"
3/2/25, 9:15 - Ann: Ready at 9:30?
Bring this: a hat
3/2/25, 9:15 - Ann: <Πολυμέσα παραλείφθηκαν>
3/2/25, 9:15 - Ann: IMG-20250203-WA0001.jpg (Datei angehängt)
Like so
3/2/25, 9:16 - Bo: This message was deleted
3/2/25, 9:16 - Bo: location: https://maps.google.com/?q=1,2
3/2/25, 9:16 - Bo: Yes <3 <This message was edited>
"""
IPHONE = """\
[3/2/25, 9:14:00] Trip: \u200eLos mensajes están cifrados.
[3/2/25, 9:15:00] Ann: Ready at 9:30?
Bring this: a hat
\u200e[3/2/25, 9:15:10] Ann: \u200e<adjunto: 0001-PHOTO.jpg>
\u200e[3/2/25, 9:15:20] Ann: Like so \u200eimagen omitida
[3/2/25, 9:16:00] ~\u202fBo: \u200eLlamada perdida
[3/2/25, 9:16:00] ~\u202fBo: Yes <3 \u200e<Se editó este mensaje.>
"""


@pytest.mark.parametrize("text", [ANDROID, IPHONE])
def test_only_what_people_typed_is_kept(saved, text, capsys):
    (dialogue,) = read(Files(saved(text), keep_private=True))
    said = [(message.name, message.content) for message in dialogue.messages]
    assert said == [("Ann", "Ready at 9:30? Bring this: a hat\nLike so"), ("Bo", "Yes <3")]
    assert "deleted messages: 3" in capsys.readouterr().err


def test_one_person_is_one_however_the_name_is_encoded(saved):
    names = ["Ελένη Π", "Ελε\u0301νη\u00a0Π", "Bo"]
    assert read(saved("".join(f"1/1/25, 9:00 - {name}: a\n" for name in names)))[0].turns == ["a\na", "a"]


def test_a_groups_name_is_nobodys(saved):
    assert read(saved(IPHONE.replace("Like so", "Nice trip")))[0].turns[0].endswith("Nice trip")


def test_telegrams_html_says_how_to_export(saved):
    with pytest.raises(LaliaError, match="JSON as the format"):
        read(saved("<!DOCTYPE html>\n<html>"))


def test_an_export_in_its_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "Chat.zip", "w") as archive:
        archive.writestr("_chat.txt", IPHONE)
        archive.writestr("0001-PHOTO.jpg", b"\xff\xd8")
    assert [[m.name for m in d.messages] for d in read(tmp_path / "Chat.zip")] == [["A", "B"]]


def test_a_chat_that_nobody_answers_says_so(saved, capsys):
    path = saved("1/1/25, 9:00 - Ann: Hi\n20/1/25, 9:00 - Bo: Late\n")
    with pytest.raises(LaliaError, match="no exchange"):
        read(path)
    assert "within 360 minutes (--silence): 2" in capsys.readouterr().err
    assert read(Files(path, silence=10**6))[0].turns == ["Hi", "Late"]


def test_telegram(saved):
    def message(minute, sender, text, **more):
        return {
            "id": minute,
            "type": "message",
            "date": f"2025-01-01T09:0{minute}:00",
            "from": sender,
            "text": text,
        } | more

    messages = [
        message(0, None, "", type="service", actor="Ann", members=["Carla"]),
        message(
            1, "Ann", ["Ask ", {"type": "mention_name", "text": "the boss"}, {"type": "bold", "text": " or Carla"}]
        ),
        message(2, "Bo", "", photo="a.jpg"),
        message(3, "Bo", "A long article", forwarded_from="News"),
        message(4, "Bo", "Fine, ann."),
    ]
    for export in ({"name": "x", "messages": messages}, {"chats": {"list": [{"messages": messages}]}}):
        (dialogue,) = read(saved(json.dumps(export)))
        assert [(m.name, m.content) for m in dialogue.messages] == [
            ("A", "Ask [name] or [name]"),
            ("B", "Fine, [name]."),
        ]


@pytest.mark.parametrize(
    ("person", "text", "scrubbed"),
    [
        ("Νίκος Παπαδάκης", "Νίκο! ΝΙΚΟΣ, του Νίκου, νικο, Παπαδάκη", "[name]! [name], του [name], [name], [name]"),
        ("Ελένη", "της Ελένης, eleni, Elenh", "της [name], [name], [name]"),
        ("Kostas Work", "Έλα Κώστα, κωστας", "Έλα [name], [name]"),
        ("Κάτια", "Κάτι θα πει η Κάτια, κάτι κάτω", "Κάτι θα πει η [name], κάτι κάτω"),
        ("Ann Lee", "Ann Lee's annual plan, @annlee9", "[name]'s annual plan, [name]"),
        ("Maria from the gym", "maria is at the gym", "[name] is at the gym"),
        ("Иван", "Скажи Ивану и с Иваном", "Скажи [name] и с [name]"),
        ("김민수", "민수야 안녕", "[name]야 안녕"),
        ("王小明", "小明在吗", "[name]在吗"),
        ("X", "a.b+c@mail.example.gr, μαρία@παράδειγμα.ελ", "[email], [email]"),
        ("X", "+30 694 123 4567, (210) 555-0199, 6941234567.", "[phone], [phone], [phone]."),
        ("X", "τηλ:2105550199 ή ٠١٠٠١٢٣٤٥٦٧", "τηλ:[phone] ή [phone]"),
        ("X", "9:00 - 14:30, 03/02/2025, 1.500.000 €, 2019-2024", "9:00 - 14:30, 03/02/2025, 1.500.000 €, 2019-2024"),
    ],
)
def test_what_is_private(person, text, scrubbed):
    assert Scrubber([person], [text]).scrub(text) == scrubbed


def test_nothing_private_reaches_a_bot(saved, small, tmp_path):
    lines = []
    for day, dialogue in enumerate(GREEK[:28], 1):
        turns = [*dialogue.turns, "Ζηνοβία, γράψε στο zx@example.org", "Έγινε Ιππόλυτε, πάρε με στο 694 555 0199"]
        lines += [f"{day}/3/25, 9:{i:02} - {('Ιππόλυτος', 'Ζηνοβία')[i % 2]}: {text}" for i, text in enumerate(turns)]
    bot = lalia.build(saved("\n".join(lines), "Chat with Ζηνοβία.txt"), tmp_path / "bot", **small)
    stored = b"".join(
        path.read_bytes() for path in bot.folder.rglob("*.*") if path.suffix not in (".safetensors", ".bin")
    )
    assert not [secret for secret in ("ηνοβ", "ππόλυτ", "zx@", "555 0199") if secret.encode() in stored]
    assert "[" not in lalia.chat(bot, mode="retrieve").say("[name], γράψε στο [email]")

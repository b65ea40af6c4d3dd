import pytest

from lalia import Files, LaliaError, read


def srt(*cues, step=2):
    return "".join(
        f"{i + 1}\n00:00:{i * step:02},000 --> 00:00:{i * step + 1:02},500\n{text}\n\n" for i, text in enumerate(cues)
    )


@pytest.mark.parametrize(
    ("cues", "turns"),
    [
        (["- Πού πας;\n- Σπίτι,\nαμέσως."], ["Πού πας;", "Σπίτι, αμέσως."]),
        (["-Ready? -Yes.", "Go.\n– Now?"], ["Ready?", "Yes.", "Go.", "Now?"]),
        (["I went to see", "Anna at home.", "Why?"], ["I went to see Anna at home.", "Why?"]),
        (["I thought...", "...that you left.", "Well...", "No."], ["I thought that you left.", "Well...", "No."]),
        (['{\\an8}<font color="red"><i>Is 2<3?</i></font>', "Tom &amp; I say so."], ["Is 2<3?", "Tom & I say so."]),
        (["[door slams]", "JOHN: (SIGHS) Hi.", "♪ la la ♪", "- (laughs)\n- Hey."], ["Hi.", "Hey."]),
        (["How many?", "42"], ["How many?", "42"]),
        (["你去\n哪里", "回家"], ["你去哪里", "回家"]),
    ],
)
def test_cues_become_turns(saved, cues, turns):
    assert [dialogue.turns for dialogue in read(saved(srt(*cues)))] == [turns]


def test_a_pause_ends_a_dialogue(saved, capsys):
    path = saved(srt("- A?\n- B.", "Alone.", "- C?\n- D.", step=10))
    assert [d.turns for d in read(path)] == [["A?", "B."], ["C?", "D."]]
    assert "between two pauses: 1" in capsys.readouterr().err
    assert len(read(Files(path, silence=0.5))) == 1


def test_webvtt_loses_its_notes_styles_and_identifiers(saved):
    text = (
        "WEBVTT - a film\n\nSTYLE\n::cue { color: red }\n\nfirst\n00:01.000 --> 00:02.000 align:start\n"
        "<v Ann>Are <00:01.500><c.x>you</c> in?\n\nNOTE check this\n\n2\n00:02.000 --> 00:03.000\n<v Ann>Well?\n"
        "<v.loud Bo>Yes.</v>\n"
    )
    (dialogue,) = read(saved(text))
    assert [(m.name, m.content) for m in dialogue.messages] == [("Ann", "Are you in? Well?"), ("Bo", "Yes.")]


def test_rolling_captions_say_each_line_once(saved):
    cues = [" \nAre<c> you</c> in?", "Are you in?\n ", "Are you in?\nYes<c> I</c> am."]
    text = "WEBVTT\n\n" + "".join(f"00:0{i}.000 --> 00:0{i + 1}.000\n{cue}\n\n" for i, cue in enumerate(cues))
    assert read(saved(text))[0].turns == ["Are you in?", "Yes I am."]


def test_a_greek_code_page_and_no_numbers(saved):
    cues = ["Άρχισε η ταινία ή έχουμε ακόμα χρόνο;", "Έχουμε δέκα λεπτά, πάμε να πάρουμε κάτι."]
    text = "".join(f"00:00:0{i},000 --> 00:00:0{i},900\r\n{cue}\r\n\r\n" for i, cue in enumerate(cues))
    assert read(saved(text, encoding="cp1253"))[0].turns == cues


def test_one_line_is_no_exchange(saved):
    with pytest.raises(LaliaError, match="no exchange"):
        read(saved(srt("Hello.")))

import httpx2 as httpx
import pytest
from standins import GREEK

import lalia
from lalia import LaliaError
from lalia.bot.decoding import Guide
from lalia.bot.settings import Decoding
from lalia.bot.style import Style
from lalia.data.styles import StyleText
from lalia.runtime.tasks import finish

ADDRESS = lalia.SAMPLE.parent / "address.el.tsv"
PAIRS = [(f"Say {i} now.", f"Prithee say {i}.") for i in range(30)]
PLAIN = "".join(f"{plain}\t{styled}\n" for plain, styled in PAIRS)


@pytest.fixture(scope="module")
def styled(small, tmp_path_factory):
    text = tmp_path_factory.mktemp("styled") / "familiar.txt"
    text.write_text("\n".join(StyleText.read("familiar", ADDRESS, "el").styled), encoding="utf-8")
    return lalia.build(GREEK[:150], text.with_name("bot"), style={"formal": ADDRESS, "familiar": text}, **small)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", PLAIN),
        ("a.csv", "Plain;Styled\n\n" + PLAIN.replace("\t", ";")),
        ("a.csv", "id,bard,modern\n" + "".join(f"{i},{b},{a}\n" for i, (a, b) in enumerate(PAIRS))),
        ("a.jsonl", "".join(f'{{"styled": "{b}", "plain": "{a}"}}\n' for a, b in PAIRS)),
    ],
)
def test_pairs_are_read_however_they_are_saved_and_some_are_held_apart(saved, name, content):
    found = StyleText.read("bard", saved(content, name), "en")
    assert (sorted(found.learned + found.held), len(found.held)) == (sorted(PAIRS), 6)


def test_too_little_text_is_refused_before_any_training(saved, tmp_path):
    with pytest.raises(LaliaError, match="2 different sentences are too few"):
        lalia.build(GREEK[:30], tmp_path / "bot", style={"bard": saved("Hark!\nPrithee.\nhark")}, base="no/such")


def test_each_style_moves_the_replies_its_own_way(styled):
    histories = [own.before(1) for own in GREEK[200:215]]

    def formality(style):
        replies = lalia.reply(styled, histories, mode="retrieve", style=style)
        return sum(word in own.reply.lower().split() for own in replies for word in ("σας", "θέλετε", "έχετε", "είστε"))

    assert formality("FORMAL") > formality(None) >= formality("familiar")


def test_the_api_takes_a_style_and_an_unknown_one_lists_the_known(styled):
    with pytest.raises(LaliaError, match=r"no style 'rude'\. Choose from: formal, familiar"):
        lalia.chat(styled, style="rude")
    with lalia.serve(styled, port=0, wait=False) as server:
        body = {"messages": [{"role": "user", "content": "Καλημέρα!"}], "seed": 0}
        known, unknown = (
            httpx.post(f"{server.url}/v1/chat/completions", json=body | {"style": s}) for s in ("formal", "rude")
        )
    assert known.json()["choices"][0]["message"]["content"] == lalia.chat(styled, style="formal").say("Καλημέρα!")
    assert (unknown.status_code, "formal, familiar" in unknown.text) == (400, True)


def test_decoding_leans_towards_a_styles_words_and_reports_the_models_own_likelihood(styled):
    generator = styled.generator
    tokenizer, prompt = generator.model.tokenizer, generator.model.prompt(GREEK[200].before(1))
    ((word,),) = tokenizer.encode(["και"])
    leaning = Style({"και": 0.5, "να": -9}, -1, ([], [])).leaning(tokenizer)
    assert leaning[word] > 0 > leaning[tokenizer.encode(["να"])[0][0]]
    assert leaning[generator.model.template.end] == 0
    decoder = generator.decoder(Decoding(temperature=0, max_tokens=1))
    (draft,) = finish(generator.drafts(prompt, decoder, guide=Guide(leaning=100 * leaning)))
    assert draft.text.lower() == "και"
    assert draft.decoded.likelihood == pytest.approx(
        generator.runtime.score([(prompt, draft.decoded.ids)])[0], abs=1e-3
    )

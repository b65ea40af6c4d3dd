import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from standins import GREEK, GREEK_TEXTS

import lalia
from lalia import Dialogue, LaliaError, Message
from lalia.bot.generator import Generator
from lalia.bot.settings import Decoding
from lalia.models.base import load
from lalia.runtime import compiling, pool
from lalia.runtime.eager import Eager
from lalia.runtime.interface import Move
from lalia.runtime.opening import Opener
from lalia.runtime.tasks import finish
from lalia.server.outlet import Outlet

COMPILED = ["xlm-roberta", "blanks:xlm-roberta", "bert", "xglm", "gpt2", "llama", "qwen3"]
HISTORIES = [Dialogue.of("Γεια"), GREEK[1].before(3), GREEK[2].before(1)]
SAMPLED = Decoding(samples=3, max_tokens=8)


@pytest.fixture(scope="module")
def opener(prepared, tmp_path_factory):
    @cache
    def make(family):
        folder = tmp_path_factory.mktemp("bot")
        (folder / "generator").mkdir()
        prepared(family).save(folder / "generator")
        return Opener(folder, GREEK_TEXTS[:200], "onnx", building=True)

    return make


@pytest.mark.parametrize("family", COMPILED)
@pytest.mark.parametrize(("name", "apart"), [("onnx", 0.1), ("torch-static", 1e-3)])
def test_reading_stepping_and_scoring_agree_with_plain_pytorch(opener, family, name, apart, monkeypatch, fp32):
    """The static session is a GPU's. Here it runs each pass where a GPU would replay it."""
    monkeypatch.setattr("lalia.runtime.opening.has_gpu", lambda: name != "onnx")
    monkeypatch.setattr(pool, "BYTES", 20_000)
    fast, plain = replace(opener(family), runtime="auto").generator(), Eager(load(opener(family).bot / "generator"))
    assert fast.name == name
    prompts, seen = [plain.model.prompt(history) for history in HISTORIES], []
    for runtime in (fast, plain):
        found, rows = runtime.read(prompts), []
        for move in (([0, 0, 0], [40, 41, 42]), ([2, 0], [43, 44]), ([1], [45])):
            found = runtime.step([Move(own.state, *move) for own in found])
            rows += [own.chances for own in found]
        scores = runtime.score([(prompt, reply) for prompt in prompts for reply in ([50], [51, 52, 53])])
        seen.append((np.concatenate(rows), np.array(scores)))
    assert np.abs(seen[0][0] - seen[1][0]).mean() < apart * seen[1][0].std()
    np.testing.assert_allclose(seen[0][1], seen[1][1], atol=2 * apart)


@pytest.mark.parametrize("family", COMPILED)
@pytest.mark.parametrize("settings", [SAMPLED, Decoding(beams=3, max_tokens=5)], ids=["top-p", "beam"])
def test_neither_the_batch_nor_earlier_requests_change_a_single_bit(opener, family, settings):
    def decoded(generator, histories):
        return [[draft.decoded for draft in drafts] for drafts in generator.generate(histories, settings)]

    alone = [decoded(Generator(opener(family).generator()), [history])[0] for history in HISTORIES]
    shared = Generator(opener(family).generator())
    decoded(shared, [GREEK[1].before(1)])
    assert decoded(shared, HISTORIES) == alone


@pytest.mark.parametrize("family", ["blanks:xlm-roberta", "llama"])
@pytest.mark.parametrize("guess", [[41, 42, 43], [41, 42, 50, 51], [50]])
def test_reading_ahead_changes_no_prediction_and_saves_the_passes_that_were_guessed(opener, family, guess):
    runtime, seen, passes = opener(family).generator(), [], []
    for guesses in (None, lambda: guess):
        (found,), rows, reads = runtime.read([runtime.model.prompt(HISTORIES[1])]), [], set()
        for move in (([0], [40], guesses), ([0], [41]), ([0], [42]), ([0, 0], [43, 44]), ([1], [45])):
            (found,) = runtime.step([Move(found.state, *move)])
            rows.append(found.chances)
            reads.add(runtime.tokens_read)
        seen.append(np.concatenate(rows))
        passes.append(len(reads))
    np.testing.assert_allclose(*seen, atol=0.02)
    assert passes == [5, 5 if guess == [50] else 3]
    del found
    assert not runtime.pool.in_use


@pytest.mark.parametrize("family", ["blanks:xlm-roberta", "llama"])
def test_the_next_turn_reads_only_what_is_new(opener, family):
    runtime, first = opener(family).generator(), GREEK[1].before(1)
    before, after = map(runtime.model.prompt, (first, first.then(Message("Ναι", "assistant")).then(Message("Και;"))))
    runtime.read([before])
    start = runtime.tokens_read
    runtime.read([after])
    assert runtime.tokens_read - start <= len(after) - len(before) + 3


def test_a_small_pool_grows_and_forgets_without_changing_replies_and_a_dropped_task_frees_it(opener, monkeypatch):
    expected = Generator(opener("llama").generator()).generate(HISTORIES, SAMPLED)
    monkeypatch.setattr(pool, "BYTES", 2_000)
    generator = Generator(opener("llama").generator())
    assert generator.generate(HISTORIES, SAMPLED) == generator.generate(HISTORIES, SAMPLED) == expected
    task = generator.drafts(generator.model.prompt(HISTORIES[0]), generator.decoder(SAMPLED))
    (call,) = next(task)
    (call,) = task.send(call.work([call.item]))
    task.send(call.work([call.item]))
    assert generator.runtime.pool.in_use
    del task, call
    assert not generator.runtime.pool.in_use


@pytest.mark.parametrize("family", ["blanks:xlm-roberta", "bert", "gpt2"])
def test_what_is_shown_of_a_growing_reply_is_never_taken_back(opener, family):
    generator = Generator(opener(family).generator())
    for seed in range(12):
        sent, settings = [], Decoding(temperature=2, top_p=1, samples=1, max_tokens=25, seed=seed)
        outlet, prompt = Outlet((), sent.append), generator.model.prompt(HISTORIES[0])
        (draft,) = finish(generator.drafts(prompt, generator.decoder(settings), outlet.grown))
        outlet.finished(draft.text)
        assert "".join(sent) == draft.text
        assert "\ufffd" not in draft.text


@pytest.mark.parametrize("family", ["qwen3.5", "mt5", "turnwise:xlm-roberta"])
def test_another_family_runs_on_pytorch_and_says_so(opener, family, capsys):
    assert opener(family).generator().name == "torch"
    assert "runs on PyTorch" in capsys.readouterr().err


def test_a_network_that_8_bits_would_spoil_runs_on_pytorch(opener, tmp_path, monkeypatch, capsys):
    shutil.copytree(opener("gpt2").bot / "generator", tmp_path / "generator")
    monkeypatch.setattr(compiling, "MOST_NATS", 0)
    assert replace(opener("gpt2"), bot=tmp_path).generator().name == "torch"
    assert "its loss moves" in capsys.readouterr().err


def test_a_bot_ranks_alike_on_both_runtimes(bot, fp32):
    asked = [replace(history, candidates=tuple(GREEK_TEXTS[500:510])) for history in HISTORIES]
    plain = lalia.load(bot.folder, runtime="torch")
    assert (bot.generator.runtime.name, plain.generator.runtime.name) == ("onnx", "torch")
    assert np.corrcoef(np.ravel(bot.rank(asked)), np.ravel(plain.rank(asked)))[0, 1] > 0.99
    with pytest.raises(LaliaError, match="runtime"):
        lalia.load(bot.folder, runtime="tensorrt")


def test_other_weights_are_compiled_again_and_outside_the_bot(bot, tmp_path):
    folder = shutil.copytree(bot.folder, tmp_path / "bot")
    model = load(folder / "generator")
    model.network.lm_head.bias.data[60] = 50
    model.save(folder / "generator")
    files = sorted(folder.rglob("*"))
    runtime = lalia.load(folder).generator.runtime
    assert runtime.read([runtime.model.prompt(HISTORIES[0])])[0].chances.argmax() == 60
    assert sorted(folder.rglob("*")) == files

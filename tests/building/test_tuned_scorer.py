import sys
from dataclasses import replace

import pytest
import torch
from standins import ENGLISH, GREEK, GREEK_TEXTS

import lalia
from lalia.building import scorer
from lalia.models.encoder import SentenceEncoder
from lalia.models.hub import fetch
from lalia.networks.tuned import TunedTowers


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_turns_that_share_a_row_are_read_as_if_alone(bot, checkpoint, family, fp32):
    encoder = SentenceEncoder.from_base(fetch(str(checkpoint(family))))
    encoder.network.float()
    together = TunedTowers(encoder, bot.chatter.matcher.towers).encoded(GREEK_TEXTS[:30])
    torch.testing.assert_close(together, torch.tensor(encoder.encode(GREEK_TEXTS[:30])), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("better", [True, False])
def test_the_tuned_encoder_is_kept_only_if_validation_prefers_it(small, tmp_path, monkeypatch, better):
    losses = iter([2.0, 1.0 if better else 3.0])
    monkeypatch.setattr(scorer, "LEAST_REPLIES", 0)
    monkeypatch.setattr(scorer, "_loss", lambda model, valid: next(losses))
    bot = lalia.load(lalia.build(GREEK[:20], tmp_path / "bot", source=ENGLISH, minutes=5, **small).folder)
    assert (bot.chatter.tuned is not None, (bot.folder / "tuned").exists()) == (better, better)
    asked = replace(GREEK[50], candidates=tuple(GREEK_TEXTS[:8]))
    onward, back = lalia.rank(bot, [asked, replace(asked, candidates=asked.candidates[:3][::-1])])
    assert onward.scores[:3] == pytest.approx(back.scores[::-1], abs=1e-4)


@pytest.mark.parametrize(("minutes", "tuned"), [(10, False), (30, True)])
def test_with_few_replies_a_source_takes_time_for_the_encoder_only_in_a_long_build(
    small, tmp_path, monkeypatch, minutes, tuned
):
    def begun(*_):
        raise InterruptedError

    monkeypatch.setattr(scorer, "LEAST_REPLIES", 100)
    monkeypatch.setattr(scorer, "_trimmed", begun)
    monkeypatch.setattr("lalia.building.generation.Generation.train", lambda *_: sys.exit())
    with pytest.raises(InterruptedError if tuned else SystemExit):
        lalia.build(GREEK[:15], tmp_path / "bot", source=ENGLISH, minutes=minutes, **small)

import copy
import itertools
import os
import random
import signal
import time
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from standins import GREEK
from torch import nn

from lalia import Dialogue, LaliaError
from lalia.batching import by_length
from lalia.bot.generator import Generator
from lalia.bot.settings import Decoding
from lalia.objectives.next_token import NextToken
from lalia.runtime.eager import Eager
from lalia.training import Stage, Task, checkpoint, train
from lalia.training.update import Updater


class Pull:
    """Pulls a one-weight model towards each example."""

    def length(self, example):
        return 1

    def batch(self, model, examples, rng):
        return torch.tensor(examples), len(examples)

    def loss(self, model, batch):
        return (model.weight[0, 0] - batch).square().sum()


class Failing(NextToken):
    """Does something at one of its training batches."""

    def __init__(self, at, action):
        self.calls, self.at, self.action = itertools.count(1), at, action

    def loss(self, model, batch):
        if model.training and next(self.calls) == self.at:
            self.action()
        return super().loss(model, batch)


def weight(value=0.0):
    model = nn.Linear(1, 1, bias=False)
    nn.init.constant_(model.weight, value)
    return model


@pytest.fixture
def gradients(monkeypatch):
    """The gradients of each update, as the optimiser gets them."""
    seen, step = [], torch.optim.AdamW.step

    def spy(self):
        seen.append([p.grad.clone() for group in self.param_groups for p in group["params"]])
        step(self)

    monkeypatch.setattr(torch.optim.AdamW, "step", spy)
    return seen


def test_tasks_are_means_of_their_own_counts_then_weighted(gradients):
    tasks = [Task(Pull(), [1.0, 2.0, 3.0, 4.0, 5.0], micro_batch_size=2), Task(Pull(), [-10.0], weight=0.5)]
    (history,) = train(weight(), [Stage("s", tasks, steps=1, clip=1e9)])
    assert history.losses == pytest.approx([11 + 0.5 * 100])
    assert gradients[0][0].item() == pytest.approx(-2 * 3 + 0.5 * 20)


@pytest.mark.usefixtures("fp32")
@pytest.mark.parametrize("whiten", [False, True])
def test_accumulation_does_not_change_the_gradient(prepared, gradients, whiten):
    model = prepared("xlm-roberta")
    examples = NextToken.examples(model, [Dialogue.of("Γεια", "Ναι"), *GREEK[:4]])
    for micro in (None, 1):
        task = Task(NextToken(), examples, batch_size=10_000, micro_batch_size=micro)
        train(copy.deepcopy(model), [Stage("s", [task], steps=1, whiten=whiten)])
    torch.testing.assert_close(gradients[0], gradients[1], atol=1e-5, rtol=1e-3)


def test_a_stage_leaves_frozen_parts_alone_and_the_next_trains_them(prepared):
    model = prepared("gpt2")
    task = Task(NextToken(), NextToken.examples(model, GREEK[:4]))
    first = Stage("first", [task], steps=2, frozen=["*.h.0.*", "*lm_head*"], weight_decay=0.1)
    for stages, moved in (([first], set()), ([first, Stage("second", [task], steps=2)], {0, 1})):
        trained = copy.deepcopy(model)
        train(trained, stages)
        names = ["transformer.h.0.mlp.c_fc.weight", "transformer.wte.weight", "transformer.h.1.mlp.c_fc.weight"]
        same = [torch.equal(trained.network.get_parameter(n), model.network.get_parameter(n)) for n in names]
        assert {i for i, equal in enumerate(same) if not equal} == moved | {2}
    with pytest.raises(LaliaError, match="no parameter to freeze matches"):
        train(model, [replace(first, frozen=["typo"])])


def test_an_objective_can_decode_while_it_trains(prepared):
    class OwnReplies(NextToken):
        def length(self, example):
            return 1

        def batch(self, model, examples, rng):
            assert not model.training
            drafts = Generator(Eager(model)).generate(examples, Decoding(temperature=0, max_tokens=4))
            made = [Dialogue.of(*d.turns, own[0].text) for d, own in zip(examples, drafts, strict=True)]
            return super().batch(model, self.examples(model, made), rng)

    (history,) = train(prepared("bert"), [Stage("s", [Task(OwnReplies(), [Dialogue.of("Γεια")])], steps=12, rate=1e-2)])
    assert history.losses[-1] < history.losses[0] / 2


def test_early_stopping_returns_to_the_best_validation_weights():
    model = weight()
    stage = Stage("s", [Task(Pull(), [10.0], valid=[1.0])], steps=100, rate=0.1, warmup=0, validations=100)
    (history,) = train(model, [stage])
    assert history.step == history.best_step + 2 < 20
    assert (model.weight.item() - 1) ** 2 == pytest.approx(min(loss for _, loss in history.validations), abs=1e-6)


def test_the_schedule_fits_the_clock(monkeypatch):
    now, rates, update = [0.0], [], Updater.update
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def timed(self, examples, rate, step, seed):
        now[0] += 1 if step else 8
        rates.append(rate)
        return update(self, examples, rate, step, seed)

    monkeypatch.setattr(Updater, "update", timed)
    train(weight(), [Stage("s", [Task(Pull(), [1.0])], seconds=100, epochs=10_000, rate=1.0)])
    assert 95 <= now[0] <= 100
    assert rates[0] < 0.3 < 0.9 < max(rates)
    assert 0 < rates[-1] < 0.05


@pytest.mark.parametrize("cut", [3, 4, 5, 9], ids=["mid-epoch", "epoch's end", "next epoch", "second stage"])
@pytest.mark.parametrize("way", ["Ctrl-C", "crash"])
def test_a_resumed_run_equals_an_unbroken_one(prepared, tmp_path, monkeypatch, cut, way):
    monkeypatch.setattr(checkpoint.Checkpoints, "due", way == "crash")
    start = prepared("gpt2")
    start.network.transformer.drop.p = 0.3
    examples = NextToken.examples(start, GREEK[:4])

    def run(objective, path):
        model = copy.deepcopy(start)
        task = Task(objective, examples, examples[:1], batch_size=1)
        stages = [Stage("a", [task], steps=6, rate=0.01, whiten=True), Stage("b", [task], steps=3, rate=0.5)]
        return model, train(model, stages, seed=3, checkpoint=path)

    def crash():
        raise MemoryError

    # Whitening looks at the first batch twice.
    failing = Failing(cut + (way == "crash") + (cut < 9), crash if way == "crash" else lambda: signal.raise_signal(2))
    with pytest.raises((KeyboardInterrupt, MemoryError)):
        run(failing, tmp_path / "c")
    counting = Failing(0, None)
    (resumed, history), (whole, expected) = run(counting, tmp_path / "c"), run(NextToken(), None)
    assert next(counting.calls) - 1 == 9 - min(cut, 8)
    assert [(h.losses, h.validations) for h in history] == [(h.losses, h.validations) for h in expected]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)


def test_resuming_on_other_data_is_refused(tmp_path):
    train(weight(), [Stage("s", [Task(Pull(), [1.0])], steps=2)], checkpoint=tmp_path / "c")
    with pytest.raises(LaliaError, match="other data or settings"):
        train(weight(), [Stage("s", [Task(Pull(), [2.0])], steps=2)], checkpoint=tmp_path / "c")


def test_a_failed_save_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    store = checkpoint.Checkpoints(tmp_path / "c", "same")
    store.save([], {"model": {"w": torch.ones(1)}})

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(LaliaError, match="No space left"):
        store.save([], {"model": {"w": torch.zeros(1)}})
    assert store.load()[1]["model"]["w"].item() == 1
    assert os.listdir(tmp_path) == ["c"]


def test_a_loss_that_is_not_a_number_stops_before_it_reaches_the_weights():
    model = weight(1.0)
    with pytest.raises(LaliaError, match="not a number at step 1"):
        train(model, [Stage("s", [Task(Pull(), [float("nan")])], steps=3)])
    assert model.weight.item() == 1


def test_nothing_to_supervise_is_an_error(prepared):
    model = prepared("gpt2")
    with pytest.raises(LaliaError, match="nothing to learn"):
        train(model, [Stage("s", [Task(NextToken(), NextToken.examples(model, [Dialogue.of("Γεια")]))], steps=1)])


def test_running_out_of_memory_changes_the_passes_and_not_the_update():
    class Hungry(Pull):
        most = 3

        def loss(self, model, batch):
            if len(batch) > self.most:
                raise torch.OutOfMemoryError
            return super().loss(model, batch)

    def losses(objective):
        data = [float(i) for i in range(40)]
        (history,) = train(weight(), [Stage("s", [Task(objective, data, data, batch_size=16)], steps=5, rate=0.1)])
        return [*history.losses, history.validations[-1][1]]

    assert losses(Hungry()) == pytest.approx(losses(Pull()))
    Hungry.most = 0
    with pytest.raises(LaliaError, match="not even one example fits"):
        losses(Hungry())


def test_fp16_is_refused(monkeypatch):
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "fp16")
    with pytest.raises(LaliaError, match="fp16"):
        train(weight(), [])


@given(st.lists(st.integers(1, 300)), st.integers(1, 1000), st.integers())
def test_batches_hold_each_row_once_within_the_limit(lengths, limit, seed):
    batches = by_length(lengths, limit, random.Random(seed))
    assert sorted(i for batch in batches for i in batch) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= limit for batch in batches)

"""`train(model, stages)`."""

import hashlib
import os
import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

import torch
from torch import Tensor, nn

from lalia import hardware
from lalia.console import clock, note, progress
from lalia.errors import LaliaError
from lalia.training.checkpoint import Checkpoints, deferred_interrupt
from lalia.training.feed import Feed
from lalia.training.schedule import Schedule
from lalia.training.sharing import help_if_helper, updater_of
from lalia.training.stage import History, Stage
from lalia.training.update import Updater


def train(model: nn.Module, stages: Sequence[Stage], seed: int = 0, checkpoint: Path | None = None) -> list[History]:
    """Train `model` in place, stage after stage, each ending on its best validation weights.

    With `checkpoint`, the same call goes on from where an interrupted one stopped. Unless a stage is bounded
    by the clock, it ends with the same weights as an unbroken run.
    """
    help_if_helper()
    require_no_fp16()
    hardware.reuse_memory()
    model.to(hardware.device(), torch.float32)
    checkpoints = Checkpoints(checkpoint, _identity(model, stages, seed) if checkpoint else "")
    histories, saved = checkpoints.load()
    _assign(model, saved.pop("model", {}))
    with torch.random.fork_rng(devices=[]):
        for number, stage in enumerate(stages):
            if number == len(histories):
                histories.append(History(stage.name, allowance=stage.seconds))
            if not histories[number].finished:
                with _freezing(model, stage), updater_of(model, stage) as updater:
                    _run(model, stage, updater, histories, saved, checkpoints, f"{seed}/{number}")
    model.eval()
    return histories


def require_no_fp16() -> None:
    if os.environ.get("ACCELERATE_MIXED_PRECISION", "").lower() == "fp16":
        raise LaliaError(
            "fp16 makes the loss of many models overflow. Unset ACCELERATE_MIXED_PRECISION: "
            "Lalia uses bf16 where the hardware has it."
        )


def _run(
    model: nn.Module,
    stage: Stage,
    updater: Updater,
    histories: list[History],
    saved: dict[str, dict[str, Tensor]],
    checkpoints: Checkpoints,
    seed: str,
) -> None:
    history = histories[-1]
    feeds = [Feed(task, f"{seed}/{i}", history.step) for i, task in enumerate(stage.tasks)]
    if not all(feed.steps_an_epoch for feed in feeds):
        raise LaliaError(f"{stage.name}: there is nothing to learn from. Check that the dialogues have replies.")
    best = saved.get("best", {})
    if history.step:
        updater.restore(saved)
        note(f"{stage.name}: going on from step {history.step}.")
    saved.clear()
    schedule = Schedule(stage, history, feeds[0].steps_an_epoch)
    began = time.monotonic() - history.seconds
    with progress(stage.name) as show, deferred_interrupt() as interrupted:
        while not schedule.over:
            before, started = schedule.progress(), time.monotonic()
            examples = [feed.take() for feed in feeds]
            history.losses.append(updater.update(examples, schedule.rate, history.step, f"{seed}/{history.step}"))
            history.examples += len(examples[0])
            history.seconds = time.monotonic() - began
            schedule.record(time.monotonic() - started)
            if schedule.passed_validation_point(before) and any(task.valid for task in stage.tasks):
                history.validations.append((history.step, updater.validate()))
                if history.best_step == history.step:
                    kept = {} if schedule.over else updater.weights()
                    best = {name: value.detach().to("cpu", copy=True) for name, value in kept.items()}
            show(schedule.progress(), _status(history, schedule))
            if not schedule.over and (checkpoints.due or interrupted()):
                weights = dict(model.named_parameters()) | updater.weights()
                checkpoints.save(histories, {"model": weights, "best": best, **updater.state()})
                if interrupted():
                    return
        _assign(model, best or updater.weights())
        model.zero_grad()
        history.finished = True
        checkpoints.save(histories, {"model": dict(model.named_parameters())})


def _status(history: History, schedule: Schedule) -> str:
    valid = f", validation {history.validations[-1][1]:.3f}" if history.validations else ""
    return f"loss {statistics.fmean(history.losses[-10:]):.3f}{valid}, {clock(schedule.seconds_left)} left"


@torch.no_grad()
def _assign(model: nn.Module, values: Mapping[str, Tensor]) -> None:
    for name, value in values.items():
        model.get_parameter(name).copy_(value)


@contextmanager
def _freezing(model: nn.Module, stage: Stage) -> Iterator[None]:
    named = list(model.named_parameters(remove_duplicate=False))
    frozen = []
    for pattern in stage.frozen:
        if not (matched := [value for name, value in named if fnmatchcase(name, pattern)]):
            raise LaliaError(f"{stage.name}: no parameter to freeze matches {pattern!r}. One is called {named[0][0]}.")
        frozen += [value for value in matched if value.requires_grad]
    for value in frozen:
        value.requires_grad_(False)
    try:
        yield
    finally:
        for value in frozen:
            value.requires_grad_(True)


def _identity(model: nn.Module, stages: Sequence[Stage], seed: int) -> str:
    """A hash of the shapes, the data and the settings that decide the result, but for the clock."""
    digest = hashlib.sha256(repr((seed, [tuple(value.shape) for value in model.parameters()])).encode())
    for stage in stages:
        digest.update(
            repr(
                (stage.steps, stage.epochs, stage.rate, stage.embedding_factor, stage.whiten, list(stage.frozen))
            ).encode()
        )
        if (rarer := (stage.warmup_steps, stage.floor, stage.betas)) != (Stage.warmup_steps, Stage.floor, Stage.betas):
            digest.update(repr(rarer).encode())
        for task in stage.tasks:
            for item in (task.weight, task.batch_examples or task.batch_size, *task.train, *task.valid):
                digest.update(repr(item).encode())
            if task.more:
                digest.update(repr(task.more).encode())
    return digest.hexdigest()

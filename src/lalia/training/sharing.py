"""How a stage's updates are shared among the processes, and what the helpers do meanwhile."""

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from torch import nn

from lalia import hardware
from lalia.console import note
from lalia.training import team
from lalia.training.gradient import Gradient
from lalia.training.stage import Stage
from lalia.training.update import Updater
from lalia.training.whitening import whitening


@contextmanager
def updater_of(model: nn.Module, stage: Stage) -> Iterator[Updater]:
    if shared := team.size() > 1 and stage.divisible:
        from lalia.training import sharding

        divided = sharding.is_wanted(model, stage)
        bare = replace(
            stage, tasks=[replace(own, train=(), more=None, valid=own.valid if divided else ()) for own in stage.tasks]
        )
        team.tell([(model, bare, divided)] * (team.size() - 1))
        if divided:
            note(f"{stage.name}: the weights are divided among {team.size()} processes.")
            with sharding.sharded(copy.deepcopy(model.cpu()), stage) as updater:
                yield updater
            model.to(hardware.device())
            return
    with whitening(model, stage.whiten) as directions:
        yield Updater(model, stage, Gradient(model, stage, directions, shared))


def help_if_helper() -> None:
    """In a helper, this never returns."""
    if not team.join():
        return
    from lalia.training.sharding import sharded

    hardware.reuse_memory()
    message = team.hear()

    def calls() -> Iterator[Any]:
        nonlocal message
        while (message := team.hear()) and not isinstance(message[0], nn.Module):
            yield message

    while message is not None:
        model, stage, divided = message
        if divided:
            with sharded(model, stage) as updater:
                for name, *arguments in calls():
                    getattr(updater, name)(*arguments)
            continue
        with whitening(model, stage.whiten) as directions:
            gradient = Gradient(model, stage, directions, shared=True)
            for examples, step, seed in calls():
                directions.observe(step, helper=True)
                gradient.share(examples, seed)
    sys.exit(0)

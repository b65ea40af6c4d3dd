"""Training and testing a study's runs, one after another."""

import copy
import time
from collections.abc import Sequence
from functools import partial
from itertools import product

from filelock import FileLock, Timeout

from lalia import hardware
from lalia.bot.generator import Generator
from lalia.building.generation import Trained
from lalia.console import clock, note
from lalia.data.cases import cases
from lalia.evaluation.metrics import metric
from lalia.evaluation.observations import Observations
from lalia.evaluation.observe import Subject
from lalia.evaluation.results import AS_GIVEN
from lalia.evaluation.trial import Trial
from lalia.models.hub import Checkpoint, fetch
from lalia.models.replying import ReplyModel
from lalia.runtime.eager import Eager
from lalia.studying.plan import Plan, Run
from lalia.studying.store import SOURCE_AFTER, SOURCE_BEFORE, Outcome, Store
from lalia.systems.low_resource import LowResource
from lalia.training.loop import require_no_fp16
from lalia.vocabulary.fit import Savings


def run_all(plan: Plan, runs: Sequence[Run], store: Store) -> None:
    """Model by model, and a seed at a time, so that a study that is stopped early already has whole tables."""
    require_no_fp16()
    bases = {name: fetch(name) for name in dict.fromkeys(run.recipe.base for run in runs)}
    plan.judge.check()
    testing, seeds = plan.testing, list(dict.fromkeys(run.recipe.seed for run in runs))
    trial = Trial(cases(plan.corpus.test), plan.judge, testing.sample or None, 0, testing.candidates, testing.inputs)
    ordered = sorted(runs, key=lambda run: (list(bases).index(run.recipe.base), seeds.index(run.recipe.seed)))
    prepared: dict[object, tuple[ReplyModel, Savings]] = {}

    def finish(run: Run) -> None:
        note(f"Run {ordered.index(run) + 1:,} of {len(runs):,}: {run}.")
        start, base = time.monotonic(), bases[run.recipe.base]
        system = LowResource(run.recipe, plan.corpus, partial(store.checkpoint, run))
        if system.model_settings not in prepared:
            prepared.clear()
            prepared[system.model_settings] = system.prepare(base)
        model, savings = prepared[system.model_settings]
        outcome = _tested(plan, run, trial, base, system.train(copy.deepcopy(model), savings), savings)
        store.save(run, outcome)
        name, seen = plan.judge.metrics[0], outcome.views[AS_GIVEN]
        note(f"Done in {clock(time.monotonic() - start)}: {name} {metric(name).value(seen):.3f}.")

    # A run that another process holds is passed over, and then waited for, in case that process dies.
    for waits, run in product((False, True), ordered):
        lock = FileLock(store.checkpoint(run, "run").with_suffix(".lock"))
        try:
            held = lock.acquire(blocking=waits)
        except Timeout:
            continue
        with held:
            if not store.has(run):
                finish(run)


def _tested(plan: Plan, run: Run, trial: Trial, base: Checkpoint, trained: Trained, savings: Savings) -> Outcome:
    """The generator alone, in the number format that a bot would run it in."""
    assert isinstance(trained.model, ReplyModel)
    model = trained.model.to(hardware.compute_dtype())
    generator = Generator(Eager(model), savings.tokens_a_word_after)
    subject = Subject.of_generator(generator, plan.corpus.language, plan.decoding)
    views = trial.views(subject, plan.testing.fold or model.tokenizer.uncased)
    source = {SOURCE_BEFORE: trained.before, SOURCE_AFTER: trained.after}
    return Outcome(
        run.recipe.settings,
        base.revision,
        model.network.num_parameters(),
        model.tokenizer.uncased,
        sum(history.step for history in trained.histories),
        sum(history.seconds for history in trained.histories),
        views | {name: Observations(own) for name, own in source.items() if own},
    )

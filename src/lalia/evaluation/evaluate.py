"""`lalia eval` and `lalia compare`."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from lalia.bot.bot import Bot
from lalia.console import note
from lalia.data.seen import Seen
from lalia.evaluation.intervals import estimates
from lalia.evaluation.metrics import metric
from lalia.evaluation.observations import Observations
from lalia.evaluation.observe import Subject
from lalia.evaluation.results import AS_GIVEN, CLEAN, FOLDED, Comparison, Evaluation, differences
from lalia.evaluation.trial import Trial

_SAMPLES = 5
_MISSING = {
    "places": "there are no candidates, and no other dialogue to draw wrong replies from",
    "likelihoods": "the bot has no generator",
    "styles": "they need lalia eval with --style",
    "unsaid": 'they need a bot that was trained to read, and dialogues with a "question" and an "answer"',
}


def evaluate(bot: Bot, trial: Trial, mode: str, fold: bool, style: str | None = None) -> Evaluation:
    leaked = _leaked(bot, trial)
    views = trial.views(Subject.of_bot(bot, mode, style), fold or _is_uncased(bot))
    return _evaluation(bot, trial, views, leaked)


def compare(bots: Mapping[str, Callable[[], Bot]], trial: Trial, mode: str, fold: bool) -> Comparison:
    """One bot is open at a time. The tests leave out what any of them has trained on, unless that is everything."""
    seen, results, leaked = {}, {}, set[int]()
    for name, opened in bots.items():
        bot = opened()
        note(f"Testing {name}.")
        own = _leaked(bot, trial)
        fold, leaked = fold or _is_uncased(bot), leaked | (own or set())
        views = trial.views(Subject.of_bot(bot, mode), fold=False)
        seen[name], results[name] = views[AS_GIVEN], _evaluation(bot, trial, views, own)
        del bot
    for name, result in results.items() if fold else ():
        result.variants[FOLDED] = estimates(trial.judge.folded(seen[name].answers), trial.judge.metrics)
    tested = seen
    if leaked and not leaked.issuperset(case.group for case in trial.cases):
        note(f"The differences leave out the {len(leaked):,} dialogues that a bot has trained on.")
        tested = {name: own.without(leaked) for name, own in seen.items()}
    written = zip(trial.sampled(trial.cases)[:_SAMPLES], *(own.answers for own in seen.values()), strict=False)
    samples = [
        {
            "history": case.history.turns,
            "reference": case.reply,
            "replies": dict(zip(seen, (a.text for a in own), strict=True)),
        }
        for case, *own in written
    ]
    return Comparison(results, differences(tested, trial.judge.metrics), samples)


def _is_uncased(bot: Bot) -> bool:
    return "generator" in bot.manifest.parts and bot.tokenizer.uncased


def _leaked(bot: Bot, trial: Trial) -> set[int] | None:
    """The test dialogues that the bot has trained on, or None if it has no record."""
    if not bot.manifest.parts:
        return None
    if (seen := Seen.load(bot.folder)) is None:
        note(f"{bot.folder} has no record of its training dialogues, so copies of them in the test cannot be found.")
        return None
    dialogues = {case.group: case.dialogue for case in trial.cases}
    return {group for group, found in zip(dialogues, seen.has(list(dialogues.values())), strict=True) if found}


def _evaluation(bot: Bot, trial: Trial, views: dict[str, Observations], leaked: set[int] | None) -> Evaluation:
    if leaked:
        total = len({case.group for case in trial.cases})
        advice = "Test on others." if len(leaked) == total else f"The scores without them are under {CLEAN!r}."
        note(f"Warning: {len(leaked):,} of the {total:,} test dialogues, or near copies, were in training. {advice}")
        if len(leaked) < total:
            views = views | {CLEAN: views[AS_GIVEN].without(leaked)}
    result = Evaluation.of(views, trial.judge.metrics)
    causes = _MISSING | ({} if "replies" in bot.manifest.parts else {"places": "the bot has no scorer"})
    for kind, cause in causes.items():
        if missing := [
            name for name in trial.judge.metrics if name not in result.metrics and metric(name).needs == kind
        ]:
            note(f"No {', '.join(missing)}: {cause}.")
    return replace(result, seen_in_training=None if leaked is None else len(leaked), forgetting=bot.manifest.forgetting)

"""`lalia eval`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from lalia.bot.bot import Bot
from lalia.console import in_batches
from lalia.data.cases import shuffled, with_candidates
from lalia.dialogue import Exchange
from lalia.evaluation import observe
from lalia.evaluation.intervals import Estimate, estimates
from lalia.evaluation.metrics import METRICS, Observations


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Estimate]
    replies: dict[str, int]
    """How many replies each metric rests on."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def evaluate(
    bot: Bot, cases: Sequence[Exchange], names: Sequence[str], mode: str, sample: int | None, seed: int
) -> Evaluation:
    """Likelihoods and given candidates cover all cases. Writing replies and drawing candidates cover `sample`."""
    needs = {METRICS[name].needs for name in names}
    seen = Observations()
    mixed = shuffled(cases, seed)
    if "likelihoods" in needs:
        dialogues = observe.by_dialogue(cases)
        seen.likelihoods = in_batches("Scoring", dialogues, lambda part: observe.likelihoods(bot, part))
    if "answers" in needs:
        texts = in_batches("Replying", [case.history for case in mixed[:sample]], lambda part: bot.reply(part, mode))
        seen.answers = observe.answers(bot, mixed[:sample], texts)
    if "places" in needs:
        ranked = [case for case in cases if case.dialogue.answer is not None] or mixed[:sample]
        questions = with_candidates(ranked, cases, seed)
        seen.places = observe.places(ranked, questions, in_batches("Ranking", questions, bot.rank))
    counts = {"likelihoods": len(cases), "answers": len(seen.answers), "places": len(seen.places)}
    metrics = estimates(seen, names)
    return Evaluation(metrics, {name: counts[METRICS[name].needs] for name in metrics})

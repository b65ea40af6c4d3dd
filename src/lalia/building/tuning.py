"""Setting the scorer's weights and the choice of replies on the validation data, and measuring the result."""

import math
import random
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from lalia.arrays import Floats
from lalia.bot.bot import Bot
from lalia.bot.choosing import Candidate, choose
from lalia.bot.scorer import Signals
from lalia.bot.settings import Policy, Weights
from lalia.building.budget import Budget
from lalia.building.counting import add_counts
from lalia.building.job import Job
from lalia.console import in_batches, note
from lalia.data.cases import cases, shuffled, with_candidates
from lalia.dialogue import Exchange
from lalia.evaluation import observe
from lalia.evaluation.baselines import CharacterBaseline
from lalia.evaluation.observations import Observations
from lalia.runtime.tasks import finish, together
from lalia.text.normalise import key, overlap

RANKED_CASES, ANSWERED_CASES = 320, 96
PREFERENCES = (0.0, 1.5, -1.5, 3.0, -3.0, 6.0, -6.0)
"""What a generated reply may be given over a retrieved one."""
LARGEST_FAQ, FAQ_NEARNESS = 5_000, 0.27
"""A list of questions that short is a set of facts, which a generator would only garble. Validation cannot show
that, as a question that is set aside has no stored answer."""
_REPORT_SECONDS = 2.5
_RANKER_SAMPLES, _FEWEST_SOURCES = 12, 10
_SHORT_REPLY_TOKENS = 20
_SPREAD = (0.3, 0.4, 0.12, 0.15)
"""How far each weight is expected to be from its default."""
_SPELLING_ONLY = Weights(towers=0, spelling=1, likelihood_gain=0, length=0)


@dataclass(frozen=True)
class Findings:
    bot: Observations
    baseline: Observations
    """A character n-gram, a random training reply, and ranking by spelling alone."""
    answered: list[Exchange]
    chosen: list[Candidate]
    closeness: dict[str, float]
    """For each mode, how near its replies came to the true ones."""


def tune(bot: Bot, job: Job, budget: Budget) -> Findings:
    """Changes `bot.manifest` and the generator's counts. Each part takes as many cases as it has time for."""
    valid = cases(job.valid)
    mixed = shuffled(valid, job.settings.seed)
    own, simple = Observations(), Observations()
    if bot.chatter.ranker:
        return _of_ranker(bot, job, valid, mixed)
    characters = CharacterBaseline([reply for dialogue in job.train for reply in dialogue.replies])

    left = 1.0 if job.recipe else add_counts(bot.generator, job.train, job.valid)
    dialogues = observe.by_dialogue(valid)
    own.likelihoods = in_batches(
        "Scoring",
        dialogues,
        lambda part: observe.likelihoods(bot.generator, part),
        8,
        budget.share(0.25, _REPORT_SECONDS),
    )
    simple.likelihoods = [characters.likelihood(part) for part in dialogues[: len(own.likelihoods)]]

    # A first batch is done whatever the time, so it is small, and smaller with long replies.
    tokens = sum(seen.tokens for seen in own.likelihoods) / sum(map(len, dialogues[: len(own.likelihoods)]))
    ranked, tried = (min(size, math.ceil(size * _SHORT_REPLY_TOKENS / tokens)) for size in (4, 2))

    questions = with_candidates(mixed[:RANKED_CASES], valid, job.settings.seed)
    signals = in_batches("Tuning the scorer", questions, bot.signals, ranked, budget.share(0.5, _REPORT_SECONDS))
    bot.manifest.weights = fit_weights(signals, [question.answer or 0 for question in questions[: len(signals)]])
    for seen, weights in ((own, bot.manifest.weights), (simple, _SPELLING_ONLY)):
        seen.places = observe.places(mixed, questions, [found.scores(weights).tolist() for found in signals])

    bot.manifest.policy = replace(Policy.for_replies_of(tokens), questions_only=job.questions_only)
    if job.questions_only and len(job.train) <= LARGEST_FAQ and not job.library:
        bot.manifest.policy = replace(bot.manifest.policy, known_question=FAQ_NEARNESS)
    histories, part = [case.history for case in mixed[:ANSWERED_CASES]], 0.5 if bot.manifest.function_words else 1
    pools = in_batches("Trying replies", histories, bot.candidates, tried, budget.share(part, _REPORT_SECONDS))
    answered = mixed[: len(pools)]
    closeness = _tune_policy(bot, answered, pools)
    if not job.retrieves:
        bot.manifest.policy = replace(bot.manifest.policy, retrieves=False)
        pools = [[candidate for candidate in pool if candidate.generated] for pool in pools]
        closeness["auto"] = closeness["generate"]
    elif sum(seen.nats for seen in own.likelihoods) > left * sum(seen.nats for seen in simple.likelihoods):
        note("The network is no better than a character n-gram, so auto mode only retrieves. More data or time helps.")
        bot.manifest.policy = replace(bot.manifest.policy, generates=False)
        pools = [[candidate for candidate in pool if not candidate.generated] for pool in pools]
        closeness["auto"] = closeness["retrieve"]
    known = bot.known_answers(histories[: len(pools)])
    chosen = [
        Candidate(answer, generated=False) if answer else choose(pool, bot.manifest.policy)
        for answer, pool in zip(known, pools, strict=True)
    ]
    own.answers = observe.answers(job.language, answered, [candidate.text for candidate in chosen])
    at_random = random.Random(job.settings.seed).choices(bot.index.texts, k=len(answered))
    simple.answers = observe.answers(job.language, answered, at_random)
    if bot.manifest.function_words is not None and bot.manifest.policy.generates:
        _tune_rewriting(bot, mixed[:ANSWERED_CASES], budget.share(0.5, _REPORT_SECONDS))
    return Findings(own, simple, answered, chosen, closeness)


def _of_ranker(bot: Bot, job: Job, valid: Sequence[Exchange], mixed: Sequence[Exchange]) -> Findings:
    """A published ranker is only measured."""
    bot.manifest.policy = Policy(generates=False, likelihood=0, questions_only=job.questions_only)
    questions, answered = with_candidates(mixed[:RANKED_CASES], valid, job.settings.seed), list(mixed[:_RANKER_SAMPLES])
    spelled = [bot.chatter.matcher.lexicon.similarities(" ".join(own.turns), own.candidates) for own in questions]
    own, simple = (
        Observations(places=observe.places(mixed, questions, scores))
        for scores in (in_batches("Ranking", questions, bot.rank, 16), spelled)
    )
    return Findings(own, simple, answered, bot.answers([case.history for case in answered]), {})


def _tune_rewriting(bot: Bot, cases: Sequence[Exchange], seconds: float | None) -> None:
    """The generator may reword a source only if that comes nearer to the true replies than the source does."""
    policy, pairs = bot.manifest.policy, []

    def both(part: Sequence[Exchange]) -> list[None]:
        quotes = finish(together(bot.grounding.look_up(case.history) for case in part))
        quoted = [(case, found.quote.text) for case, found in zip(part, quotes, strict=True) if found.quote]
        for (case, quote), text in zip(quoted, bot.reply([case.history for case, _ in quoted]), strict=True):
            pairs.append([overlap(key(own), key(case.reply)) for own in (quote, text)])
        return []

    bot.manifest.policy = replace(policy, rewrites=True)
    in_batches("Trying sources", cases, both, 4, seconds)
    better = len(pairs) >= _FEWEST_SOURCES and best_beyond_noise(list(np.transpose(pairs))) == 1
    bot.manifest.policy = replace(policy, rewrites=better)


def fit_weights(signals: Sequence[Signals], answers: Sequence[int]) -> Weights:
    """The weights that make the true replies likeliest, held near the defaults where there are few cases."""
    start = np.array(astuple(Weights()))
    gaps = np.zeros((len(signals), max(len(own.values) for own in signals), len(start)))
    real = np.zeros(gaps.shape[:2])
    for i, (own, answer) in enumerate(zip(signals, answers, strict=True)):
        gaps[i, : len(own.values)], real[i, : len(own.values)] = own.values - own.values[answer], 1

    def loss(weights: Floats) -> float:
        return float(np.square((weights - start) / _SPREAD).sum() / 2 + logsumexp(gaps @ weights, 1, real).sum())

    return Weights(*minimize(loss, start).x.tolist())


def _tune_policy(bot: Bot, answered: Sequence[Exchange], pools: Sequence[Sequence[Candidate]]) -> dict[str, float]:
    policies = [replace(bot.manifest.policy, generated=preference) for preference in PREFERENCES]
    policies += [replace(bot.manifest.policy, generated=only) for only in (1e6, -1e6)]
    picks = [[choose(pool, policy).text for pool in pools] for policy in policies]
    references = [case.reply for case in answered]
    table = finish(bot.chatter.matcher.table([*references, *(text for texts in picks for text in texts)]))
    meanings = bot.chatter.matcher.towers.meanings

    def closeness(texts: list[str]) -> Floats:
        meaning: Floats = (meanings(table.turns(texts)) * meanings(table.turns(references))).sum(1)
        wording = [overlap(key(text), key(true)) for text, true in zip(texts, references, strict=True)]
        mean: Floats = (meaning + np.array(wording)) / 2
        return mean

    *mixes, generated, retrieved = map(closeness, picks)
    best = best_beyond_noise(mixes)
    bot.manifest.policy = policies[best]
    return {"auto": float(mixes[best].mean()), "generate": float(generated.mean()), "retrieve": float(retrieved.mean())}


def best_beyond_noise(results: Sequence[Floats]) -> int:
    """The option that most beats the first on the same cases, after one standard error is taken off."""
    gains = np.stack(results) - results[0]
    if gains.shape[1] < 2:
        return 0
    return int((gains.mean(1) - gains.std(1, ddof=1) / gains.shape[1] ** 0.5).argmax())

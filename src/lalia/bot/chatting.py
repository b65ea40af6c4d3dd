"""Replying from the stored replies and the generator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from lalia.bot.choosing import Candidate, Said, finalists, hopeless_nats, is_whole
from lalia.bot.decoding import Decoder
from lalia.bot.faq import look_up
from lalia.bot.generator import Draft, Generator, Watch
from lalia.bot.index import ReplyIndex
from lalia.bot.manifest import Manifest
from lalia.bot.matcher import Matcher
from lalia.bot.ranker import Ranker
from lalia.bot.scorer import Scorer, Signals
from lalia.bot.style import Style
from lalia.dialogue import Dialogue
from lalia.models.towers import TURNS
from lalia.runtime.tasks import Task

RETRIEVED, _FOR_A_RANKER = 6, 20
_SEARCHED = 60
_MOST_READ = 20
"""More candidates than this are scored without the generator, which would take most of the time."""
_STYLE_ODDS = -3.0, 3.0
"""A reply gains nothing more for being further in the style than this."""


@dataclass
class Chatter:
    manifest: Manifest
    index: ReplyIndex
    matcher: Matcher
    tuned: Matcher | None
    """With a trained encoder. It scores, and the frozen one still searches."""
    generator: Generator | None
    ranker: Ranker | None
    """A published ranker, in place of the generator and the scorer."""

    @cached_property
    def scorer(self) -> Scorer:
        assert self.generator
        return Scorer(self.tuned or self.matcher, self.generator, self.manifest.neutral_turn)

    def scores(self, dialogue: Dialogue) -> Task[list[float]]:
        if self.ranker:
            return (yield from self.ranker.scores(dialogue))
        weights, texts = self.manifest.weights, tuple(sorted(set(dialogue.candidates)))
        if len(texts) <= _MOST_READ:
            return list((yield from self.scorer.signals(dialogue)).scores(weights).tolist())
        scores = (yield from self.scorer.guesses(replace(dialogue, candidates=texts), ())).scores(weights)
        known = dict(zip(texts, scores.tolist(), strict=True))
        return [known[text] for text in dialogue.candidates]

    def known(self, dialogue: Dialogue, mode: str) -> Task[str | None]:
        """The stored answer to a last message that asks a stored question."""
        if mode == "generate":
            return None
        answer, nearness = yield from look_up(dialogue.turns[-1], self.matcher, self.index)
        # With nothing but questions stored and nothing to be generated, the nearest is the best that there is.
        policy = self.manifest.policy
        anyway = policy.questions_only and mode == "retrieve"
        return answer if answer and is_whole(answer) and (anyway or nearness >= policy.known_question) else None

    def pool(
        self, dialogue: Dialogue, mode: str, decoder: Decoder | None, style: Style | None, watch: Watch | None = None
    ) -> Task[list[Candidate]]:
        """The finalists, scored."""
        said, drafts, policy = Said(dialogue), list[Draft](), self.manifest.policy

        def floor(draft: Draft) -> float:
            own = self._generated(draft, said)
            return draft.decoded.likelihood - hopeless_nats(policy) if own.sound and not style else -math.inf

        pool = [] if mode == "generate" else (yield from self._retrieved(dialogue, said, style))
        if self.ranker:
            scores = yield from self.ranker.scores(_with(dialogue, pool))
            return [replace(own, score=score) for own, score in zip(pool, scores, strict=True)]
        if mode != "retrieve" and self.generator and decoder:
            model = self.generator.model
            guide = self.generator.guide(dialogue, style.leaning(model.tokenizer) if style else None)
            drafts = yield from self.generator.drafts(model.prompt(dialogue), decoder, watch, floor, guide)
            pool += [self._generated(draft, said) for draft in dict.fromkeys(drafts)]
        if len(pool) == 1:
            return pool
        guesses = yield from self.scorer.guesses(_with(dialogue, pool), drafts)
        pool = finalists(self._scored(pool, guesses, style), policy)
        return self._scored(pool, (yield from self.scorer.signals(_with(dialogue, pool), drafts)), style)

    def _scored(self, pool: Sequence[Candidate], signals: Signals, style: Style | None) -> list[Candidate]:
        weights = self.manifest.weights
        # A generator copies words at will, so shared spelling says nothing for its replies.
        scores = {False: signals.scores(weights), True: signals.scores(replace(weights, spelling=0))}
        styled = [self.manifest.policy.style * _odds(style, own.text) for own in pool]
        return [
            replace(own, score=float(scores[own.generated][i]) + styled[i], likelihood=float(signals.likelihoods[i]))
            for i, own in enumerate(pool)
        ]

    def _retrieved(self, dialogue: Dialogue, said: Said, style: Style | None) -> Task[list[Candidate]]:
        history, towers = dialogue.turns[-TURNS:], self.matcher.towers
        turns = (yield from self.matcher.table(history)).histories([history])
        query = " ".join(history[-2:]), towers.histories(turns)[0], towers.meanings(turns[0, 0])
        found = yield from self.index.search(*query, self.manifest.policy.same_question, _SEARCHED)
        pools: dict[bool, list[Candidate]] = {True: [], False: []}
        count = _FOR_A_RANKER if self.ranker else RETRIEVED
        for text in sorted(found, key=lambda text: _odds(style, text) < 0):
            if len(pools[True]) < count:
                sound = said.allows(text)
                pools[sound].append(Candidate(text, False, sound, found[text]))
        return [*pools[True], *pools[False]][:count]

    def _generated(self, draft: Draft, said: Said) -> Candidate:
        text = draft.text
        worded = self.index.words.knows(text)  # A weak generator's shortest babble would be its likeliest reply.
        sound = draft.whole and worded and said.allows(text) and self.manifest.language.matches(text)
        return Candidate(text, True, sound, ended=draft.decoded.ended)


def _with(dialogue: Dialogue, pool: Sequence[Candidate]) -> Dialogue:
    return replace(dialogue, candidates=tuple(own.text for own in pool))


def _odds(style: Style | None, text: str) -> float:
    return min(max(style.odds(text), _STYLE_ODDS[0]), _STYLE_ODDS[1]) if style else 0.0

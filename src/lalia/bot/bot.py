"""A bot, opened from its folder."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from lalia.bot.choosing import Candidate, Said, choose, finalists, hopeless_nats, is_whole
from lalia.bot.decoding import Decoder
from lalia.bot.faq import look_up
from lalia.bot.generator import Draft, Generator, Watch
from lalia.bot.index import ReplyIndex
from lalia.bot.manifest import Manifest, damaged
from lalia.bot.matcher import Matcher
from lalia.bot.scorer import Scorer, Signals
from lalia.bot.settings import MODES, Decoding
from lalia.dialogue import Dialogue
from lalia.errors import require_choice
from lalia.files import read_json
from lalia.models.towers import TURNS
from lalia.runtime.opening import Opener
from lalia.runtime.tasks import Result, Task, finish_all
from lalia.text.normalise import words
from lalia.text.restoring import Restorer, Spelling

RETRIEVED = 6
_SEARCHED = 60
_RESTORED_CHARACTERS = 8_000
"""No model reads further back than that."""


class Bot:
    styles: Sequence[str] = ()

    def __init__(self, folder: Path, runtime: str | None = None, building: bool = False) -> None:
        self.folder, self.manifest = folder, Manifest.load(folder)
        self.index = ReplyIndex.load(folder / "replies")
        opener = Opener(folder, self.index.texts, runtime, building)
        self.generator = Generator(opener.generator(), self.manifest.tokens_a_word)
        self.matcher = Matcher.load(folder / "scorer", opener.encoder())
        self.restorer = Restorer(Spelling(**read_json(folder / "spelling.json")))

    @classmethod
    def load(cls, folder: str | os.PathLike[str], runtime: str | None = None) -> Bot:
        """It needs neither the network nor its base models."""
        with damaged(Path(folder)):
            return cls(Path(folder), runtime)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.matcher, self.generator, self.manifest.neutral_turn)

    def rank(self, dialogues: Sequence[Dialogue]) -> list[list[float]]:
        """A score for each of each dialogue's candidates. Higher is better."""
        found = self.signals([self.understood(dialogue) for dialogue in dialogues])
        return [signals.scores(self.manifest.weights).tolist() for signals in found]

    def signals(self, dialogues: Sequence[Dialogue]) -> list[Signals]:
        return self._each(self.scorer.signals, dialogues)

    def reply(self, dialogues: Sequence[Dialogue], mode: str = "auto", decoding: Decoding | None = None) -> list[str]:
        """Answer each dialogue's last message."""
        decoder = self.generator.decoder(decoding or self.manifest.decoding)
        chosen = self._each(lambda dialogue: self.answer(dialogue, mode, decoder), dialogues)
        decoder.warn()
        return [candidate.text for candidate in chosen]

    def known_answers(self, dialogues: Sequence[Dialogue], mode: str = "auto") -> list[str | None]:
        """The stored answer to each last message that asks a stored question."""
        return self._each(lambda dialogue: self._known(self.understood(dialogue), self._mode(mode)), dialogues)

    def candidates(self, dialogues: Sequence[Dialogue], mode: str = "auto") -> list[list[Candidate]]:
        """The finalists for each dialogue, scored."""
        decoder = self.generator.decoder(self.manifest.decoding)
        pools = self._each(lambda own: self._pool(self.asked(own), self._mode(mode), decoder), dialogues)
        decoder.warn()
        return pools

    def answer(self, dialogue: Dialogue, mode: str, decoder: Decoder, watch: Watch | None = None) -> Task[Candidate]:
        """`watch` is only for a bot that `writes_once`."""
        dialogue, mode = self.asked(dialogue), self._mode(mode)
        if known := (yield from self._known(dialogue, mode)):
            return Candidate(known, generated=False)
        return choose((yield from self._pool(dialogue, mode, decoder, watch)), self.manifest.policy)

    def writes_once(self, mode: str, decoding: Decoding) -> bool:
        """Whether there is nothing to choose between, so that a reply can be shown while it is written."""
        return self._mode(mode) == "generate" and decoding.draws == decoding.beams == 1

    def warm_up(self) -> None:
        """Load now what the first reply would wait for."""
        turn = self.manifest.neutral_turn
        self.manifest.language.matches(turn)
        self.reply([Dialogue.of(turn)], decoding=Decoding(samples=2, max_tokens=2))

    def asked(self, dialogue: Dialogue) -> Dialogue:
        """What it reads of a dialogue that it answers."""
        return self.understood(dialogue.last_turn_alone() if self.manifest.policy.questions_only else dialogue)

    def understood(self, dialogue: Dialogue) -> Dialogue:
        """With what the user typed in the language's own spelling."""
        texts, room, restore = [], _RESTORED_CHARACTERS, self.restorer.restore
        for message in reversed(dialogue.messages):
            room -= len(message.content)
            texts.append(restore(message.content) if message.role == "user" and room >= 0 else message.content)
        return dialogue.reworded(reversed(texts))

    def _each(self, task: Callable[[Dialogue], Task[Result]], dialogues: Sequence[Dialogue]) -> list[Result]:
        size, count = self.generator.runtime.dialogues_at_once, len(dialogues)
        waves = (range(start, min(start + size, count)) for start in range(0, count, size))
        return finish_all([task(dialogue) for dialogue in dialogues], waves)

    def _mode(self, mode: str) -> str:
        require_choice("mode", mode, MODES)
        policy = self.manifest.policy
        if mode != "auto" or policy.generates == policy.retrieves:
            return mode
        return "generate" if policy.generates else "retrieve"

    def _known(self, dialogue: Dialogue, mode: str) -> Task[str | None]:
        if mode == "generate":
            return None
        answer, nearness = yield from look_up(dialogue.turns[-1], self.matcher, self.index)
        # With nothing but questions stored and nothing to be generated, the nearest is the best that there is.
        policy = self.manifest.policy
        anyway = policy.questions_only and mode == "retrieve"
        return answer if answer and is_whole(answer) and (anyway or nearness >= policy.known_question) else None

    def _pool(
        self, dialogue: Dialogue, mode: str, decoder: Decoder, watch: Watch | None = None
    ) -> Task[list[Candidate]]:
        said, drafts, policy = Said(dialogue), list[Draft](), self.manifest.policy

        def floor(draft: Draft) -> float:
            return draft.decoded.likelihood - hopeless_nats(policy) if self._generated(draft, said).sound else -math.inf

        pool = [] if mode == "generate" else (yield from self._retrieved(dialogue, said))
        if mode != "retrieve":
            drafts = yield from self.generator.drafts(self.generator.model.prompt(dialogue), decoder, watch, floor)
            pool += [self._generated(draft, said) for draft in dict.fromkeys(drafts)]
        if len(pool) == 1:
            return pool
        pool = finalists(self._scored(pool, (yield from self.scorer.guesses(_with(dialogue, pool), drafts))), policy)
        return self._scored(pool, (yield from self.scorer.signals(_with(dialogue, pool), drafts)))

    def _scored(self, pool: Sequence[Candidate], signals: Signals) -> list[Candidate]:
        weights = self.manifest.weights
        # A generator copies words at will, so shared spelling says nothing for its replies.
        scores = {False: signals.scores(weights), True: signals.scores(replace(weights, spelling=0))}
        return [
            replace(own, score=float(scores[own.generated][i]), likelihood=float(signals.likelihoods[i]))
            for i, own in enumerate(pool)
        ]

    def _retrieved(self, dialogue: Dialogue, said: Said) -> Task[list[Candidate]]:
        history, towers = dialogue.turns[-TURNS:], self.matcher.towers
        turns = (yield from self.matcher.table(history)).histories([history])
        bonus = self.manifest.policy.same_question
        found = yield from self.index.search(towers.histories(turns)[0], towers.meanings(turns[0, 0]), bonus, _SEARCHED)
        pools: dict[bool, list[Candidate]] = {True: [], False: []}
        for text, sameness in found.items():
            if len(pools[True]) < RETRIEVED:
                sound = said.allows(text)
                pools[sound].append(Candidate(text, False, sound, sameness))
        return [*pools[True], *pools[False]][:RETRIEVED]

    def _generated(self, draft: Draft, said: Said) -> Candidate:
        text = draft.text
        sound = draft.whole and bool(words(text)) and said.allows(text) and self.manifest.language.matches(text)
        return Candidate(text, True, sound, ended=draft.decoded.ended)


def _with(dialogue: Dialogue, pool: Sequence[Candidate]) -> Dialogue:
    return replace(dialogue, candidates=tuple(own.text for own in pool))

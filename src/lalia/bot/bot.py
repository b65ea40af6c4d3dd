"""A bot, opened from its folder."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch
from safetensors import SafetensorError

from lalia.bot.choosing import Candidate, Said, choose, is_whole
from lalia.bot.faq import look_up
from lalia.bot.generator import Generator
from lalia.bot.index import ReplyIndex
from lalia.bot.manifest import Manifest
from lalia.bot.matcher import Matcher
from lalia.bot.scorer import Scorer
from lalia.bot.settings import MODES, Decoding
from lalia.dialogue import Dialogue
from lalia.errors import LaliaError, require_choice
from lalia.files import read_json
from lalia.models import base
from lalia.models.towers import TURNS
from lalia.text.normalise import words
from lalia.text.restoring import Restorer, Spelling

RETRIEVED = 6
_SEARCHED = 60


class Bot:
    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, Manifest.load(folder)
        for part in ("generator", "scorer/encoder"):
            (folder / part / "config.json").stat()  # Or transformers takes the path for a name on the Hub.
        self.generator = Generator(base.load(folder / "generator"), self.manifest.tokens_a_word)
        self.matcher, self.index = Matcher.load(folder / "scorer"), ReplyIndex.load(folder / "replies")
        self.restorer = Restorer(Spelling(**read_json(folder / "spelling.json")))

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Bot:
        """It needs neither the network nor its base models."""
        path = Path(folder)
        try:
            return cls(path)
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            cause = " ".join(str(error).split())[:200]
            raise LaliaError(f"The bot in {path} is damaged ({cause}). Copy the whole folder again.") from error

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.matcher, self.generator, self.manifest.neutral_turn)

    def rank(self, dialogues: Sequence[Dialogue]) -> list[list[float]]:
        """A score for each of each dialogue's candidates. Higher is better."""
        found = self.scorer.signals(self._understood(dialogues))
        return [signals.scores(self.manifest.weights).tolist() for signals in found]

    def reply(self, dialogues: Sequence[Dialogue], mode: str = "auto", decoding: Decoding | None = None) -> list[str]:
        """Answer each dialogue's last message."""
        known = self.known_answers(dialogues, mode)
        open_ = [dialogue for dialogue, answer in zip(dialogues, known, strict=True) if answer is None]
        pools = iter(self.candidates(open_, mode, decoding) if open_ else ())
        return [answer or choose(next(pools), self.manifest.policy).text for answer in known]

    def known_answers(self, dialogues: Sequence[Dialogue], mode: str = "auto") -> list[str | None]:
        """The stored answer to each last message that asks a stored question."""
        mode = self._mode(mode)
        if mode == "generate":
            return [None] * len(dialogues)
        policy = self.manifest.policy
        found = look_up([self.restorer.restore(d.turns[-1]) for d in dialogues], self.matcher, self.index)
        # With nothing but questions stored and nothing to be generated, the nearest is the best that there is.
        anyway = policy.questions_only and mode == "retrieve"
        return [
            answer if answer and is_whole(answer) and (anyway or nearness >= policy.known_question) else None
            for answer, nearness in found
        ]

    def candidates(
        self, dialogues: Sequence[Dialogue], mode: str = "auto", decoding: Decoding | None = None
    ) -> list[list[Candidate]]:
        """All the replies that the bot weighs for each dialogue, scored."""
        mode = self._mode(mode)
        if self.manifest.policy.questions_only:
            dialogues = [dialogue.last_turn_alone() for dialogue in dialogues]
        dialogues = self._understood(dialogues)
        pools: list[list[Candidate]] = [[] for _ in dialogues] if mode == "generate" else self._retrieved(dialogues)
        if mode != "retrieve":
            for pool, generated in zip(pools, self._generated(dialogues, decoding), strict=True):
                pool += generated
        if all(len(pool) == 1 for pool in pools):
            return pools
        weights = self.manifest.weights
        asked = [replace(d, candidates=tuple(c.text for c in pool)) for d, pool in zip(dialogues, pools, strict=True)]
        for pool, signals in zip(pools, self.scorer.signals(asked), strict=True):
            # A generator copies words at will, so shared spelling says nothing for its replies.
            scores = {False: signals.scores(weights), True: signals.scores(replace(weights, spelling=0))}
            pool[:] = [
                replace(c, score=float(scores[c.generated][i]), likelihood=float(signals.likelihoods[i]))
                for i, c in enumerate(pool)
            ]
        return pools

    def _mode(self, mode: str) -> str:
        require_choice("mode", mode, MODES)
        policy = self.manifest.policy
        if mode != "auto" or policy.generates == policy.retrieves:
            return mode
        return "generate" if policy.generates else "retrieve"

    def _understood(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        """With what the user typed in the language's own spelling."""
        return [dialogue.with_user_turns(self.restorer.restore) for dialogue in dialogues]

    @torch.no_grad()
    def _retrieved(self, dialogues: Sequence[Dialogue]) -> list[list[Candidate]]:
        histories = [dialogue.turns[-TURNS:] for dialogue in dialogues]
        turns = self.matcher.table(turn for history in histories for turn in history).histories(histories)
        towers, bonus = self.matcher.towers, self.manifest.policy.same_question
        results = self.index.search(towers.histories(turns), towers.meanings(turns[:, 0]), bonus, _SEARCHED)
        pools = []
        for said, found in zip(map(Said, dialogues), results, strict=True):
            pool = [Candidate(text, False, said.allows(text), sameness) for text, sameness in found.items()]
            pools.append(sorted(pool, key=lambda candidate: not candidate.sound)[:RETRIEVED])
        return pools

    def _generated(self, dialogues: Sequence[Dialogue], decoding: Decoding | None) -> list[list[Candidate]]:
        drafts = self.generator.generate(dialogues, decoding or self.manifest.decoding)
        matches = self.manifest.language.matches
        return [
            [
                Candidate(d.text, True, d.whole and bool(words(d.text)) and said.allows(d.text) and matches(d.text))
                for d in dict.fromkeys(own)
            ]
            for said, own in zip(map(Said, dialogues), drafts, strict=True)
        ]

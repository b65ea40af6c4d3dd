"""Dialogues to generated replies, and to the likelihood of given ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from lalia.arrays import Floats
from lalia.batching import by_length
from lalia.bot.counts import Counts
from lalia.bot.decoding import UNGUIDED, Decoded, Decoder, Guide
from lalia.bot.settings import Decoding
from lalia.dialogue import Dialogue
from lalia.models.template import Ids
from lalia.runtime.interface import Runtime
from lalia.runtime.tasks import Task, ask, finish, finish_all, together
from lalia.text.normalise import clean

_CACHED_TOKENS = 8_192
_BROKEN = "\ufffd"

Watch = Callable[[str], bool]
"""Is shown a reply as it grows, of which only the last character may still change. True ends the reply."""


@dataclass(frozen=True)
class Draft:
    text: str
    whole: bool
    """It ended by itself, and had no broken character to remove."""
    decoded: Decoded = field(compare=False)


class Generator:
    """The same dialogue and seed give the same replies."""

    def __init__(self, runtime: Runtime, tokens_a_word: float = 1.0, counts: Counts | None = None) -> None:
        self.runtime, self.model, self._tokens_a_word = runtime, runtime.model, tokens_a_word
        self.counts = counts

    def decoder(self, settings: Decoding) -> Decoder:
        return Decoder(self.runtime, settings, self._tokens_a_word)

    def generate(self, dialogues: Sequence[Dialogue], settings: Decoding) -> list[list[Draft]]:
        decoder, prompts = self.decoder(settings), [self.model.prompt(dialogue) for dialogue in dialogues]
        rows = max(settings.draws, settings.beams)
        waves = by_length([rows * (len(prompt) + 32) for prompt in prompts], _CACHED_TOKENS)
        tasks = [
            self.drafts(prompt, decoder, guide=self.guide(own)) for prompt, own in zip(prompts, dialogues, strict=True)
        ]
        drafts = finish_all(tasks, waves)
        decoder.warn()
        return drafts

    def guide(self, dialogue: Dialogue, leaning: Floats | None = None) -> Guide:
        return Guide(self.counts if is_plain(dialogue) else None, leaning)

    def drafts(
        self,
        prompt: Ids,
        decoder: Decoder,
        watch: Watch | None = None,
        floor: Callable[[Draft], float] | None = None,
        guide: Guide = UNGUIDED,
    ) -> Task[list[Draft]]:
        def enough(ids: Ids) -> bool:
            settled = self.model.tokenizer.is_settled(ids)
            return settled and watch is not None and watch(self._draft(Decoded(ids, False, 0.0)).text)

        replies = yield from decoder.decode(
            prompt, watch and enough, floor and (lambda own: floor(self._draft(own))), guide
        )
        return [self._draft(reply) for reply in replies]

    def losses(self, dialogues: Sequence[Dialogue], indexes: Sequence[Sequence[int]]) -> list[tuple[float, int]]:
        """For each dialogue, the nats and the tokens of the messages at its indexes, end marks included.

        They are by the probabilities that replies are drawn from.
        """
        asked, found = list(zip(dialogues, indexes, strict=True)), dict[int, tuple[float, int]]()
        for i, (dialogue, wanted) in enumerate(asked):
            if counts := self.guide(dialogue).counts:
                tokens, network = self.predicted(dialogue, wanted)
                found[i] = counts.loss(network, tokens), len(tokens)
        windows = {i: self.model.windows(*own) for i, own in enumerate(asked) if i not in found}
        nats = iter(self.runtime.losses([window for own in windows.values() for window in own]))
        for i, own in windows.items():
            found[i] = sum(next(nats) for _ in own), sum(sum(window.labelled) for window in own)
        return [found[i] for i in range(len(asked))]

    def predicted(self, dialogue: Dialogue, indexes: Sequence[int]) -> tuple[Ids, Floats]:
        """The tokens of those messages, and the network's row of log probabilities for each."""
        windows = self.model.windows(dialogue, indexes)
        rows = np.concatenate([*map(self.runtime.predictions, windows)])
        return [token for window in windows for token in window.targets], rows

    def likelihoods(self, dialogues: Sequence[Dialogue]) -> list[dict[str, float]]:
        """The network's log likelihood of each dialogue's candidates."""
        return finish(together(self.weigh(self.model.prompt(own), sorted(set(own.candidates))) for own in dialogues))

    def weigh(self, prompt: Ids, texts: Sequence[str], drafts: Sequence[Draft] = ()) -> Task[dict[str, float]]:
        """Of a text that is longer than the room for a reply, the start is scored. A draft is not read again."""
        template = self.model.template
        known = {(*own.ids, template.end): own.likelihood for own in (d.decoded for d in drafts) if own.ended}
        targets = [(*ids, template.end)[: template.reply_tokens] for ids in self.model.tokenizer.encode(texts)]
        new = [ids for ids in dict.fromkeys(targets) if ids not in known]
        known |= zip(new, (yield from ask(self.runtime.score, [(prompt, list(ids)) for ids in new])), strict=True)
        return {text: known[ids] for text, ids in zip(texts, targets, strict=True)}

    def _draft(self, reply: Decoded) -> Draft:
        text = self.model.tokenizer.decode(reply.ids)
        return Draft(clean(text.replace(_BROKEN, "")), reply.ended and _BROKEN not in text, reply)


def is_plain(dialogue: Dialogue) -> bool:
    """The counts know no style and no documents, and would draw a reply away from them."""
    return not (dialogue.style or dialogue.documents)

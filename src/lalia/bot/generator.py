"""Dialogues to generated replies, and to the likelihood of given ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from lalia.batching import by_length
from lalia.bot.decoding import Decoder
from lalia.bot.settings import Decoding
from lalia.console import note
from lalia.dialogue import Dialogue
from lalia.models.replying import ReplyModel
from lalia.text.normalise import clean

# Tokens in one forward pass, and in the key-value cache at once.
_PASS_TOKENS = 1_024
_CACHED_TOKENS = 8_192
# Fewer for candidates, whose lengths differ so much that a larger batch is mostly padding.
_CANDIDATE_TOKENS = 384
_BROKEN = "\ufffd"


@dataclass(frozen=True)
class Draft:
    text: str
    whole: bool
    """It ended by itself, and had no broken character to remove."""


class Generator:
    """Stateless: the same dialogue and seed give the same replies."""

    def __init__(self, model: ReplyModel, tokens_a_word: float = 1.0) -> None:
        self.model, self._tokens_a_word = model, tokens_a_word

    def generate(self, dialogues: Sequence[Dialogue], settings: Decoding) -> list[list[Draft]]:
        decoder = Decoder(self.model, settings, self._tokens_a_word)
        prompts = [self.model.prompt(dialogue) for dialogue in dialogues]
        rows = max(settings.draws, settings.beams)
        drafts: list[list[Draft]] = [[] for _ in prompts]
        for batch in by_length([rows * (len(prompt) + 32) for prompt in prompts], _CACHED_TOKENS):
            for i, replies in zip(batch, decoder.decode([prompts[i] for i in batch]), strict=True):
                for reply in replies:
                    text = self.model.tokenizer.decode(reply.ids)
                    drafts[i].append(Draft(clean(text.replace(_BROKEN, "")), reply.ended and _BROKEN not in text))
        if decoder.sentinels_first:
            note(
                f"At {decoder.sentinels_first:,} of {decoder.choices:,} tokens the model would have written a "
                "gap-filling mark such as <extra_id_0>, which is ruled out. It needs more training."
            )
        return drafts

    @torch.no_grad()
    def losses(self, dialogues: Sequence[Dialogue], indexes: Sequence[Sequence[int]]) -> list[tuple[float, int]]:
        """For each dialogue, the nats and the tokens of the messages at its indexes, end marks included."""
        windows = [
            (owner, window)
            for owner, (dialogue, wanted) in enumerate(zip(dialogues, indexes, strict=True))
            for window in self.model.windows(dialogue, wanted)
        ]
        totals = [(0.0, 0)] * len(dialogues)
        for batch in by_length([len(window) for _, window in windows], _PASS_TOKENS):
            for i, nats in zip(batch, self.model.forward([windows[i][1] for i in batch]).tolist(), strict=True):
                owner, window = windows[i]
                totals[owner] = (totals[owner][0] + nats, totals[owner][1] + sum(window.labelled))
        return totals

    @torch.no_grad()
    def likelihoods(self, dialogues: Sequence[Dialogue]) -> list[dict[str, float]]:
        """The log likelihood of each dialogue's candidates. A history is read once for all of them.

        Of a candidate that is longer than the room for a reply, the start is scored.
        """
        model, template = self.model, self.model.template
        prompts = [model.prompt(dialogue) for dialogue in dialogues]
        texts = sorted({text for dialogue in dialogues for text in dialogue.candidates})
        targets = {
            text: [*ids, template.end][: template.reply_tokens]
            for text, ids in zip(texts, model.tokenizer.encode(texts), strict=True)
        }
        found: list[dict[str, float]] = [{} for _ in dialogues]
        for group in by_length([len(prompt) for prompt in prompts], _PASS_TOKENS):
            first, prefix = model.read([prompts[i] for i in group])
            first = first.log_softmax(-1).cpu()
            pairs = [(row, text) for row, i in enumerate(group) for text in sorted(set(dialogues[i].candidates))]
            cached = prefix.mask.shape[1] * _CANDIDATE_TOKENS // _CACHED_TOKENS
            for batch in by_length([len(targets[text]) + cached for _, text in pairs], _CANDIDATE_TOKENS):
                rows = [pairs[i][0] for i in batch]
                ids = [targets[pairs[i][1]] for i in batch]
                totals = first[rows, [row[0] for row in ids]]
                if max(map(len, ids)) > 1:
                    totals -= model.losses_after(prefix.copy().take(torch.tensor(rows, device=model.device)), ids).cpu()
                for i, total in zip(batch, totals.tolist(), strict=True):
                    found[group[pairs[i][0]]][pairs[i][1]] = total
        return found

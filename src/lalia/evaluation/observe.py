"""Running a bot, or a generator alone, on test cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Self

from lalia.bot.bot import Bot
from lalia.bot.generator import Generator
from lalia.bot.settings import Decoding
from lalia.console import in_batches
from lalia.data.cases import true_candidates
from lalia.dialogue import Dialogue, Exchange
from lalia.evaluation import observations
from lalia.evaluation.observations import Answer, Likelihood, Place
from lalia.evaluation.style import classified
from lalia.models.tokenizer import TextTokenizer
from lalia.text.language import Language
from lalia.text.normalise import clean

if TYPE_CHECKING:
    from lalia.models.writer import Writer


@dataclass(frozen=True)
class Subject:
    """What is tested."""

    generator: Generator | None
    language: Language
    reply: Callable[[Sequence[Dialogue]], list[str]]
    rank: Callable[[Sequence[Dialogue]], list[list[float]]] | None
    restore: Callable[[str], str] = str
    """What it makes of a carelessly typed turn."""
    unsaid: Callable[[Sequence[Dialogue]], Sequence[str | None]] | None = None
    in_style: Callable[[Sequence[str]], list[tuple[float, ...]]] | None = None

    @classmethod
    def of_bot(cls, bot: Bot, mode: str, style: str | None = None) -> Self:
        parts, held = bot.manifest.parts, bot.styles[style].held if style else None
        return cls(
            bot.generator if "generator" in parts else None,
            bot.manifest.language,
            lambda dialogues: bot.reply(dialogues, mode),
            bot.rank if "replies" in parts else None,
            bot.restorer.restore,
            bot.unsaid if bot.manifest.selects else None,
            held and partial(classified, *held, bot.encoder.encode),
        )

    @classmethod
    def of_generator(cls, generator: Generator, language: Language, decoding: Decoding) -> Self:
        """It gives its first reply, and ranks by the mean log likelihood of a candidate's tokens."""

        def reply(dialogues: Sequence[Dialogue]) -> list[str]:
            return [drafts[0].text for drafts in generator.generate(dialogues, replace(decoding, samples=1))]

        def rank(dialogues: Sequence[Dialogue]) -> list[list[float]]:
            model = generator.model
            return [
                [
                    found[text] / min(len(ids) + 1, model.template.reply_tokens)
                    for text, ids in zip(dialogue.candidates, model.tokenizer.encode(dialogue.candidates), strict=True)
                ]
                for dialogue, found in zip(dialogues, generator.likelihoods(dialogues), strict=True)
            ]

        return cls(generator, language, reply, rank)


def by_dialogue(cases: Sequence[Exchange]) -> list[list[Exchange]]:
    return [list(own) for _, own in groupby(cases, lambda case: (case.group, id(case.dialogue)))]


def likelihoods(generator: Generator, dialogues: Sequence[Sequence[Exchange]]) -> list[Likelihood]:
    losses = generator.losses([own[0].dialogue for own in dialogues], [[c.index for c in own] for own in dialogues])
    found = []
    for own, (nats, tokens) in zip(dialogues, losses, strict=True):
        replies = [case.reply for case in own]
        lost = lost_characters(generator.model.tokenizer, replies)
        found.append(Likelihood(own[0].group, nats, tokens, sum(map(len, replies)), lost, len(replies)))
    return found


def all_likelihoods(generator: Generator, cases: Sequence[Exchange]) -> list[Likelihood]:
    return in_batches("Scoring", by_dialogue(cases), lambda part: likelihoods(generator, part))


def in_training(model: Writer, cases: Sequence[Exchange]) -> list[Likelihood]:
    """The same for a model whose weights are still in fp32."""
    from lalia import hardware
    from lalia.runtime.eager import Eager

    with hardware.autocast():
        return all_likelihoods(Generator(Eager(model)), cases)


def lost_characters(tokenizer: TextTokenizer, texts: Sequence[str]) -> int:
    """How many characters do not come back from encoding and decoding."""
    lost = 0
    for text, ids in zip(texts, tokenizer.encode(texts), strict=True):
        if (again := clean(tokenizer.decode(ids))) != text:
            lost += len(text) - sum(block.size for block in SequenceMatcher(None, text, again).get_matching_blocks())
    return lost


def answers(language: Language, cases: Sequence[Exchange], texts: Sequence[str]) -> list[Answer]:
    return observations.answers(language, [case.group for case in cases], texts, [(case.reply,) for case in cases])


def places(cases: Sequence[Exchange], questions: Sequence[Dialogue], scores: Sequence[Sequence[float]]) -> list[Place]:
    """A case with nothing to choose between is no test, and is left out."""
    return [
        Place.of(case.group, own, true)
        for case, question, own in zip(cases, questions, scores, strict=False)
        if 0 < len(true := true_candidates(question)) < len(own)
    ]

"""The dialogues that a build makes for its generator, of which only the last message is learned."""

import random
from collections.abc import Sequence
from pathlib import Path

from lalia.bot.matcher import Matcher
from lalia.bot.style import instruction
from lalia.building.borrowed import first_characters, size_of
from lalia.building.grounded import pseudo_grounded, with_knowledge
from lalia.building.job import Job
from lalia.building.styles import styled_dialogues
from lalia.dialogue import Dialogue
from lalia.documents.passages import passages_of
from lalia.runtime.opening import Opener
from lalia.vocabulary.fit import MIN_BORROWED_COUNT

_STYLE_SHARE, _GROUNDED_SHARE, _PSEUDO_SHARE, _PLAIN_SHARE = 0.3, 1.0, 0.08, 0.3
"""Of the characters that there is time for, or that the dialogues have if those are fewer."""
_LEAST_CHARACTERS, _MOST_TEXTS, _MOST_DOCUMENTS = 20_000, 10_000, 1_000


def is_grounded(job: Job) -> bool:
    """A list of questions and answers is only ever quoted."""
    return not job.questions_only and (bool(job.library) or any(dialogue.documents for dialogue in job.train))


def made_texts(job: Job) -> list[str]:
    """What the vocabulary must be able to spell well."""
    texts = [
        own
        for text in job.styles
        for own in (*text.styled[:_MOST_TEXTS], *[instruction(text.name)] * MIN_BORROWED_COUNT)
    ]
    if is_grounded(job):
        texts += (
            list({text: None for dialogue in job.train for text in dialogue.documents})[:_MOST_TEXTS]
            * MIN_BORROWED_COUNT
        )
    if is_grounded(job) and job.library:
        texts += [block.text for own in job.library.shelf.documents for block in own.blocks][:_MOST_TEXTS]
    return texts


def made_dialogues(job: Job, bot: Path, characters: float) -> list[Dialogue]:
    made, rng = list[Dialogue](), random.Random(job.settings.seed)
    own = sum(len(turn) for dialogue in job.train for turn in dialogue.turns)
    room = max(min(characters, own), _LEAST_CHARACTERS)
    if job.styles:
        matcher = Matcher.load(bot / "scorer", Opener(bot, (), building=True).encoder())
        made += styled_dialogues(job, bot, matcher, 2 * _STYLE_SHARE * room / len(job.styles))
    if is_grounded(job):
        made += first_characters(
            with_knowledge(rng.sample(job.train, len(job.train)), rng), _GROUNDED_SHARE * min(characters, 5 * own)
        )
    if is_grounded(job) and job.library:
        passages = passages_of(job.library.shelf.documents[:_MOST_DOCUMENTS], job.language.code)
        made += first_characters(
            pseudo_grounded([one for one in passages if one.lang == job.language.code], rng), _PSEUDO_SHARE * room
        )
    return made


def plain_beside(job: Job, made: Sequence[Dialogue], characters: float) -> list[Dialogue]:
    """The bot's own dialogues. Any more than there is time for would crowd out those that were made."""
    if not made:
        return job.train
    room = characters - sum(map(size_of, made))
    shuffled = random.Random(job.settings.seed).sample(job.train, len(job.train))
    return first_characters(shuffled, max(room, _PLAIN_SHARE * characters))

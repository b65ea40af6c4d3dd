"""Training the towers, and indexing the replies."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lalia import hardware
from lalia.arrays import Floats
from lalia.augmenting.derived import is_noisy
from lalia.bot.index import ReplyIndex
from lalia.bot.matcher import Matcher
from lalia.building.budget import EXIT_SECONDS, Budget
from lalia.building.job import Job
from lalia.console import in_batches, note
from lalia.dialogue import Dialogue, exchanges
from lalia.files import write_json, writing
from lalia.models.sentences import SentenceReader
from lalia.models.towers import TURNS, Towers, TurnTable, centred
from lalia.models.trainable_towers import TrainableTowers
from lalia.objectives.reply_matching import ReplyMatching, Turns
from lalia.text.lexicon import Lexicon
from lalia.text.restoring import Spelling
from lalia.training import History, Stage, Task, train

_EPOCHS, _RATE = 5, 2e-3
_ENCODING_SHARE = 0.8
_SOURCE_EPOCHS, _EPOCHS_BESIDE_SOURCE, _MOST_SOURCE_REPLIES = 3, 7, 100_000


def build_retrieval(job: Job, encoder: SentenceReader, folder: Path, seconds: float | None) -> tuple[History, int]:
    """Write the scorer, the replies and the spelling. Also return how many of the first replies are from training."""
    rng, reading = random.Random(job.settings.seed), Budget(seconds and _ENCODING_SHARE * seconds + EXIT_SECONDS)
    own = _examples(rng.sample(job.train, len(job.train)))
    valid = _examples(job.valid)
    # The validation turns come early.
    order = [*own[:100], *valid[:100], *own[100:2_000], *valid[100:], *own[2_000:]]
    texts, encoded = _encode("Reading the turns", encoder, order, reading.share())
    known = set(texts)
    examples, valid = ([turns for turns in part if known.issuperset(turns)] for part in (own, valid))
    if len(examples) < len(own):
        note(f"There is time to index {len(examples):,} of the {len(own):,} replies. More --minutes take in the rest.")
    towers = Towers.fitted_to(texts, encoded)
    with hardware.seeded(rng.getrandbits(63)):
        trainable = TrainableTowers(towers)
    table = TurnTable(texts, towers.features(texts, encoded))
    task = Task(ReplyMatching(table), examples, rng.sample(valid, len(valid)), batch_size=_batch_size(len(examples)))
    allowed = None if seconds is None else max((1 - _ENCODING_SHARE) * seconds, 2.0)
    stage = Stage("Training the scorer", [task], epochs=_EPOCHS, seconds=allowed, rate=_RATE, warmup=0, validations=5)
    if job.borrowed.source and not job.recipe and reading.share() != 0 and len(examples) == len(own):
        stage = _beside_source(stage, encoder, job.borrowed.source, table, reading.share())
    (history,) = train(trainable, [replace(stage, divisible=False)], job.settings.seed)
    towers.weights |= trainable.arrays()
    with writing(folder):
        Matcher(encoder, towers, Lexicon.fit(texts)).save(folder / "scorer")
        write_json(folder / "spelling.json", vars(_spelling(job, encoder)))
        ReplyIndex.of(examples + valid if job.held_out else examples, job.faq, towers, table).save(folder / "replies")
    return history, len(examples)


def _beside_source(
    stage: Stage, encoder: SentenceReader, source: Sequence[Dialogue], like: TurnTable, seconds: float | None
) -> Stage:
    """The encoder puts translations close together, so replies follow histories in much the same way in any language.

    Each language is centred on its own mean. Word endings say nothing across languages, and are left at zero.
    """
    examples = _examples(source)[:_MOST_SOURCE_REPLIES]
    texts, encoded = _encode("Reading the source", encoder, examples, seconds)
    known, (own,) = set(texts), stage.tasks
    if not (examples := [turns for turns in examples if known.issuperset(turns)]):
        return stage
    meanings = centred(encoded, encoded.mean(0))
    table = TurnTable(texts, np.pad(meanings, ((0, 0), (0, like.width - meanings.shape[1]))))
    size = _batch_size(len(examples))
    steps = math.ceil(max(_SOURCE_EPOCHS * len(examples) / size, _EPOCHS * len(own.train) / own.batch_size))
    own = replace(own, batch_size=min(max(_EPOCHS_BESIDE_SOURCE * len(own.train) // steps, 16), own.batch_size))
    weight = min(size / own.batch_size, len(examples) / len(own.train))
    return replace(
        stage,
        tasks=[own, Task(ReplyMatching(table), examples, weight=weight, batch_size=size)],
        steps=steps,
        epochs=None,
    )


def _spelling(job: Job, encoder: SentenceReader) -> Spelling:
    clean = [dialogue for dialogue in job.train if not is_noisy(dialogue)] or job.train
    return Spelling.fit([turn for dialogue in clean for turn in dialogue.turns], encoder.whole_words())


def _batch_size(examples: int) -> int:
    return min(max(examples // 16, 32), 512)


def _examples(dialogues: Iterable[Dialogue]) -> list[Turns]:
    found: list[Turns] = []
    for exchange in exchanges(dialogues):
        recent = exchange.dialogue.messages[max(exchange.index - TURNS, 0) : exchange.index + 1]
        if len(turns := [message.content for message in recent if message.role != "system"]) > 1:
            found.append(turns)
    return found


def _encode(
    title: str, encoder: SentenceReader, examples: Sequence[Turns], seconds: float | None
) -> tuple[list[str], Floats]:
    """As many distinct turns as there is time for, dialogue by dialogue."""
    texts = list(dict.fromkeys(turn for turns in examples for turn in turns))
    parts = in_batches(title, texts, lambda part: [encoder.encode(part)], size=1024, seconds=seconds)
    encoded = np.concatenate(parts)
    return texts[: len(encoded)], encoded

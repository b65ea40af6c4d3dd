"""Training the towers, and indexing the replies."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from lalia.arrays import Floats
from lalia.augmenting.derived import is_noisy
from lalia.bot.index import ReplyIndex
from lalia.bot.matcher import Matcher
from lalia.building.job import Job
from lalia.console import in_batches, note
from lalia.dialogue import Dialogue, exchanges
from lalia.files import write_json, writing
from lalia.models.sentences import SentenceReader
from lalia.models.towers import TURNS, Towers, TurnTable
from lalia.models.trainable_towers import TrainableTowers
from lalia.objectives.reply_matching import ReplyMatching, Turns
from lalia.text.lexicon import Lexicon
from lalia.text.restoring import Spelling
from lalia.training import History, Stage, Task, train

_EPOCHS, _RATE = 5, 2e-3
_ENCODING_SHARE = 0.8


def build_retrieval(job: Job, encoder: SentenceReader, folder: Path, seconds: float | None) -> tuple[History, int]:
    """Write the scorer, the replies and the spelling. Also return how many of the first replies are from training."""
    rng = random.Random(job.settings.seed)
    own = _examples(rng.sample(job.train, len(job.train)))
    valid = _examples(job.valid)
    texts, encoded = _encode(encoder, own, valid, None if seconds is None else _ENCODING_SHARE * seconds)
    known = set(texts)
    examples, valid = ([turns for turns in part if known.issuperset(turns)] for part in (own, valid))
    if len(examples) < len(own):
        note(f"There is time to index {len(examples):,} of the {len(own):,} replies. More --minutes take in the rest.")
    towers = Towers.fitted_to(texts, encoded)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(rng.getrandbits(63))
        trainable = TrainableTowers(towers)
    table = TurnTable(texts, towers.features(texts, encoded))
    task = Task(ReplyMatching(table), examples, rng.sample(valid, len(valid)), batch_size=_batch_size(len(examples)))
    allowed = None if seconds is None else max((1 - _ENCODING_SHARE) * seconds, 2.0)
    stage = Stage("Training the scorer", [task], epochs=_EPOCHS, seconds=allowed, rate=_RATE, warmup=0, validations=5)
    (history,) = train(trainable, [replace(stage, divisible=False)], job.settings.seed)
    towers.weights |= trainable.arrays()
    with writing(folder):
        Matcher(encoder, towers, Lexicon.fit(texts)).save(folder / "scorer")
        write_json(folder / "spelling.json", vars(_spelling(job, encoder)))
        ReplyIndex.of(examples + valid if job.held_out else examples, job.faq, towers, table).save(folder / "replies")
    return history, len(examples)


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
    encoder: SentenceReader, own: Sequence[Turns], valid: Sequence[Turns], seconds: float | None
) -> tuple[list[str], Floats]:
    """As many distinct turns as there is time for, dialogue by dialogue. The validation turns come early."""
    order = [*own[:100], *valid[:100], *own[100:2_000], *valid[100:], *own[2_000:]]
    texts = list(dict.fromkeys(turn for turns in order for turn in turns))
    parts = in_batches("Reading the turns", texts, lambda part: [encoder.encode(part)], size=1024, seconds=seconds)
    encoded = np.concatenate(parts)
    return texts[: len(encoded)], encoded

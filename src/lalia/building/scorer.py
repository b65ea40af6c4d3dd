"""Training the scorer's encoder too, on the source language and then on the bot's own, where there is time."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from lalia import hardware
from lalia.batching import by_length
from lalia.building.budget import Budget
from lalia.building.job import Job
from lalia.building.workspace import Workspace
from lalia.console import note
from lalia.files import writing
from lalia.models.encoder import SentenceEncoder
from lalia.models.template import Marks
from lalia.models.tokenizer import TextTokenizer
from lalia.models.towers import Towers
from lalia.networks.matching import lowest
from lalia.networks.tuned import FAMILIES, TunedTowers
from lalia.objectives.turn_matching import Part, TurnMatching
from lalia.runtime.opening import Opener
from lalia.training import History, Stage, Task, train
from lalia.vocabulary.fit import fit
from lalia.vocabulary.rows import move_rows

FOLDER = "tuned"
SHARE, LEAST_REPLIES = 0.4, 1_000
"""At most this much of the whole build; and with fewer replies, it would only memorise."""
_LONG_SECONDS = 1_800
"""Only in a build this long do the source's replies count. In a shorter one the generator needs the time more."""
_SOURCE_SECONDS = 180
"""Any more time for borrowing goes to the generator."""
_EPOCHS, _RATE, _BATCH_TOKENS, _VOCABULARY = 2, 1e-4, 1_200, 20_000
_CHARACTERS_A_TOKEN, _PEAK_SHARE, _GPU_TOKENS_A_SECOND = 3.0, 0.35, 25_000


def tune_scorer(job: Job, workspace: Workspace, budget: Budget) -> list[History]:
    """It writes nothing, and gives no history, unless that beats the frozen encoder on the validation data."""
    if job.questions_only or (allowed := job.settings.seconds) is None or job.recipe:
        return []
    encoder = SentenceEncoder.load(workspace.bot / "scorer" / "encoder")
    speed = _speed(encoder, float(workspace.get("flops")))
    own = sum(len(turn) for dialogue in job.train for turn in dialogue.turns) / _CHARACTERS_A_TOKEN
    spare = SHARE * allowed * speed - _EPOCHS * own
    if spare <= own / 2 or encoder.network.config.model_type not in FAMILIES:
        return []
    source = job.borrowed.first_dialogues(min(spare, _SOURCE_SECONDS * speed) * _CHARACTERS_A_TOKEN)
    counted = (*job.train, *source) if allowed >= _LONG_SECONDS else job.train
    if sum(len(dialogue.reply_indexes) for dialogue in counted) < LEAST_REPLIES:
        return []
    model = TunedTowers(
        _trimmed(encoder, job, [t for d in source for t in d.turns]), Towers.load(workspace.bot / "scorer")
    )
    examples, borrowed, valid = (TurnMatching.examples(model, part) for part in (job.train, source, job.valid))
    before, seconds = _loss(model, valid), budget.share(SHARE) or 0
    task = Task(TurnMatching(), examples, valid, batch_size=_BATCH_TOKENS)
    last = Stage(
        "Tuning the scorer's encoder",
        [task],
        epochs=_EPOCHS,
        rate=_RATE,
        whiten=True,
        divisible=False,
        frozen=lowest(model.network, model.network.config.num_hidden_layers // 3 or 1),
    )
    share, stages = _EPOCHS * _size(examples) / (_EPOCHS * _size(examples) + _size(borrowed)), []
    if borrowed:
        first = replace(last, name="The scorer in the source language", tasks=[replace(task, train=borrowed, valid=())])
        stages.append(replace(first, epochs=1, seconds=(1 - share) * seconds, floor=0.6))
    stages.append(replace(last, seconds=share * seconds))
    histories = train(model, stages, job.settings.seed, workspace.checkpoint_of("scorer"))
    if (after := _loss(model, valid)) >= before:
        note(
            f"The frozen encoder scores better on the validation data ({before:.2f} against {after:.2f}), so it stays."
        )
        return []
    with writing(workspace.bot):
        model.save(workspace.bot / FOLDER)
    Opener(workspace.bot, [turn for part in valid for turn in part.turns], building=True).encoder(FOLDER)
    return histories


def _speed(encoder: SentenceEncoder, flops: float) -> float:
    """A rough forecast of tokens a second. A GPU is bound by its launches."""
    cost = 6 * encoder.network.num_parameters(exclude_embeddings=True)
    return min(_PEAK_SHARE * flops / cost, _GPU_TOKENS_A_SECOND)


def _trimmed(encoder: SentenceEncoder, job: Job, borrowed: Sequence[str]) -> SentenceEncoder:
    texts, marks = [turn for dialogue in job.train for turn in dialogue.turns], encoder.marks
    backend = encoder.tokenizer.backend
    fitted = fit(
        backend, texts, size=_VOCABULARY, training_tokens=0, keep=marks.around([]), borrowed=borrowed, mode="trim"
    )
    move_rows(encoder.network, fitted.rows)
    marks = Marks(*([fitted.new_ids[i] for i in ids] for ids in (marks.open, marks.close)))
    return SentenceEncoder(encoder.network, TextTokenizer(fitted.tokenizer), marks)


def _size(parts: Sequence[Part]) -> int:
    return sum(part.tokens for part in parts)


@torch.no_grad()
def _loss(model: TunedTowers, valid: Sequence[Part]) -> float:
    batches = ([valid[i] for i in batch] for batch in by_length([part.tokens for part in valid], _BATCH_TOKENS))
    with hardware.autocast():
        total = sum(float(TurnMatching().loss(model.to(hardware.device()).eval(), batch)) for batch in batches)
    return total / sum(len(part.replies) for part in valid)

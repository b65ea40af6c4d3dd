"""A chat model on this computer as the teacher."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from lalia import hardware
from lalia.augmenting.teacher import TEMPERATURE
from lalia.batching import chunks
from lalia.bot.generator import Generator
from lalia.bot.settings import Decoding
from lalia.dialogue import Dialogue, Message, Role
from lalia.endpoint import Output, Prompt
from lalia.models.base import prepare
from lalia.models.hub import Checkpoint
from lalia.runtime.eager import Eager

_REPLY_TOKENS = 320
_BATCH = 8


def teach(checkpoint: Checkpoint, seed: int, prompts: Sequence[Prompt]) -> Iterator[tuple[int, Output]]:
    dialogues = [Dialogue(tuple(Message(m["content"], cast(Role, m["role"])) for m in prompt)) for prompt in prompts]
    model, _ = prepare(checkpoint, [dialogues[0].then(Message("A: ...", "assistant"))], vocabulary="keep")
    model.template = replace(model.template, reply_tokens=min(_REPLY_TOKENS, model.template.max_tokens // 2))
    generator = Generator(Eager(model.to(hardware.device(), hardware.compute_dtype()).eval()))
    for span in chunks(len(dialogues), _BATCH):
        # Every line starts alike, so the usual guards against repeating would break the layout.
        settings = Decoding(TEMPERATURE, samples=1, repetition_penalty=1, no_repeat_words=0, seed=seed + span.start)
        for i, (draft,) in enumerate(generator.generate(dialogues[span], settings), span.start):
            yield i, Output(draft.text, None if draft.whole else "cut off")

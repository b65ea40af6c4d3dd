"""A bot whose generator says what it is told to, one byte a token."""

import copy
import threading
import time
from dataclasses import replace

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from lalia.bot.generator import Generator
from lalia.models.prompting import Prompter
from lalia.models.template import Marks, Template
from lalia.models.tokenizer import TextTokenizer
from lalia.runtime.interface import Next, Runtime

END, USER, SYSTEM = 256, 257, 258


class Parrot(Runtime):
    """It repeats the last message. While `open` is cleared, it stops before its next step."""

    name = "parrot"
    dialogues_at_once = 4

    def __init__(self):
        backend = Tokenizer(models.BPE({c: i for i, c in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, []))
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        backend.add_special_tokens(["<end>", "<user>", "<system>"])
        marks = {"system": Marks([SYSTEM], [END]), "user": Marks([USER], [END]), "assistant": Marks([], [END])}
        self.model = Prompter(TextTokenizer(backend), Template(start=[], max_tokens=600, reply_tokens=300, **marks))
        self.prompts, self.batches, self.pause, self.open = [], [], 0, threading.Event()
        self.open.set()

    def read(self, prompts):
        self.prompts += prompts
        return [self._next(prompt[len(prompt) - prompt[::-1].index(USER) :], 1) for prompt in prompts]

    def step(self, moves):
        assert self.open.wait(20)
        time.sleep(self.pause)
        self.batches.append(len(moves))
        return [self._next(move.state, len(move.tokens)) for move in moves]

    def score(self, pairs):
        return [-float(len(reply)) for _, reply in pairs]

    def losses(self, windows):
        raise NotImplementedError

    predictions = losses

    def _next(self, left, rows):
        chances = np.full((rows, SYSTEM + 1), -1e4, np.float32)
        chances[:, left[0]] = 0
        return Next(chances, left[1:])


def parroting(bot):
    parrot = copy.copy(bot)
    parrot._generator = Generator(Parrot(), tokens_a_word=1_000)
    parrot._chatter = replace(bot.chatter, generator=parrot.generator)
    parrot.understood = lambda dialogue: dialogue
    return parrot


def eventually(condition, seconds=20):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)

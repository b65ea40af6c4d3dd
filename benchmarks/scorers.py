"""Three ways to score a reply with one sentence encoder, each trained for the same time, in R10@1 on the Greek test.

python benchmarks/scorers.py DATA/dailydialog-el --seconds 180 --sample 200

The peer is sentence-transformers' CrossEncoder, from the `peers` extra. `one-pass` reads a history and all its
candidates in one row, in which each candidate sees the history and itself. Both train the upper half of the layers.
`towers` is what a build trains, on the frozen encoder.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cosine_similarity, cross_entropy

import lalia
from lalia import hardware
from lalia.bot.matcher import Matcher
from lalia.building.job import Job, Settings
from lalia.building.retrieval import build_retrieval
from lalia.data.cases import cases, with_candidates
from lalia.evaluation.intervals import estimates
from lalia.evaluation.observations import Observations, Place
from lalia.evaluation.tables import shown
from lalia.models.encoder import SentenceEncoder
from lalia.models.hub import fetch
from lalia.models.padding import attention_bias
from lalia.models.presets import SENTENCE_ENCODER
from lalia.networks.matching import lowest
from lalia.runtime.opening import Opener
from lalia.runtime.tasks import finish
from lalia.training import Stage, Task, train

TURNS = 3


class Crossed(torch.nn.Module):
    wrong = 1

    def __init__(self):
        from sentence_transformers import CrossEncoder

        super().__init__()
        peer = CrossEncoder(SENTENCE_ENCODER, num_labels=1)
        self.network, self.head, self.tokenizer = peer.model.base_model, peer.model.classifier, peer.tokenizer

    def forward(self, dialogues):
        pairs = [(" ".join(own.turns[-TURNS:]), text) for own in dialogues for text in own.candidates]
        inputs = self.tokenizer(pairs, padding=True, truncation=True, max_length=96, return_tensors="pt")
        return self.head(self.network(**inputs.to(self.network.device)).pooler_output).view(len(dialogues), -1)

    def loss(self, scores):
        return binary_cross_entropy_with_logits(scores, scores.new_tensor([1, 0]).expand_as(scores), reduction="sum")


class OnePass(torch.nn.Module):
    wrong = 4

    def __init__(self):
        super().__init__()
        self.encoder = SentenceEncoder.from_base(fetch(SENTENCE_ENCODER))
        self.network = self.encoder.network

    def forward(self, dialogues):
        return torch.stack([*map(self.scores, dialogues)])

    def scores(self, dialogue):
        rows = self.encoder.rows([" ".join(dialogue.turns[-TURNS:]), *dialogue.candidates])
        tokens = [(token, place, i) for i, row in enumerate(rows) for place, token in enumerate(row)]
        ids, places, owners = torch.tensor(tokens, device=self.network.device).T[:, None]
        sees = (owners[..., None] == owners[:, None]) | (owners[:, None] == 0)
        inputs = {"position_ids": places, "token_type_ids": (owners > 0).long()}
        states = self.network(ids, attention_bias(sees, torch.float32), **inputs).last_hidden_state[0]
        means = torch.stack([own.mean(0) for own in states.split([*map(len, rows)])])
        return 20 * cosine_similarity(means[:1], means[1:])

    def loss(self, scores):
        return cross_entropy(scores, scores.new_zeros(len(scores), dtype=torch.long), reduction="sum")


class Picking:
    def length(self, example):
        return len(" ".join(example.history.turns[-TURNS:]))

    def batch(self, model, examples, rng):
        return with_candidates(examples, pool, rng.getrandbits(32), 1 + model.wrong), len(examples)

    def loss(self, model, batch):
        return model.loss(model(batch).float())


def trained(kind):
    torch.manual_seed(0)
    model = kind()
    frozen = lowest(model.network, model.network.config.num_hidden_layers // 2)
    task = Task(Picking(), pool, batch_size=10**6, batch_examples=8)
    (history,) = train(
        model, [Stage(kind.__name__, [task], seconds=options.seconds, rate=1e-4, whiten=True, frozen=frozen)]
    )
    print(f"  {history.examples:,} replies")
    with torch.no_grad(), hardware.autocast():
        return [model([own])[0].tolist() for own in tests]


def towers():
    with tempfile.TemporaryDirectory() as scratch:
        SentenceEncoder.from_base(fetch(SENTENCE_ENCODER)).save((bot := Path(scratch)) / "scorer/encoder")
        encoder, start = Opener(bot, [own.reply for own in pool], building=True).encoder(), time.monotonic()
        _, count = build_retrieval(job, encoder, bot, options.seconds)
        print(f"  {count:,} replies, in {time.monotonic() - start:.0f} s")
        matcher = Matcher.load(bot / "scorer", encoder)
        table, own = finish(matcher.table(t for d in tests for t in (*d.turns, *d.candidates))), matcher.towers
        return [(own.replies(table.turns(d.candidates)) @ own.histories(table.histories([d.turns]))[0]) for d in tests]


SCORERS = {"cross-encoder": lambda: trained(Crossed), "one-pass": lambda: trained(OnePass), "towers": towers}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("--seconds", type=float, default=300)
parser.add_argument("--sample", type=int, default=1_000, help="how many test cases")
parser.add_argument("--only", nargs="+", default=list(SCORERS), choices=list(SCORERS))
options = parser.parse_args()
job = Job.prepare(options.data / "train.el.jsonl.xz", options.data / "valid.el.jsonl.xz", Settings("el"))
pool, tests = (
    cases(job.train),
    random.Random(0).sample(lalia.read(options.data / "test.el.rank.jsonl.xz"), options.sample),
)
for name in options.only:
    places = [Place.of(i, list(own), {tests[i].answer}) for i, own in enumerate(SCORERS[name]())]
    print(f"{name}: {shown(estimates(Observations(places=places), ['r@1'])['r@1'])}", flush=True)

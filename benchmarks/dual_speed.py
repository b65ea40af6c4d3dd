"""A dual step of multi-pass dual learning, beside the same step with its decoding on transformers' `generate`.

python benchmarks/dual_speed.py DATA

Both have distilgpt2's layers, with cross attention, and decode 20 tokens in one cached batch. The peer is a BART of
that shape with the checkpoint's whole vocabulary, or with as many rows as Lalia's fitted one.
"""

import argparse
import statistics
import time
from functools import partial
from pathlib import Path

import torch
import transformers as hf

from lalia import hardware
from lalia.models.padding import padded
from lalia.objectives import dual_style
from lalia.systems.catalogue import open_system

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("--batch", type=int, default=16)
options = parser.parse_args()
files = {"train": "dailydialog/dialogues_validation.txt.xz", "style": "lalia:address", "lang": "en"}
system = open_system(
    {"system": "dual-style", "data": files, "model": {"base": "distilbert/distilgpt2", "tokens": 20}}, "", options.data
)
taken = []
system.run = lambda model, stages: taken.extend([model, stages[-1].tasks[-1].train[: options.batch]])
system.train()
model, texts = taken
trips = [dual_style.RoundTrip(from_styled, True, True, 20) for from_styled in (True, False)]


def bart(rows):
    sizes = {"layers": 6, "attention_heads": 12, "ffn_dim": 3072}
    shape = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in sizes.items()}
    return hf.BartForConditionalGeneration(hf.BartConfig(vocab_size=rows, d_model=768, dropout=0, **shape)).eval()


def peer_step(network):
    for _ in trips:
        true, real = ids, mask = padded(texts, network.device)
        for _ in range(2):
            ids = network.generate(ids, attention_mask=mask, min_new_tokens=20, max_new_tokens=20)[:, 1:]
            mask = torch.ones_like(ids)
        with torch.no_grad():
            network.get_encoder()(ids)
        network(ids, labels=true.masked_fill(~real, -100)).loss.backward()


def own_step():
    for trip in trips:
        trip.loss(model, trip.batch(model, texts, None)[0]).backward()


def timed(step):
    start = time.perf_counter()
    with hardware.autocast():
        step()
    return time.perf_counter() - start


# No text may end early, on either side.
model.onward.network.get_output_embeddings().register_forward_hook(
    hook := lambda layer, inputs, logits: logits.index_fill(-1, torch.tensor(model.onward.template.end), -1e4)
)
model.back.network.get_output_embeddings().register_forward_hook(hook)
sizes = 50_257, len(model.onward.tokenizer)
steps = [own_step, *(partial(peer_step, bart(rows)) for rows in sizes)]
# In turns, as a machine's speed drifts. The first round warms up.
ours, *peers = map(statistics.median, zip(*[[*map(timed, steps)] for _ in range(4)][1:], strict=True))
print(f"Lalia: {ours:.2f} s")
for rows, theirs in zip(sizes, peers, strict=True):
    print(f"generate, {rows:,} rows: {theirs:.2f} s, {theirs / ours:.2f}x")

"""Checks and times what differs on a GPU. It needs no download: the weights are random, and the tokens made up.

python benchmarks/gpu.py
python benchmarks/gpu.py --layers 1 --steps 3 --rows 2000 4000     a dry run, which a CPU can do

Each side takes 16 examples a step in bf16, grouped by length, with a fused optimiser, and is timed on its second pass
over the same batches. The peer keeps the checkpoint's vocabulary; Lalia's is of the size that fitting leaves.
For several GPUs, run tests/training/test_team.py on them.
"""

import argparse
import gc
import os
import random
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import transformers as hf

import lalia
from lalia import hardware
from lalia.batching import by_count
from lalia.bot.generator import Generator
from lalia.bot.settings import Decoding
from lalia.models.causal import CausalModel
from lalia.models.padding import padded
from lalia.models.seq2seq import Seq2SeqModel
from lalia.models.template import Pair, Window
from lalia.models.tokenizer import TextTokenizer
from lalia.networks.own import plain_template
from lalia.objectives.next_token import NextToken
from lalia.runtime.compiled import CompiledGenerator
from lalia.runtime.eager import Eager
from lalia.runtime.static import StaticSession
from lalia.systems.catalogue import open_system
from lalia.systems.config import read_toml
from lalia.training import Stage, Task, train
from lalia.vocabulary.fresh import fresh_tokenizer

BATCH, RATE, TOLERANCE = 16, 1e-4, 0.02
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", nargs="+", help="the names of checks")
parser.add_argument("--layers", type=int)
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--rows", type=int, nargs=2, default=[24_000, 256_008], help="Lalia's and the peer's")
options = parser.parse_args()
device, sample = hardware.device(), lalia.read(lalia.SAMPLE)
tokenizer = TextTokenizer(fresh_tokenizer([turn for own in sample for turn in own.turns], 1_500))


def network_of(name, rows):
    torch.manual_seed(0)
    with device:
        if name == "mT5-small":
            layers = {"num_layers": options.layers or 8, "num_decoder_layers": options.layers or 8}
            return hf.MT5ForConditionalGeneration(hf.MT5Config(vocab_size=rows, dropout_rate=0.0, **layers))
        config = hf.XGLMConfig(vocab_size=rows, num_layers=options.layers or 24, dropout=0.0, attention_dropout=0.0)
        return hf.XGLMForCausalLM(config)


def model_of(name):
    kind = Seq2SeqModel if name == "mT5-small" else CausalModel
    return kind(network_of(name, options.rows[0]), tokenizer, plain_template(512, 64))


def examples_of(name):
    """About eight turns of fifteen tokens, as in DailyDialog."""
    rng, found = np.random.default_rng(0), []
    for _ in range(BATCH * options.steps):
        lengths = rng.lognormal(2.5, 0.6, int(np.clip(rng.lognormal(1.95, 0.5), 2, 20))).clip(2, 60).astype(int)
        ids = (5 + rng.zipf(1.3, lengths.sum()) % (len(tokenizer) - 5)).tolist()[:512]
        if name == "mT5-small":
            reply, history = ids[: lengths[0]], ids[: lengths[: rng.integers(1, len(lengths))].sum()]
            found.append(Pair([0, *reply], [False] + [True] * len(reply), history))
        else:
            found.append(Window(ids, [False] + [True] * (len(ids) - 1)))
    return found


def measured(work):
    """What it gives, and the peak in GiB."""
    gc.collect()
    if device.type != "cuda":
        return work(), float("nan")
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return work(), torch.cuda.max_memory_reserved() / 2**30


def by_peer(name, examples):
    network = network_of(name, options.rows[1]).train()
    optimizer = torch.optim.AdamW(network.parameters(), RATE, fused=True)
    for _ in range(2):
        start = time.perf_counter()
        for batch in by_count([*map(len, examples)], BATCH, random.Random(0)):
            ids, mask = padded([examples[i].ids for i in batch], device)
            labels = ids.masked_fill(~mask, -100)
            if name == "mT5-small":
                labels, (ids, mask) = labels[:, 1:].contiguous(), padded([examples[i].source for i in batch], device)
            with hardware.autocast():
                loss = network(ids, attention_mask=mask.long(), labels=labels, use_cache=False).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        loss.item()
    return len(examples) / (time.perf_counter() - start)


def by_lalia(name, examples, runtime):
    class Timed(NextToken):
        def batch(self, *arguments):
            times.append(time.perf_counter())
            return super().batch(*arguments)

    os.environ["LALIA_RUNTIME"], times = runtime, []
    task = Task(Timed(), examples, batch_size=10**6, batch_examples=BATCH)
    (history,) = train(model_of(name), [Stage(name, [task], epochs=2, rate=RATE)])
    return len(examples) / (time.perf_counter() - times[options.steps]), history.losses


def training(name):
    examples = examples_of(name)
    peer, peer_memory = measured(lambda: by_peer(name, examples))
    print(f"{name}, transformers: {peer:.0f} examples/s, {peer_memory:.1f} GiB")
    curves = []
    for runtime, what in (("torch", "plain"), ("auto", "CUDA graphs")):
        (speed, losses), memory = measured(lambda runtime=runtime: by_lalia(name, examples, runtime))
        print(f"  Lalia, {what}: {speed:.0f} examples/s ({speed / peer:.1f}x), {memory:.1f} GiB", flush=True)
        curves.append(np.array(losses))
    apart = float(np.abs(curves[1] / curves[0] - 1).mean())
    return f"the two loss curves are {apart:.2%} apart", apart < TOLERANCE


def replying():
    model = model_of("XGLM-564M").to(hardware.compute_dtype()).eval()
    asked, found = [replace(own.before(1), candidates=tuple(own.turns[1:])) for own in sample[:3]], []
    for runtime in (Eager(model), CompiledGenerator(model, StaticSession(model))):
        for _ in range(2):
            start = time.perf_counter()
            for own in asked:
                Generator(runtime).generate([own], Decoding(max_tokens=min(options.steps, 32)))
        print(f"Eight replies on {runtime.name}: {1000 * (time.perf_counter() - start) / len(asked):.0f} ms")
        found.append([score for own in Generator(runtime).likelihoods(asked) for score in own.values()])
    apart = float(np.abs(np.divide(*found) - 1).max())
    return f"the two runtimes' likelihoods are at most {apart:.2%} apart", apart < TOLERANCE


def from_scratch(name, *changes):
    path = Path(__file__).parent.parent / "examples" / f"{name}.toml"
    system = open_system(read_toml(str(path), changes), str(path), path.parent)
    run = system.run
    system.run = lambda model, stages, *more: run(
        model, [replace(own, steps=max(options.steps, 20)) for own in stages], *more
    )
    losses = system.train().histories[0].losses
    return f"{name} goes from a loss of {losses[0]:.2f} to {min(losses):.2f}", min(losses) < losses[0]


CHECKS = {name: (training, name) for name in ("mT5-small", "XGLM-564M")} | {"replying": (replying,)}
CHECKS |= {name: (from_scratch, name) for name in ("grounded-decoder", "reading-generator", "multilingual-qa")}
CHECKS["esim"] = (from_scratch, "self-supervised-ranker", "model.network=esim", "training.rate=1e-3")
print(torch.cuda.get_device_name() if device.type == "cuda" else "There is no GPU, so this checks only the script.")
passed = []
for check, *arguments in map(CHECKS.get, options.only or CHECKS):
    text, right = check(*arguments)
    passed.append(right)
    print(f"{'Passed' if right else 'FAILED'}: {text}.", flush=True)
raise SystemExit(not all(passed))

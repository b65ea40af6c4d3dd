"""Dialogues a second in generator training, beside the peer on the same checkpoint. Needs the `peers` extra.

python benchmarks/training_speed.py DATA/dailydialog-el/train.el.jsonl.xz

Each side runs in a process of its own, and is timed after warming up. A peer always gets bf16, batches of equal
length and a fused optimiser. "Stock" leaves its other settings alone, at 4 dialogues a step. "Tuned" also turns
off dropout and activation checkpointing, takes the faster attention kernel, and tries several batch sizes.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
import transformers

from lalia import Dialogue, hardware, read
from lalia.building.generation import generator_stage
from lalia.models.base import cost_of, prepare
from lalia.models.hub import fetch
from lalia.models.loading import load_config
from lalia.training import train

PEERS = {"FacebookAI/xlm-roberta-base": "Trainer", "HuggingFaceTB/SmolLM2-135M-Instruct": "TRL"}
WARM_STEPS, OWN_STEPS, PEER_STEPS = 2, 70, 5
TOKENS_IN_TEN_MINUTES = 350_000


def own_speed(name: str, dialogues: list[Dialogue]) -> float:
    model, savings = prepare(fetch(name), dialogues, "auto", lambda parameters: TOKENS_IN_TEN_MINUTES)
    stage = generator_stage(model, savings, dialogues, [], steps=OWN_STEPS)
    _, history = train(model, [replace(stage, steps=WARM_STEPS), stage])
    windows_a_dialogue = len(stage.tasks[0].train) / len(dialogues)
    tokens = history.examples * statistics.fmean(map(len, stage.tasks[0].train))
    share = 6 * (cost_of(model) + model.network.get_output_embeddings().weight.numel()) * tokens / history.seconds
    print(f"{name}: Lalia's real tokens use {share / (peak := hardware.flops()):.0%} of {peak / 1e9:.0f} GFLOP/s")
    return history.examples / windows_a_dialogue / history.seconds


class Stopwatch(transformers.TrainerCallback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.times.append(time.monotonic())


def peer_speed(name: str, dialogues: list[Dialogue], batch: int, tuned: bool) -> float:
    # The batches that grouping the whole data by length would make, from short to long in equal steps.
    ordered = sorted(dialogues, key=lambda dialogue: len("".join(dialogue.turns)))
    starts = [int((i + 0.5) / PEER_STEPS * len(ordered)) for i in range(PEER_STEPS)]
    chosen = [dialogue for start in starts[-WARM_STEPS:] + starts for dialogue in ordered[start : start + batch]]
    with peer_trainer(name, chosen, batch, tuned) as trainer:
        trainer.add_callback(watch := Stopwatch())
        trainer.train()
    return PEER_STEPS * batch / (watch.times[-1] - watch.times[WARM_STEPS - 1])


def chat_of(dialogue: Dialogue) -> list[dict[str, str]]:
    return [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(dialogue.turns)]


@contextmanager
def peer_trainer(name: str, chosen: list[Dialogue], batch: int, tuned: bool) -> Iterator[transformers.Trainer]:
    """It takes the dialogues in their order."""
    from datasets import Dataset

    folder = fetch(name).folder
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    config = load_config(folder) if tuned else transformers.AutoConfig.from_pretrained(folder)
    config.is_decoder = True
    on_cpu = hardware.device().type == "cpu"
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, config=config, dtype=torch.float32, attn_implementation="eager" if on_cpu and tuned else None
    )
    with tempfile.TemporaryDirectory() as scratch:
        settings: dict[str, Any] = {
            "output_dir": scratch,
            "per_device_train_batch_size": batch,
            "num_train_epochs": 1,
            "train_sampling_strategy": "sequential",
            "bf16": hardware.compute_dtype() == torch.bfloat16,
            "use_cpu": on_cpu,
            "optim": "adamw_torch_fused",
            "save_strategy": "no",
            "report_to": [],
            "disable_tqdm": True,
        }
        if tuned:
            settings["gradient_checkpointing"] = False
        if PEERS[name] == "TRL":
            from trl import SFTConfig, SFTTrainer

            data = Dataset.from_dict({"messages": [*map(chat_of, chosen)]})
            trainer = SFTTrainer(model, SFTConfig(**settings), train_dataset=data, processing_class=tokenizer)
        else:
            data = Dataset.from_dict(dict(tokenizer([tokenizer.sep_token.join(d.turns) for d in chosen])))
            collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
            trainer = transformers.Trainer(
                model, transformers.TrainingArguments(**settings), collator, data, processing_class=tokenizer
            )
        yield trainer


def apart(function: Any, *arguments: Any) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return float(pool.submit(function, *arguments).result())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--models", nargs="+", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--batches", nargs="+", type=int, default=[4, 8], help="the peer's best of these counts")
    options = parser.parse_args()
    dialogues = read(options.data)
    for name in options.models:
        peers = {"stock": apart(peer_speed, name, dialogues, 4, False)}
        peers |= {f"tuned, batch {n}": apart(peer_speed, name, dialogues, n, True) for n in options.batches}
        own = apart(own_speed, name, dialogues)
        print(f"{name}: Lalia {own:.2f} dialogues/s")
        for setting, speed in peers.items():
            print(f"  {PEERS[name]}, {setting}: {speed:.2f}, which is {own / speed:.1f}x slower", flush=True)

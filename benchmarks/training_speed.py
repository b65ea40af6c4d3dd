"""Dialogues a second in generator training, beside the peer on the same checkpoint. Needs the `peers` extra.

python benchmarks/training_speed.py DATA/dailydialog-el/train.el.jsonl.xz

Each side runs in a process of its own, and is timed after warming up. The peers get bf16, batches of equal
length, a fused optimiser, no dropout, no gradient checkpointing and the faster of the attention kernels.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import Any

import torch
import transformers

from lalia import Dialogue, hardware, read
from lalia.building.generation import generator_stage
from lalia.models.base import prepare
from lalia.models.hub import fetch
from lalia.models.loading import load_config
from lalia.training import train

PEERS = {"FacebookAI/xlm-roberta-base": "Trainer", "HuggingFaceTB/SmolLM2-135M-Instruct": "TRL"}
WARM_STEPS, OWN_STEPS, PEER_STEPS = 2, 80, 7
TOKENS_IN_TEN_MINUTES = 400_000


def own_speed(name: str, dialogues: list[Dialogue]) -> float:
    model, _ = prepare(fetch(name), dialogues, "auto", lambda parameters: TOKENS_IN_TEN_MINUTES)
    stage = generator_stage(model, dialogues, [], steps=OWN_STEPS)
    _, history = train(model, [replace(stage, steps=WARM_STEPS), stage])
    windows_a_dialogue = len(stage.tasks[0].train) / len(dialogues)
    return history.examples / windows_a_dialogue / history.seconds


class Stopwatch(transformers.TrainerCallback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.times.append(time.monotonic())


def peer_speed(name: str, dialogues: list[Dialogue], batch: int) -> float:
    from datasets import Dataset

    # The batches that grouping the whole data by length would make, from short to long in equal steps.
    ordered = sorted(dialogues, key=lambda dialogue: len("".join(dialogue.turns)))
    starts = [int((i + 0.5) / PEER_STEPS * len(ordered)) for i in range(PEER_STEPS)]
    chosen = [dialogue for start in starts[-WARM_STEPS:] + starts for dialogue in ordered[start : start + batch]]
    folder = fetch(name).folder
    tokenizer, config = transformers.AutoTokenizer.from_pretrained(folder), load_config(folder)
    config.is_decoder = True
    on_cpu = hardware.device().type == "cpu"
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, config=config, dtype=torch.float32, attn_implementation="eager" if on_cpu else None
    )
    watch = Stopwatch()
    with tempfile.TemporaryDirectory() as scratch:
        settings: dict[str, Any] = {
            "output_dir": scratch,
            "per_device_train_batch_size": batch,
            "num_train_epochs": 1,
            "train_sampling_strategy": "sequential",
            "bf16": hardware.compute_dtype() == torch.bfloat16,
            "use_cpu": on_cpu,
            "optim": "adamw_torch_fused",
            "gradient_checkpointing": False,
            "save_strategy": "no",
            "report_to": [],
            "disable_tqdm": True,
        }
        if PEERS[name] == "TRL":
            from trl import SFTConfig, SFTTrainer

            roles = ("user", "assistant")
            chats = [[{"role": roles[i % 2], "content": turn} for i, turn in enumerate(d.turns)] for d in chosen]
            data = Dataset.from_dict({"messages": chats})
            trainer = SFTTrainer(model, SFTConfig(**settings), train_dataset=data, processing_class=tokenizer)
        else:
            data = Dataset.from_dict(dict(tokenizer([tokenizer.sep_token.join(d.turns) for d in chosen])))
            collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
            trainer = transformers.Trainer(model, transformers.TrainingArguments(**settings), collator, data)
        trainer.add_callback(watch)
        trainer.train()
    return PEER_STEPS * batch / (watch.times[-1] - watch.times[WARM_STEPS - 1])


def apart(function: Any, *arguments: Any) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return float(pool.submit(function, *arguments).result())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--models", nargs="+", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--batches", nargs="+", type=int, default=[2, 4, 8], help="the peer's best of these counts")
    options = parser.parse_args()
    dialogues = read(options.data)
    for name in options.models:
        peers = {batch: apart(peer_speed, name, dialogues, batch) for batch in options.batches}
        own = apart(own_speed, name, dialogues)
        tried = ", ".join(f"{speed:.2f} at batch {batch}" for batch, speed in peers.items())
        print(
            f"{name}: Lalia {own:.2f} dialogues/s; {PEERS[name]} {tried}; {own / max(peers.values()):.1f}x", flush=True
        )

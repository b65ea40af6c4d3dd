"""A whole build, beside a peer that trains the same checkpoint for five times as long. Needs the `peers` extra.

python benchmarks/headline.py DATA/dailydialog-el OUT --minutes 15 --base HuggingFaceTB/SmolLM2-135M-Instruct

The peer is tuned as in training_speed.py, and only its training is on the clock. Both are scored in bits per character
on the replies of the same test dialogues, with their end marks. Copies of training dialogues are left out.
"""

import argparse
import math
import random
import time
from pathlib import Path

import torch
import transformers
from running import lalia, measure, report
from training_speed import PEERS, apart, chat_of, peer_trainer

from lalia import Dialogue, hardware, read
from lalia.data.splitting import without_leaks
from lalia.data.writing import write


class Clock(transformers.TrainerCallback):
    """The rate rises for a twentieth of the time, and then falls to zero."""

    def __init__(self, seconds: float, rate: float) -> None:
        self._seconds, self._rate, self._start = seconds, rate, 0.0

    def on_pre_optimizer_step(self, arguments, state, control, optimizer, **_):
        self._start = self._start or time.monotonic()
        done = (time.monotonic() - self._start) / self._seconds
        control.should_training_stop = done >= 1
        for group in optimizer.param_groups:
            group["lr"] = self._rate * max(min(20 * done, 1 - done), 0)


def peer_bits(name: str, dialogues: list[Dialogue], tests: list[Dialogue], seconds: float, rate: float) -> float:
    ordered = sorted(dialogues, key=lambda dialogue: len("".join(dialogue.turns)))
    batches = [ordered[start : start + 4] for start in range(0, len(ordered) - 3, 4)]
    chosen = [own for seed in range(3) for batch in random.Random(seed).sample(batches, len(batches)) for own in batch]
    with peer_trainer(name, chosen, 4, True) as trainer:
        trainer.add_callback(Clock(seconds, rate))
        trainer.train()
    model, tokenizer, nats = trainer.model.eval(), trainer.processing_class, 0.0
    for dialogue in tests:
        end, spans, stop = tokenizer.eos_token, [], 0
        if PEERS[name] == "TRL":
            text = tokenizer.apply_chat_template(chat_of(dialogue), tokenize=False)
        else:
            text = f"{tokenizer.cls_token}{tokenizer.sep_token.join(dialogue.turns)}{end}"
        for turn in dialogue.turns:
            start = text.index(turn + end, stop)
            spans.append(range(start, stop := start + len(turn + end)))
        found = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, truncation=True)
        ids = torch.tensor([found.input_ids], device=model.device)
        with torch.no_grad(), hardware.autocast():
            losses = torch.nn.functional.cross_entropy(model(ids).logits[0, :-1].float(), ids[0, 1:], reduction="none")
        nats += float(
            losses[[any(last - 1 in span for span in spans[1:]) for _, last in found.offset_mapping[1:]]].sum()
        )
    return nats / math.log(2) / sum(len(reply) + 1 for own in tests for reply in own.replies)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--base", default=next(iter(PEERS)), choices=list(PEERS))
    parser.add_argument("--minutes", type=float, default=15, help="the peer's")
    parser.add_argument("--rate", type=float, default=3e-4, help="the peer's")
    parser.add_argument("--sample", type=int, default=40, help="how many test dialogues")
    options = parser.parse_args()
    train, valid, test = (options.data / f"{part}.el.jsonl.xz" for part in ("train", "valid", "test"))
    options.out.mkdir(parents=True)
    write(
        options.out / "test.jsonl",
        tests := random.Random(0).sample(without_leaks(read(test), read(train)), options.sample),
    )
    common = "--valid", valid, "--lang", "el", "--base", options.base, "--out", options.out / "bot"
    report("Lalia's whole build", run := lalia("build", train, *common, "--minutes", options.minutes / 5))
    minutes = max(options.minutes, 5 * run.seconds / 60)  # On a slow computer, a short build can overrun.
    measure(options.out / "bot", options.out / "test.jsonl", "bits_per_char")
    bits = apart(peer_bits, options.base, read(train), tests, 60 * minutes, options.rate)
    print(f"{PEERS[options.base]}, after {minutes:.1f} minutes: {bits:.3f} bits per character")

"""This file is also the script that the processes run."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch

import lalia
from lalia import hardware
from lalia.models.adapting import soft_prompt
from lalia.models.base import prepare
from lalia.models.hub import fetch
from lalia.objectives.next_token import NextToken
from lalia.systems.catalogue import open_system
from lalia.training import Stage, Task, loop, train


def curves(base):
    """Of a whitened generator, of a soft prompt's masked rows, and of dual learning."""
    dialogues = lalia.read(lalia.SAMPLE)[:24]
    model, _ = prepare(fetch(base), dialogues)
    histories = train(model, [Stage("a", [Task(NextToken(), NextToken.examples(model, dialogues))], 4, whiten=True)])
    with soft_prompt(model, 2, 0):
        task = Task(NextToken(), NextToken.examples(model, dialogues), batch_examples=1)
        histories += train(model, [Stage("b", [task], 3, rate=0.1)])
        histories += train(model, [Stage("c", [Task(NextToken(), task.train)], 3, rate=0.1)])
    data, steps = {"train": "lalia:reading", "style": "lalia:address"}, {"first_steps": 2, "steps": 3, "batch": 5}
    values = {"system": "dual-style", "data": data, "model": {"base": base, "tokens": 6}, "training": steps}
    return [loss for own in histories + open_system(values, "", Path()).train().histories for loss in own.losses]


def divided_curves(base, checkpoint, stop_at=None):
    """Of shares that need unequal numbers of passes, with validation and a checkpoint."""
    dialogues = lalia.read(lalia.SAMPLE)[:24]
    model, _ = prepare(fetch(base), dialogues)
    examples = NextToken.examples(model, dialogues)
    task = Task(NextToken(), examples[3:], examples[:3], batch_size=1, batch_examples=3)
    status, stage = loop._status, Stage("a", [task], 6, rate=1e-3, whiten=True, validations=2)

    def stopping(history, schedule):
        if history.step == stop_at:
            signal.raise_signal(signal.SIGINT)
        return status(history, schedule)

    with mock.patch.object(loop, "_status", stopping):
        (history,) = train(model, [stage], checkpoint=checkpoint)
    return [*history.losses, *(loss for _, loss in history.validations), model(examples[:2]).sum().item()]


def test_two_processes_give_the_losses_of_one_also_with_divided_weights_and_when_resumed(checkpoint, fp32, tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    network = AutoModelForCausalLM.from_pretrained(checkpoint("gpt2"))
    network.config.n_embd = 128  # Wide enough to be whitened.
    type(network)(network.config).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(checkpoint("gpt2")).save_pretrained(tmp_path)
    launch = "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"
    both = subprocess.run(
        [sys.executable, *launch, "--local-addr=127.0.0.1", __file__, tmp_path], capture_output=True, timeout=300
    )
    assert both.returncode == 0, both.stderr.decode()
    assert both.stderr.count(b"divided among 2 processes") == 2
    expected = curves(str(tmp_path)) + divided_curves(str(tmp_path), None)
    assert json.loads(both.stdout) == pytest.approx(expected, rel=1e-3)


if __name__ == "__main__":
    hardware.compute_dtype = lambda: torch.float32
    found, saved = curves(sys.argv[1]), Path(sys.argv[1]) / "run"
    os.environ["ACCELERATE_USE_FSDP"] = "true"
    with pytest.raises(KeyboardInterrupt):
        divided_curves(sys.argv[1], saved, stop_at=4)
    print(json.dumps(found + divided_curves(sys.argv[1], saved)))

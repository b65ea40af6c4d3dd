"""This file is also the script that the processes run."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import lalia
from lalia import hardware
from lalia.models.adapting import soft_prompt
from lalia.models.base import prepare
from lalia.models.hub import fetch
from lalia.objectives.next_token import NextToken
from lalia.systems.catalogue import open_system
from lalia.training import Stage, Task, train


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


def test_two_processes_give_the_losses_of_one_and_only_the_first_goes_on(checkpoint, fp32, tmp_path):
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
    assert json.loads(both.stdout) == pytest.approx(curves(str(tmp_path)), rel=1e-3)


if __name__ == "__main__":
    hardware.compute_dtype = lambda: torch.float32
    print(json.dumps(curves(sys.argv[1])))

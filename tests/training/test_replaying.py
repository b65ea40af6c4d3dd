"""The fixed shapes that a GPU replays. On a CPU they are simply run."""

from unittest.mock import MagicMock, Mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from standins import GREEK
from torch.utils._python_dispatch import TorchDispatchMode

from lalia.graphs import Graphs, rounded
from lalia.objectives.next_token import NextToken
from lalia.training import Stage, Task, replaying, train

FAMILIES = ["gpt2", "xglm", "llama", "blanks:xlm-roberta", "mt5"]


@pytest.mark.parametrize("family", FAMILIES)
def test_fixed_shapes_give_the_losses_of_the_plain_path(prepared, family, fp32, monkeypatch):
    curves, runs, run = [], [], replaying.Replays.run
    monkeypatch.setattr(replaying.Replays, "run", lambda *own, **inputs: runs.append(1) or run(*own, **inputs))
    for fixed in (False, True):
        monkeypatch.setattr(replaying, "is_wanted", lambda fixed=fixed: fixed)
        model = prepared(family)
        task = Task(NextToken(), NextToken.examples(model, GREEK[:40]), batch_size=9_999, batch_examples=9)
        curves.append(train(model, [Stage("a", [task], 5, rate=1e-3)])[0].losses)
    assert (curves[1], len(runs)) == (pytest.approx(curves[0], rel=1e-4), 5)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_captured_pass_never_waits_for_the_device(prepared, family, monkeypatch):
    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            used.add(operation.__name__.partition(".")[0])
            return operation(*arguments, **options or {})

    monkeypatch.setattr("transformers.utils.import_utils.is_cuda_stream_capturing", lambda: True)
    # Layers are dropped by a number that is drawn on the CPU.
    monkeypatch.setattr(torch, "rand", lambda size: 1.0)
    model, used = prepared(family).train(), set()
    model.network.set_attn_implementation("sdpa")
    replays = replaying.Replays(model)
    inputs = replays.inputs(NextToken.examples(model, GREEK[:3]), 1.0)
    with Watch():
        replays.run(**inputs)
    assert "embedding" in used
    assert not used & {"_local_scalar_dense", "nonzero", "masked_select", "is_nonzero", "equal"}


def test_captures_share_a_stream_and_its_memory_and_stop_once_one_fails(monkeypatch, capsys):
    monkeypatch.setattr(torch, "cuda", cuda := MagicMock(Stream=MagicMock, graph_pool_handle=object))
    graphs, work = Graphs(torch.device("cuda"), "Training"), Mock()
    assert [graphs.captured(work)() for _ in range(2)] == [work.return_value] * 2
    first, second = (call.args[1:] for call in cuda.graph.call_args_list)
    assert (first, cuda.CUDAGraph().replay.call_count) == (second, 2)
    cuda.graph.side_effect = RuntimeError("operation not permitted")
    assert (graphs.captured(work), graphs.captured(work), cuda.graph.call_count) == (work, work, 3)
    assert capsys.readouterr().err.count("Training without CUDA graphs") == 1


@given(st.integers(1, 5_000))
def test_a_round_size_is_at_most_half_as_large_again_and_stays_as_it_is(count):
    assert count <= (size := rounded(count)) <= 1.5 * count
    assert rounded(size) == size
    assert size.bit_count() <= 2

"""A generator as an ONNX graph of standard operators, with a key-value cache."""

from pathlib import Path

import numpy as np
import onnxruntime as ort
import torch
from onnx import TensorProto

from lalia.models.anatomy import FAMILIES, Anatomy, anatomy_of
from lalia.models.replying import ReplyModel
from lalia.models.template import Ids, Template
from lalia.runtime.graph import Graph
from lalia.runtime.lanes import HIDDEN
from lalia.runtime.network import Network, Unfit

FILE = "model.onnx"
_END = np.iinfo(np.int64).max
_MOST_APART = 0.02


class Portable(Network):
    """A model that fills in blanks gets its blank inside the graph, so all are used alike."""

    def __init__(self, graph: Graph, parts: Anatomy, template: Template) -> None:
        super().__init__(graph, parts)
        self._blank = template.blank is not None
        tokens, positions = (graph.input(name, ["batch", "new"]) for name in ("input_ids", "position_ids"))
        mask = graph.input("attention_mask", ["batch", "total"])
        if self._blank:
            tokens, mask = (graph("Pad", own, [0, 0, 0, 1], end) for own, end in ((tokens, template.blank), (mask, 1)))
            following = graph("Add", graph("Slice", positions, [-1], [_END], [1]), 1)
            positions = graph("Concat", positions, following, axis=1)
        total, new = (graph("Gather", graph("Shape", own), 1) for own in (mask, tokens))
        rows = graph("Unsqueeze", graph("Range", graph("Sub", total, new), total, 1), [1])
        earlier = graph("LessOrEqual", graph("Range", 0, total, 1), rows)
        real = graph("Cast", graph("Unsqueeze", mask, [1, 2]), to=TensorProto.BOOL)
        self._bias = graph("Where", graph("And", earlier, real), np.float32(0), HIDDEN)
        logits = self.logits(self.states(tokens, positions, graph.constant([-1]))[-1], template.sharpness)
        graph.output("logits", logits, ["batch", 1, len(parts.tokens)])

    def attend(self, layer: int, query: str, key: str, value: str) -> str:
        graph, parts, kinds = self.graph, self.parts, ("key", "value")
        shape = ["batch", parts.key_heads, "past", parts.head_size]
        past = [graph.input(f"past_key_values.{layer}.{kind}", shape, TensorProto.FLOAT) for kind in kinds]  # type: ignore[arg-type]
        heads = {"q_num_heads": parts.heads, "kv_num_heads": parts.key_heads}
        mixed, *present = graph.several(3, "Attention", query, key, value, self._bias, *past, **heads)
        for kind, own in zip(kinds, present, strict=True):
            kept = graph("Slice", own, [0], [-1], [2]) if self._blank else own
            graph.output(f"present.{layer}.{kind}", kept, ["batch", parts.key_heads, "total", parts.head_size])
        return mixed


@torch.no_grad()
def write_onnx(model: ReplyModel, folder: Path, sample: Ids) -> None:
    """It is checked against PyTorch on the `sample` prompt."""
    if (family := model.network.config.model_type) not in FAMILIES:
        raise Unfit(f"Lalia writes no ONNX graph for {family} models. Use --format hf")
    graph, parts = Graph(folder / FILE), anatomy_of(model.network)
    Portable(graph, parts, model.template)
    graph.save()
    session, ids = ort.InferenceSession(folder / FILE, providers=["CPUExecutionProvider"]), np.array([sample])
    inputs = {own.name: np.zeros((1, parts.key_heads, 0, parts.head_size), np.float32) for own in session.get_inputs()}
    inputs |= {"input_ids": ids, "position_ids": np.arange(len(sample))[None], "attention_mask": np.ones_like(ids)}
    apart = np.abs(session.run(["logits"], inputs)[0][0] - model.read([sample])[0].numpy()).max()
    if not apart <= _MOST_APART:
        raise Unfit(f"its graph's logits are up to {apart:.2f} from PyTorch's. Use --format hf")

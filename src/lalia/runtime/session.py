"""A compiled network, opened in onnxruntime."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnxruntime as ort

from lalia.arrays import Floats
from lalia.processors import cores
from lalia.runtime.lanes import Lane, feed

if TYPE_CHECKING:
    from lalia.models.anatomy import Anatomy

GRAPH, FACTS = "graph.onnx", "facts.json"
_MOST_THREADS = 16
_ERRORS_ONLY = 3


@dataclass(frozen=True)
class Shape:
    layers: int
    heads: int
    key_heads: int
    head_size: int
    positions: int
    outputs: int = 0

    @classmethod
    def of(cls, parts: Anatomy, positions: int, outputs: int = 0) -> Shape:
        return cls(len(parts.layers), parts.heads, parts.key_heads, parts.head_size, positions, outputs)


def pool_names(layers: int) -> list[str]:
    return [f"{kind}.{layer}" for layer in range(layers) for kind in ("key", "value")]


class Session:
    name = "onnx"

    def __init__(self, folder: Path, shape: Shape) -> None:
        self.shape, options = shape, ort.SessionOptions()
        asked = os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(asked) if asked.isdecimal() else min(cores(), _MOST_THREADS)
        options.enable_mem_pattern, options.log_severity_level = False, _ERRORS_ONLY
        # Or a session's idle threads would take the cores from the next one's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = ort.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])
        except Exception as error:  # The library's errors share no narrower class.
            raise ValueError(f"{folder.name}: {error}") from error
        self._inputs = {own.name for own in self._session.get_inputs()}
        self._binding, self._pool, self._slots = self._session.io_binding(), dict[str, Floats](), 0

    def reserve(self, slots: int) -> None:
        """Each array is bound as an input and as its output, so the graph writes into it without a copy."""
        if slots == self._slots:
            return
        for name in pool_names(self.shape.layers):
            array = np.zeros((slots * self.shape.key_heads, self.shape.head_size), np.float32)
            array[: self._slots * self.shape.key_heads] = self._pool.get(name, 0)
            self._pool[name], value = array, ort.OrtValue.ortvalue_from_numpy(array)
            self._binding.bind_ortvalue_input(name, value)
            self._binding.bind_ortvalue_output(f"new.{name}", value)
        self._slots = slots

    def run(self, lanes: Sequence[Lane]) -> list[Floats]:
        """For each lane, a row for each of its wanted tokens."""
        inputs = feed(lanes, self.shape.heads, self.shape.key_heads)
        for name in inputs.keys() & self._inputs:
            self._binding.bind_cpu_input(name, inputs[name])
        output = np.empty((1, len(inputs["wanted"]), self.shape.outputs), np.float32)
        self._binding.bind_ortvalue_output("output", ort.OrtValue.ortvalue_from_numpy(output))
        self._session.run_with_iobinding(self._binding)
        return np.split(output[0], np.cumsum([len(lane.wanted) for lane in lanes])[:-1])

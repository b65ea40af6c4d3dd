"""Writing an ONNX graph, with its large tensors in a file beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

WEIGHTS = "weights.bin"
_OPSET, _IR_VERSION = 23, 11
_INLINE_BYTES, _PAGE = 4_096, 16_384
_OWN = {"MatMulIntegerToFloat"}
"""The operators that only onnxruntime has."""

Dimensions = Sequence[str | int]


class Graph:
    """A value is a name. Tensors and arrays that are given as inputs become constants."""

    def __init__(self, path: Path) -> None:
        self._path, self._weights = path, path.with_name(WEIGHTS)
        self._weights.write_bytes(b"")
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, shape: Dimensions, kind: int = TensorProto.INT64) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, value: str, shape: Dimensions) -> None:
        """The value is renamed, as a copy of it would take time."""
        for node in self._nodes:
            for names in (node.input, node.output):
                if value in names:
                    names[:] = [name if own == value else own for own in names]
        self._outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        outputs = [f"{operator}.{len(self._nodes)}.{i}" for i in range(count)]
        domain = "com.microsoft" if operator in _OWN else None
        names = [self.constant(own) for own in inputs]
        self._nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs

    def constant(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = value.detach().contiguous().numpy() if isinstance(value, Tensor) else np.asarray(value)
        name = f"constant.{len(self._constants)}"
        if array.nbytes <= _INLINE_BYTES:
            self._constants.append(numpy_helper.from_array(array, name))
            return name
        with self._weights.open("ab") as file:
            file.write(bytes(-file.tell() % _PAGE))
            place = {"location": WEIGHTS, "offset": file.tell(), "length": array.nbytes}
            file.write(array.data)
        tensor = TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
        tensor.data_location = TensorProto.EXTERNAL
        for key, own in place.items():
            tensor.external_data.add(key=key, value=str(own))
        self._constants.append(tensor)
        return name

    def save(self) -> None:
        graph = helper.make_graph(self._nodes, "lalia", self._inputs, self._outputs, self._constants)
        domains = {"": _OPSET} | {node.domain: 1 for node in self._nodes if node.domain}
        opsets = [helper.make_opsetid(*pair) for pair in domains.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="lalia")
        self._path.write_bytes(model.SerializeToString())

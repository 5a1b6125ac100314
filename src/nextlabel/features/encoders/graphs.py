"""Write ONNX graphs, whose large products and look-ups may be in 8 bits.

ONNX Runtime's own tool scales a whole batch at once, so that a text's embedding would depend on the
texts beside it. Here each token has its own scale.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 17, 8
RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
FEWEST_SHRUNK = 2**15


class Graph:
    def __init__(self, bits: int = 32, prefix: str = "", opset: int = OPSET) -> None:
        self.bits, self.prefix, self.opset = bits, prefix, opset
        self.nodes, self.constants = list[onnx.NodeProto](), list[onnx.TensorProto]()
        self._in_bytes: dict[str, tuple[str, np.uint8, str]] = {}

    def __call__(self, operator: str, *inputs: Any, out: str = "", **attributes: Any) -> str:
        """Add a node, and give its output's name. An input is such a name, or else a constant."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        out = out or f"{self.prefix}value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [out], **attributes))
        return out

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"{self.prefix}constant{len(self.constants)}"
        array = array.astype(np.float32) if array.dtype == float else array
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def dense(self, rows: str, weights: np.ndarray, bias: np.ndarray, out: str = "") -> str:
        return self("Add", self.product(rows, weights), bias, out=out)

    def product(self, rows: str, weights: np.ndarray, out: str = "", least: float = 0) -> str:
        """If `least` is given, it is a small negative number that nothing in `rows` is below."""
        if self.bits == 32 or weights.size < FEWEST_SHRUNK:
            return self("MatMul", rows, weights, out=out)
        if rows not in self._in_bytes:
            self._in_bytes[rows] = self._quantized(rows, least)
        (small, zero, largest), (whole, steps) = self._in_bytes[rows], weights_in_steps(weights)
        factors = small, whole, 1 / (255 - int(zero)), steps, zero
        return self("Mul", self("MatMulIntegerToFloat", *factors, domain=RUNTIME), largest, out=out)

    def _quantized(self, rows: str, least: float) -> tuple[str, np.uint8, str]:
        """The rows as bytes, the byte that stands for 0, and what 255 stands for in each row."""
        zero, sizes = (32, rows) if least else (128, self("Abs", rows))
        axes: Any = ([[-1]], {}) if self.opset >= 18 else ([], {"axes": [-1]})
        largest = self("ReduceMax", sizes, *axes[0], **axes[1])
        largest = self("Max", largest, max(-least * (255 - zero) / zero, 1e-12))
        within = self("Mul", rows, self("Reciprocal", largest))
        small = self("QuantizeLinear", within, 1 / (255 - zero), np.uint8(zero))
        return small, np.uint8(zero), largest

    def look_up(self, table: np.ndarray, ids: str, out: str = "") -> str:
        if self.bits == 32 or table.size < FEWEST_SHRUNK:
            return self("Gather", table, ids, out=out)
        steps = np.maximum(table.max(axis=1), -table.min(axis=1)).clip(1e-12)[:, None] / 127
        found = self("Gather", _rounded(table, steps), ids)
        found = self("Cast", found, to=onnx.TensorProto.FLOAT)
        return self("Mul", found, self("Gather", steps, ids), out=out)

    def saved(self, inputs: Mapping[str, tuple[Any, int]], outputs: Mapping[str, int]) -> bytes:
        """From each input's type and number of dimensions, and each output's dimensions."""

        def described(name: str, kind: Any, rank: int) -> onnx.ValueInfoProto:
            code = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
            return helper.make_tensor_value_info(name, code, [None] * rank)

        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(RUNTIME, 1)]
        model = onnx.ModelProto(ir_version=IR_VERSION, opset_import=opsets)
        model.graph.name = "nextlabel"
        model.graph.input.extend(described(name, *about) for name, about in inputs.items())
        model.graph.output.extend(described(name, np.float32, n) for name, n in outputs.items())
        model.graph.node.extend(self.nodes)
        model.graph.initializer.extend(self.constants)
        return model.SerializeToString()


def weights_in_steps(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and the step of each column.

    Processors that lack VNNI add two neighbouring products in 16 bits, and saturate. So no two
    neighbours in a column add up to more than 128, which times 255 still fits.
    """
    steps = np.abs(weights).max(axis=0)
    steps = np.maximum(steps, np.abs(weights[1:] + weights[:-1]).max(axis=0, initial=1e-12)) / 127
    return _rounded(weights, steps), steps


def _rounded(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    scaled = values / steps
    return np.rint(scaled, out=scaled).astype(np.int8)


def shrunk(model: onnx.ModelProto) -> bytes:
    """A graph that someone else exported, in 8 bits."""
    weights = {
        one.name: one
        for one in model.graph.initializer
        if one.data_type == onnx.TensorProto.FLOAT and len(one.dims) == 2
    }
    opset = next(one.version for one in model.opset_import if one.domain in ("", "ai.onnx"))
    graph, replaced = Graph(8, "shrunk/", opset), Counter[str]()
    uses = Counter(name for node in model.graph.node for name in node.input)
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights:
            rows, name = node.input
            graph.product(rows, numpy_helper.to_array(weights[name]), node.output[0])
        elif node.op_type == "Gather" and node.input[0] in weights and _reads_rows(node):
            name, ids = node.input
            graph.look_up(numpy_helper.to_array(weights[name]), ids, node.output[0])
        else:
            graph.nodes.append(node)
            continue
        replaced[name] += 1
    kept = [one for one in model.graph.initializer if replaced[one.name] < uses[one.name]]
    inputs = [one for one in model.graph.input if one.name not in replaced]
    small = helper.make_graph(
        graph.nodes, model.graph.name, inputs, model.graph.output, kept + graph.constants
    )
    opsets = [one for one in model.opset_import if one.domain != RUNTIME]
    opsets.append(helper.make_opsetid(RUNTIME, 1))
    made = helper.make_model(small, opset_imports=opsets, ir_version=model.ir_version)
    return made.SerializeToString()


def _reads_rows(gather: onnx.NodeProto) -> bool:
    return not any(attribute.i for attribute in gather.attribute)

"""Write ONNX graphs, and shrink their weights to 8 bits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 17, 8
RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
LARGEST_WEIGHT = 63
"""Of 127, since with more, processors that lack VNNI overflow and give other answers."""
FEWEST_SHRUNK = 2**15


class Graph:
    def __init__(self, prefix: str = "") -> None:
        self.prefix, self.nodes = prefix, list[onnx.NodeProto]()
        self.constants = list[onnx.TensorProto]()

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
        return self("Add", self("MatMul", rows, weights), bias, out=out)

    def model(
        self, inputs: Mapping[str, tuple[Any, int]], outputs: Mapping[str, int]
    ) -> onnx.ModelProto:
        """From each input's type and number of dimensions, and each output's dimensions."""

        def described(name: str, kind: Any, rank: int) -> onnx.ValueInfoProto:
            code = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
            return helper.make_tensor_value_info(name, code, [None] * rank)

        taken = [described(name, *about) for name, about in inputs.items()]
        given = [described(name, np.float32, rank) for name, rank in outputs.items()]
        graph = helper.make_graph(self.nodes, "nextlabel", taken, given, self.constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def shrunk(model: onnx.ModelProto) -> bytes:
    """With its large products and look-ups in 8 bits.

    ONNX Runtime's own tool scales a whole batch at once, so that a row's answer would depend on the
    rows beside it, and could not be measured beforehand. Here each token has its own scale.
    """
    weights = {
        one.name: one
        for one in model.graph.initializer
        if one.data_type == onnx.TensorProto.FLOAT and len(one.dims) == 2
        if np.prod(one.dims) >= FEWEST_SHRUNK
    }
    opset = next(one.version for one in model.opset_import if one.domain in ("", "ai.onnx"))
    graph, middle, replaced = Graph("shrunk/"), np.uint8(128), Counter[str]()
    scaled: dict[str, tuple[str, str]] = {}
    uses = Counter(name for node in model.graph.node for name in node.input)
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights:
            rows, name = node.input
            if rows not in scaled:
                axes: Any = ([[-1]], {}) if opset >= 18 else ([], {"axes": [-1]})
                largest = graph("ReduceMax", graph("Abs", rows), *axes[0], **axes[1])
                scale = graph("Add", largest, 1e-12)
                within = graph("Mul", rows, graph("Reciprocal", scale))
                scaled[rows] = graph("QuantizeLinear", within, 1 / 127, middle), scale
            whole, steps = _in_steps(weights[name], 0, LARGEST_WEIGHT)
            factors = scaled[rows][0], whole, 1 / 127, steps[0], middle
            product = graph("MatMulIntegerToFloat", *factors, domain=RUNTIME)
            graph("Mul", product, scaled[rows][1], out=node.output[0])
        elif node.op_type == "Gather" and node.input[0] in weights and _reads_rows(node):
            name, ids = node.input
            whole, steps = _in_steps(weights[name], 1, 127)
            found = graph("Cast", graph("Gather", whole, ids), to=onnx.TensorProto.FLOAT)
            graph("Mul", found, graph("Gather", steps, ids), out=node.output[0])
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


def _in_steps(tensor: onnx.TensorProto, axis: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    values = numpy_helper.to_array(tensor)
    steps = np.abs(values).max(axis=axis, keepdims=True).clip(1e-12) / most
    return np.rint(values / steps).astype(np.int8), steps


def student_graph(layers: Sequence[tuple[np.ndarray, np.ndarray]], centres: np.ndarray) -> bytes:
    """From `inputs` to `outputs`, and from `places` to the squared `distance` to the nearest centre."""
    graph, rows = Graph(), "inputs"
    for layer in layers[:-1]:
        rows = graph("Relu", graph.dense(rows, *layer))
    graph.dense(rows, *layers[-1], out="outputs")
    apart = graph.dense("places", -2 * centres.T, (centres**2).sum(axis=1))
    own = graph("ReduceSumSquare", "places", axes=[1], keepdims=0)
    graph("Add", graph("ReduceMin", apart, axes=[1], keepdims=0), own, out="distance")
    inputs = {"inputs": (np.float32, 2), "places": (np.float32, 2)}
    return graph.model(inputs, {"outputs": 2, "distance": 1}).SerializeToString()

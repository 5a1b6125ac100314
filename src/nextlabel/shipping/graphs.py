"""The student as an ONNX graph, and a way to store any graph in half the space."""

from collections.abc import Sequence

import numpy as np
import onnx

from nextlabel.features.encoders.graphs import FEWEST_SHRUNK, Graph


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
    return graph.saved(inputs, {"outputs": 2, "distance": 1})


def halved(saved: bytes) -> bytes:
    """Its large weights are stored in 16 bits, and turn back into 32 as it is loaded.

    In 8 bits, an image's embedding moves enough to cost accuracy.
    """
    model, graph = onnx.load_from_string(saved), Graph(prefix="halved/")
    for tensor in model.graph.initializer:
        if (values := onnx.numpy_helper.to_array(tensor)).size >= FEWEST_SHRUNK:
            graph("Cast", values.astype(np.float16), to=tensor.data_type, out=tensor.name)
        else:
            graph.constants.append(tensor)
    own = model.graph
    nodes = [*graph.nodes, *own.node]
    own.CopyFrom(onnx.helper.make_graph(nodes, own.name, own.input, own.output, graph.constants))
    return model.SerializeToString()

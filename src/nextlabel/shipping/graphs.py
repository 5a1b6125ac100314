"""The student as an ONNX graph."""

from collections.abc import Sequence

import numpy as np

from nextlabel.features.encoders.graphs import Graph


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

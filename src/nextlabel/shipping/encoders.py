"""A project's encoders as files for a folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from safetensors.numpy import load_file

from nextlabel.features.encoders.encoder import WEIGHTS, Encoder
from nextlabel.features.encoders.hub import folder_of, needed, reading
from nextlabel.features.encoders.networks import IDS, MASK, POSITIONS, Bert, OnnxNetwork
from nextlabel.features.encoders.text import load_text_model
from nextlabel.features.images import PATCH, load_image_model
from nextlabel.runner.encoders import TEXT_GRAPH, TOKENS
from nextlabel.shipping.graphs import Graph, shrunk


def text_files(encoder: Encoder, depth: float = 1) -> tuple[dict[str, bytes], dict[str, Any]]:
    """Its files, and what `TextEncoder` must know. A network that can be is cut at that `depth`."""
    with needed(encoder):
        model = load_text_model(encoder)
        if isinstance(network := model.network, OnnxNetwork):
            inputs, output = network.inputs, network.outputs[0]
            with reading(model.folder):
                graph = onnx.load(model.folder / str(encoder.graph))
        else:
            assert isinstance(network, Bert)
            inputs, output = dict.fromkeys((IDS, MASK, POSITIONS), "int64"), "states"
            graph = _bert(network, max(round(depth * network.layers), 1))
    about = {
        "name": Path(encoder.name).name if Path(encoder.name).is_absolute() else encoder.name,
        "inputs": inputs,
        "output": output,
        "most_tokens": encoder.most_tokens,
        "prefix": encoder.prefix,
        "lower_case": encoder.lower_case,
        "pooling": encoder.pooling or ["mean"],
        "first_position": encoder.first_position * isinstance(network, OnnxNetwork),
        "first_word": model.first_word,
    }
    return {TEXT_GRAPH: shrunk(graph), TOKENS: model.tokenizer.to_str().encode()}, about


class _Transformer(Graph):
    def __init__(self, weights: Mapping[str, np.ndarray], heads: int, epsilon: float) -> None:
        super().__init__()
        self.weights, self.heads, self.epsilon = weights, heads, epsilon

    def linear(self, states: str, name: str) -> str:
        return self.dense(states, self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"])

    def norm(self, states: str, name: str, out: str = "") -> str:
        terms = (self.weights[f"{name}.{part}"] for part in ("weight", "bias"))
        return self("LayerNormalization", states, *terms, out=out, epsilon=self.epsilon)

    def gelu(self, states: str) -> str:
        gate = self("Add", self("Erf", self("Div", states, 2**0.5)), 1.0)
        return self("Mul", self("Mul", states, gate), 0.5)

    def attended(self, states: str, names: list[str], padding: str | None) -> str:
        """`names` are the query's, the key's and the value's."""
        size = len(self.weights[f"{names[0]}.bias"]) // self.heads
        parts = (self("Reshape", self.linear(states, n), [0, 0, self.heads, size]) for n in names)
        orders = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
        query, key, value = (
            self("Transpose", p, perm=o) for p, o in zip(parts, orders, strict=True)
        )
        scores = self("Mul", self("MatMul", query, key), size**-0.5)
        attention = self("Softmax", self("Add", scores, padding) if padding else scores)
        mixed = self("Transpose", self("MatMul", attention, value), perm=orders[0])
        return self("Reshape", mixed, [0, 0, self.heads * size])


def _bert(network: Bert, layers: int) -> onnx.ModelProto:
    graph = _Transformer(network.weights, network.heads, network.epsilon)
    parts = "word", "position", "token_type"
    words, places, kinds = (network.weights[f"embeddings.{p}_embeddings.weight"] for p in parts)
    states = graph(
        "Add", graph("Gather", words, IDS), graph("Gather", places + kinds[0], POSITIONS)
    )
    states = graph.norm(states, "embeddings.LayerNorm")
    padding = graph("Unsqueeze", graph("Gather", [-1e9, 0.0], MASK), [1, 2])

    def added(states: str, update: str, name: str) -> str:
        total = graph("Add", states, graph.linear(update, f"{name}.dense"))
        return graph.norm(total, f"{name}.LayerNorm")

    for layer in (f"encoder.layer.{number}" for number in range(layers)):
        names = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
        states = added(states, graph.attended(states, names, padding), f"{layer}.attention.output")
        wide = graph.gelu(graph.linear(states, f"{layer}.intermediate.dense"))
        states = added(states, wide, f"{layer}.output")
    graph("Identity", states, out="states")
    return graph.model(dict.fromkeys((IDS, MASK, POSITIONS), (np.int64, 2)), {"states": 3})


def image_graph(encoder: Encoder, side: int) -> bytes:
    """DINOv2, for images of one size."""
    import torch

    with needed(encoder):
        model, weights = load_image_model(encoder), load_file(folder_of(encoder) / WEIGHTS)
    config, across = model.network.config, side // PATCH
    with torch.inference_mode():  # of a blank image, they are the class token, biases and positions
        blank = torch.zeros(1, 3, side, side, device=model.device)
        start = model.network.embeddings(blank).cpu().numpy()
    graph = _Transformer(weights, config.num_attention_heads, config.layer_norm_eps)
    patches = graph("Reshape", "pixels", [0, across, PATCH, across, PATCH, 3])
    patches = graph("Transpose", patches, perm=[0, 1, 3, 5, 2, 4])
    patches = graph("Reshape", patches, [0, across**2, 3 * PATCH**2])
    kernel = weights["embeddings.patch_embeddings.projection.weight"]
    states = graph("MatMul", patches, kernel.reshape(len(kernel), -1).T)
    states = graph("Add", graph("Pad", states, [0, 1, 0, 0, 0, 0]), start)

    def added(states: str, update: str, name: str) -> str:
        return graph("Add", states, graph("Mul", update, weights[f"{name}.lambda1"]))

    for layer in (f"encoder.layer.{number}" for number in range(config.num_hidden_layers)):
        names = [f"{layer}.attention.attention.{part}" for part in ("query", "key", "value")]
        mixed = graph.attended(graph.norm(states, f"{layer}.norm1"), names, None)
        mixed = graph.linear(mixed, f"{layer}.attention.output.dense")
        states = added(states, mixed, f"{layer}.layer_scale1")
        wide = graph.gelu(graph.linear(graph.norm(states, f"{layer}.norm2"), f"{layer}.mlp.fc1"))
        states = added(states, graph.linear(wide, f"{layer}.mlp.fc2"), f"{layer}.layer_scale2")
    graph.norm(graph("Gather", states, 0, axis=1), "layernorm", out="embedding")
    return shrunk(graph.model({"pixels": (np.float32, 4)}, {"embedding": 2}))

"""Write a transformer's graph from its weights, so that it runs without PyTorch."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from nextlabel.features.encoders.encoder import CONFIG, IDS, LOWER_STATES, STATES, WEIGHTS, Encoder
from nextlabel.features.encoders.graphs import RUNTIME, Graph

LEAST_GELU = -0.17
OLDER_NAMES = {
    r"^(bert|roberta|mpnet)\.": "",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    r"\.attn\.q\.": ".self.query.",
    r"\.attn\.k\.": ".self.key.",
    r"\.attn\.v\.": ".self.value.",
    r"\.attn\.o\.": ".output.dense.",
    r"\.attention\.LayerNorm": ".attention.output.LayerNorm",
}
"""How TensorFlow's models and MPNet name what BERT has."""
RELATIVE_BIAS, FARTHEST = "encoder.relative_attention_bias.weight", 128


class Transformer(Graph):
    """Its states are `(items, tokens, width)`, with no padding."""

    def __init__(
        self, weights: Mapping[str, np.ndarray], config: Mapping[str, Any], bits: int
    ) -> None:
        super().__init__(bits)
        self.weights, self.heads = weights, config["num_attention_heads"]
        self.epsilon = config.get("layer_norm_eps", 1e-12)
        self.gelu = "BiasGelu" if config.get("hidden_act", "gelu") == "gelu" else "FastGelu"

    def _terms(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"]

    def norm(self, states: str, name: str, out: str = "") -> str:
        return self("LayerNormalization", states, *self._terms(name), out=out, epsilon=self.epsilon)

    def attended(self, states: str, name: str, output: str, offsets: str = "") -> str:
        """`offsets` are added to the attention's scores."""
        query = self.dense(states, *self._terms(f"{name}.query"))
        # The key's bias cancels in the softmax, and the value's passes through it.
        key = self.product(states, self._terms(f"{name}.key")[0])
        (to_value, of_value), (to_output, bias) = self._terms(f"{name}.value"), self._terms(output)
        given = query, key, self.product(states, to_value), *["", "", offsets] * bool(offsets)
        mixed = self("MultiHeadAttention", *given, num_heads=self.heads, domain=RUNTIME)
        return self.dense(mixed, to_output, bias + of_value.astype(float) @ to_output)

    def fed_forward(self, states: str, first: str, second: str) -> str:
        (up, up_bias), (down, bias) = self._terms(first), self._terms(second)
        wide = self(self.gelu, self.product(states, up), up_bias, domain=RUNTIME)
        return self("Add", self.product(wide, down, least=LEAST_GELU), bias)


def text_graph(encoder: Encoder, folder: Path) -> bytes:
    """BERT and its kin, from the ids of texts of one length to their tokens' states."""
    config = json.loads((folder / CONFIG).read_text("utf-8"))
    weights = {
        _standard_name(name): array.astype(np.float32, copy=False)
        for name, array in load_file(folder / WEIGHTS).items()
    }
    graph = Transformer(weights, config, encoder.bits)
    places = weights["embeddings.position_embeddings.weight"][encoder.first_position :]
    places = places + weights.get("embeddings.token_type_embeddings.weight", [0])[0]
    length = graph("Shape", IDS, start=1)
    words = graph.look_up(weights["embeddings.word_embeddings.weight"], IDS)
    states = graph("Add", words, graph("Slice", places[: encoder.most_tokens], [0], length))
    states, offsets = graph.norm(states, "embeddings.LayerNorm"), ""
    if RELATIVE_BIAS in weights:
        offsets = _by_distance(graph, weights[RELATIVE_BIAS], length, encoder.most_tokens)
    layers, outputs = config["num_hidden_layers"], {STATES[0]: 3}
    for number in range(max(round(encoder.depth * layers), 1)):
        layer = f"encoder.layer.{number}"
        attention = f"{layer}.attention"
        update = graph.attended(states, f"{attention}.self", f"{attention}.output.dense", offsets)
        states = graph.norm(graph("Add", states, update), f"{attention}.output.LayerNorm")
        update = graph.fed_forward(states, f"{layer}.intermediate.dense", f"{layer}.output.dense")
        states = graph.norm(graph("Add", states, update), f"{layer}.output.LayerNorm")
        if number + 1 == round((encoder.opening_depth or 0) * layers):
            outputs[graph("Identity", states, out=LOWER_STATES)] = 3
    graph("Identity", states, out=STATES[0])
    return graph.saved({IDS: (np.int64, 2)}, outputs)


def _standard_name(name: str) -> str:
    for older, standard in OLDER_NAMES.items():
        name = re.sub(older, standard, name)
    return name


def _by_distance(graph: Graph, table: np.ndarray, length: str, longest: int) -> str:
    """MPNet's offsets, `(1, heads, tokens, tokens)`, from a row of `table` for each bucket."""
    apart = np.arange(1 - longest, longest)
    by_distance = table[distance_buckets(apart, len(table))].T[None]
    places = graph("Range", 0, graph("Squeeze", length), 1)
    ahead = graph("Sub", graph("Add", places, longest - 1), graph("Unsqueeze", places, [1]))
    return graph("Gather", by_distance, ahead, axis=2)


def distance_buckets(ahead: Sequence[int] | np.ndarray, buckets: int) -> np.ndarray:
    """Half are for keys ahead of the query. Of each half, half are exact and half logarithmic.

    >>> distance_buckets([-500, -16, -7, 0, 1, 64], 32).tolist()
    [15, 10, 7, 0, 17, 30]
    """
    apart, exact = np.abs(ahead), buckets // 4
    steps = np.log2(apart.clip(1) / exact) / np.log2(FARTHEST / exact) * exact
    far = np.minimum(exact + steps.astype(int), 2 * exact - 1)
    return np.where(apart < exact, apart, far) + 2 * exact * np.greater(ahead, 0)

"""From the states of a text's tokens to one vector, as sentence-transformers' modules do it."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from nextlabel.features.encoder import CONFIG, NORMALIZE, WEIGHTS
from nextlabel.features.encoder_files import Unusable
from nextlabel.models.distances import unit_length

Layer = Callable[[np.ndarray], np.ndarray]
POOLINGS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "cls": lambda states, _: states[0],
    "max": lambda states, _: states.max(axis=0),
    "mean": lambda states, _: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states, _: states.sum(axis=0) / len(states) ** 0.5,
    "weightedmean": lambda states, places: np.average(states, axis=0, weights=places + 1),
    "lasttoken": lambda states, _: states[-1],
}
"""Each takes `(tokens, width)`, and those tokens' places in the text."""
ACTIVATIONS: dict[str, Layer] = {
    "Identity": lambda rows: rows,
    "Tanh": np.tanh,
    "ReLU": lambda rows: np.maximum(rows, 0),
}


def pooled(modes: tuple[str, ...], states: np.ndarray, start: int, stop: int) -> np.ndarray:
    """One text's tokens from `start` to `stop`, or its last if it is too short to have any there."""
    start = min(start, stop - 1)
    parts = [POOLINGS[mode](states[start:stop], np.arange(start, stop)) for mode in modes]
    return np.concatenate(parts, dtype=np.float32)


def load_layer(folder: Path, name: str) -> Layer:
    if name == NORMALIZE:
        return unit_length
    config = json.loads((folder / name / CONFIG).read_text("utf-8"))
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    is_on_tokens = config.get("module_input_name") == "token_embeddings"
    if activation not in ACTIVATIONS or config.get("use_residual") or is_on_tokens:
        raise Unusable(
            f"nextlabel cannot run its layer {name}. A dense layer must act on the pooled vector, "
            f"with no residual connection, and with one of {', '.join(ACTIVATIONS)}."
        )
    weights = load_file(folder / name / WEIGHTS)
    matrix, bias = weights["linear.weight"].T, weights.get("linear.bias", 0)
    return lambda rows: ACTIVATIONS[activation](rows @ matrix + bias).astype(np.float32)

"""A BERT encoder's forward pass, for models that have no ONNX file, without needing PyTorch."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from nextlabel.errors import NextlabelError
from nextlabel.statistics.softmax import softmax


class Bert:
    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text("utf-8"))
        kind = self.config.get("model_type"), self.config.get("hidden_act")
        if kind != ("bert", "gelu"):
            raise NextlabelError(
                f"Without an ONNX file an encoder must be BERT, and this is {kind[0]}."
            )
        stored = load_file(folder / "model.safetensors").items()
        self.weights = {
            name.removeprefix("bert."): array.astype(np.float32, copy=False)
            for name, array in stored
        }

    def _dense(self, states: np.ndarray, name: str) -> np.ndarray:
        out = states @ self.weights[f"{name}.weight"].T
        out += self.weights[f"{name}.bias"]
        return out

    def _norm(self, states: np.ndarray, name: str) -> np.ndarray:
        states -= states.mean(axis=1, keepdims=True)
        states /= np.sqrt(
            np.vecdot(states, states) / states.shape[1] + self.config["layer_norm_eps"]
        )[:, None]
        return (
            states * self.weights[f"{name}.LayerNorm.weight"]
            + self.weights[f"{name}.LayerNorm.bias"]
        )

    def __call__(self, ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """The last layer's state for each token."""
        (texts, tokens), heads = ids.shape, self.config["num_attention_heads"]
        words, places, kinds = (
            self.weights[f"embeddings.{part}_embeddings.weight"]
            for part in ("word", "position", "token_type")
        )
        states = self._norm(
            (words[ids] + places[:tokens] + kinds[0]).reshape(ids.size, -1), "embeddings"
        )
        padding = np.where(mask, 0, -1e9).astype(np.float32)[:, None, None]
        for number in range(self.config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            query, key, value = (
                self._dense(states, f"{layer}.attention.self.{part}")
                .reshape(texts, tokens, heads, -1)
                .swapaxes(1, 2)
                for part in ("query", "key", "value")
            )
            attention = softmax(
                query @ key.swapaxes(2, 3) / query.shape[3] ** 0.5 + padding, axis=3
            )
            mixed = (attention @ value).swapaxes(1, 2).reshape(states.shape)
            states = self._norm(
                states + self._dense(mixed, f"{layer}.attention.output.dense"),
                f"{layer}.attention.output",
            )
            wide = self._dense(states, f"{layer}.intermediate.dense")
            wide *= 0.5 + 0.5 * np.tanh(
                wide * (0.7978846 + 0.0356774 * wide * wide)
            )  # GELU, to 3 places
            states = self._norm(
                states + self._dense(wide, f"{layer}.output.dense"), f"{layer}.output"
            )
        return states.reshape(texts, tokens, -1)

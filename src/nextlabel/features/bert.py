"""A BERT encoder's forward pass, for models that have no ONNX file, without needing PyTorch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from nextlabel.features.encoder_files import Unusable
from nextlabel.models.softmax import softmax

IMPLEMENTED = {
    "model_type": ("bert",),
    "hidden_act": ("gelu", "gelu_new", "gelu_pytorch_tanh", None),
    "position_embedding_type": ("absolute", None),
    "is_decoder": (False, None),
    "auto_map": (None,),  # the model brings code of its own
}
"""The values of each setting that this code follows. None is a setting that is left out."""


def require_bert(config: dict[str, Any]) -> None:
    for name, values in IMPLEMENTED.items():
        if config.get(name) not in values:
            raise Unusable(
                f"Only a plain BERT model can be run without an ONNX file, and its {name} is "
                f"{config.get(name)!r}. Use a copy that has been exported to ONNX."
            )


def _standard_name(name: str) -> str:
    """Models from TensorFlow call a layer norm's weight gamma, and its bias beta."""
    return name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")


class Bert:
    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text("utf-8"))
        require_bert(self.config)
        self.weights = {
            _standard_name(name): array.astype(np.float32, copy=False)
            for name, array in load_file(folder / "model.safetensors").items()
        }

    def _dense(self, states: np.ndarray, name: str) -> np.ndarray:
        out = states @ self.weights[f"{name}.weight"].T
        out += self.weights[f"{name}.bias"]
        return out

    def _norm(self, states: np.ndarray, name: str) -> np.ndarray:
        states -= states.mean(axis=1, keepdims=True)
        epsilon = self.config.get("layer_norm_eps", 1e-12)
        states /= np.sqrt(np.vecdot(states, states) / states.shape[1] + epsilon)[:, None]
        return (
            states * self.weights[f"{name}.LayerNorm.weight"]
            + self.weights[f"{name}.LayerNorm.bias"]
        )

    def __call__(self, ids: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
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
        return [states.reshape(texts, tokens, -1)]

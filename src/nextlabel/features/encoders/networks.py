"""A text encoder's network: its ONNX graph, or a BERT model's forward pass if it has none."""

import json
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from nextlabel.data.softmax import softmax
from nextlabel.errors import listed
from nextlabel.features.encoders.encoder import CONFIG, WEIGHTS, Encoder
from nextlabel.features.encoders.hub import Unusable
from nextlabel.io.onnx import onnx_session

BERT_SETTINGS = {
    "model_type": ("bert",),
    "hidden_act": ("gelu", "gelu_new", "gelu_pytorch_tanh", None),
    "position_embedding_type": ("absolute", None),
    "is_decoder": (False, None),
    "auto_map": (None,),  # the model brings code of its own
}
"""The values of each setting that this code follows. None is a setting that is left out."""
IDS, MASK, TYPES, POSITIONS = "input_ids", "attention_mask", "token_type_ids", "position_ids"
STATES, SENTENCE = ("last_hidden_state", "token_embeddings"), "sentence_embedding"


def require_bert(config: dict[str, Any]) -> None:
    for name, values in BERT_SETTINGS.items():
        if config.get(name) not in values:
            raise Unusable(
                f"Only a plain BERT model can be run without an ONNX file, and its {name} is "
                f"{config.get(name)!r}. Use a copy that has been exported to ONNX."
            )


def _standard_name(name: str) -> str:
    """Models from TensorFlow call a layer norm's weight gamma, and its bias beta."""
    return name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")


class Bert:
    """Without needing PyTorch."""

    def __init__(self, folder: Path) -> None:
        require_bert(config := json.loads((folder / CONFIG).read_text("utf-8")))
        self.weights = {
            _standard_name(name): array.astype(np.float32, copy=False)
            for name, array in load_file(folder / WEIGHTS).items()
        }
        self.heads, self.layers = config["num_attention_heads"], config["num_hidden_layers"]
        self.epsilon = config.get("layer_norm_eps", 1e-12)

    def _dense(self, states: np.ndarray, name: str) -> np.ndarray:
        out = states @ self.weights[f"{name}.weight"].T
        out += self.weights[f"{name}.bias"]
        return out

    def _norm(self, states: np.ndarray, name: str) -> np.ndarray:
        states -= states.mean(axis=1, keepdims=True)
        states /= np.sqrt(np.vecdot(states, states) / states.shape[1] + self.epsilon)[:, None]
        weight, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return states * weight + bias

    def _add_and_norm(self, states: np.ndarray, update: np.ndarray, name: str) -> np.ndarray:
        return self._norm(states + self._dense(update, f"{name}.dense"), name)

    def _attended(self, states: np.ndarray, name: str, mask: np.ndarray) -> np.ndarray:
        parts = (self._dense(states, f"{name}.{part}") for part in ("query", "key", "value"))
        query, key, value = (p.reshape(*mask.shape, self.heads, -1).swapaxes(1, 2) for p in parts)
        padding = np.where(mask, 0, -1e9).astype(np.float32)[:, None, None]
        attention = softmax(query @ key.swapaxes(2, 3) / query.shape[3] ** 0.5 + padding, axis=3)
        return (attention @ value).swapaxes(1, 2).reshape(states.shape)

    def __call__(self, ids: np.ndarray, mask: np.ndarray, depth: int = 0) -> list[np.ndarray]:
        """Each token's state after `depth` layers, or else after them all."""
        parts = "word", "position", "token_type"
        words, places, kinds = (self.weights[f"embeddings.{p}_embeddings.weight"] for p in parts)
        states = words[ids] + places[: ids.shape[1]] + kinds[0]
        states = self._norm(states.reshape(ids.size, -1), "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(depth or self.layers)):
            attended = self._attended(states, f"{layer}.attention.self", mask)
            states = self._add_and_norm(states, attended, f"{layer}.attention.output")
            wide = self._dense(states, f"{layer}.intermediate.dense")
            wide *= 0.5 + 0.5 * np.tanh(wide * (0.7978846 + 0.0356774 * wide * wide))  # GELU
            states = self._add_and_norm(states, wide, f"{layer}.output")
        return [states.reshape(*ids.shape, -1)]


def external_data(graph: str, files: Sequence[str]) -> list[str]:
    """Weights kept beside a graph: named after it, or, in the `onnx` folder, after their tensors."""
    home = PurePosixPath(graph).parent

    def holds_weights(path: PurePosixPath) -> bool:
        is_other = ".onnx" in path.name or path.suffix in (".json", ".txt", ".model")
        return path.parent == home and home.name == "onnx" and not is_other

    others = (name for name in files if name != graph)
    return [name for name in others if name.startswith(graph) or holds_weights(PurePosixPath(name))]


class OnnxNetwork:
    """Fed and read by the names that exporters use."""

    def __init__(self, encoder: Encoder, folder: Path) -> None:
        assert encoder.graph
        # The Hub's cache links each file to a store elsewhere, where ONNX Runtime will not look.
        weights = [folder / name for name in external_data(encoder.graph, encoder.files)]
        self.session = onnx_session(folder / encoder.graph, [*filter(Path.is_symlink, weights)])
        self.first_position = encoder.first_position
        self.inputs = {
            entry.name: entry.type.removeprefix("tensor(").rstrip(")").replace("float", "float32")
            for entry in self.session.get_inputs()
        }
        if not {IDS, MASK} <= self.inputs.keys() <= {IDS, MASK, TYPES, POSITIONS}:
            raise Unusable(
                f"Its ONNX graph takes {listed(self.inputs)}. It must take {IDS} and {MASK}, and "
                f"may take {TYPES} and {POSITIONS}."
            )
        outputs = [entry.name for entry in self.session.get_outputs()]
        # Some exporters only number the outputs, and then the token states come first.
        states = next((name for name in STATES if name in outputs), outputs[0])
        if "logits" in states:
            raise Unusable(
                "Its ONNX graph gives predictions, and no embeddings. Export it again for the task "
                "feature-extraction."
            )
        self.outputs = [states] + [SENTENCE] * (not encoder.pooling and SENTENCE in outputs)

    def __call__(self, ids: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
        """Each token's state, and then each text's vector if the graph's own pooling is used."""
        positions = np.indices(ids.shape)[1] + self.first_position
        feed = {IDS: ids, MASK: mask, TYPES: 0 * ids, POSITIONS: positions}
        given = {name: feed[name].astype(kind) for name, kind in self.inputs.items()}
        found = [np.asarray(array, np.float32) for array in self.session.run(self.outputs, given)]
        if found[0].shape[:-1] != ids.shape:
            raise Unusable("Its ONNX graph does not give a state for each token.")
        return found

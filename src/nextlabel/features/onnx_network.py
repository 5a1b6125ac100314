"""A text encoder's ONNX graph, fed and read by the names that exporters use."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from nextlabel.errors import listed
from nextlabel.features.encoder import Encoder
from nextlabel.features.encoder_files import Unusable
from nextlabel.models.thin_product import onnx_session

IDS, MASK, TYPES, POSITIONS = "input_ids", "attention_mask", "token_type_ids", "position_ids"
STATES, SENTENCE = ("last_hidden_state", "token_embeddings"), "sentence_embedding"


def external_data(graph: str, files: Sequence[str]) -> list[str]:
    """Weights kept beside a graph: named after it, or, in the `onnx` folder, after their tensors."""
    home = PurePosixPath(graph).parent

    def holds_weights(path: PurePosixPath) -> bool:
        is_other = ".onnx" in path.name or path.suffix in (".json", ".txt", ".model")
        return path.parent == home and home.name == "onnx" and not is_other

    return [
        name
        for name in files
        if name != graph and (name.startswith(graph) or holds_weights(PurePosixPath(name)))
    ]


class OnnxNetwork:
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
        found = [
            array.astype(np.float32, copy=False) for array in self.session.run(self.outputs, given)
        ]
        if found[0].shape[:-1] != ids.shape:
            raise Unusable("Its ONNX graph does not give a state for each token.")
        return found

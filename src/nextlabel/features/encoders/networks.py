"""A text encoder's network: the ONNX graph that it comes with, or one written from its weights."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from nextlabel.errors import listed
from nextlabel.features.cache import digest
from nextlabel.features.encoders.encoder import IDS, LOWER_STATES, STATES, Encoder
from nextlabel.features.encoders.hub import Unusable
from nextlabel.io.atomic import atomically
from nextlabel.io.onnx import onnx_session

MASK, TYPES, POSITIONS = "attention_mask", "token_type_ids", "position_ids"
SENTENCE = "sentence_embedding"
GRAPH_FORMAT = 1
"""Raise it with any change to the graphs that are written, since they are kept on disk."""


def external_data(graph: str, files: Sequence[str]) -> list[str]:
    """Weights kept beside a graph: named after it, or, in the `onnx` folder, after their tensors."""
    home = PurePosixPath(graph).parent

    def holds_weights(path: PurePosixPath) -> bool:
        is_other = ".onnx" in path.name or path.suffix in (".json", ".txt", ".model")
        return path.parent == home and home.name == "onnx" and not is_other

    others = (name for name in files if name != graph)
    return [name for name in others if name.startswith(graph) or holds_weights(PurePosixPath(name))]


def written_graph(encoder: Encoder, folder: Path) -> bytes:
    import onnx

    from nextlabel.features.encoders.graphs import shrunk
    from nextlabel.features.encoders.transformer import text_graph

    if encoder.graph:
        return shrunk(onnx.load(folder / encoder.graph))
    return text_graph(encoder, folder)


def _session(encoder: Encoder, folder: Path, keep: bool) -> Any:
    if encoder.graph and encoder.bits == 32:
        # The Hub's cache links each file to a store elsewhere, where ONNX Runtime will not look.
        weights = [folder / name for name in external_data(encoder.graph, encoder.files)]
        return onnx_session(folder / encoder.graph, [*filter(Path.is_symlink, weights)])
    if not keep or encoder.revision is None:
        return onnx_session(written_graph(encoder, folder))
    from huggingface_hub import constants

    # Writing a graph takes several times as long as opening it, so it is kept beside the downloads.
    key = digest(GRAPH_FORMAT, encoder, folder.name)
    kept = Path(constants.HF_ASSETS_CACHE, "nextlabel", "graphs", "default", f"{key}.onnx")
    with suppress(Exception):  # it is missing or damaged, and ONNX Runtime raises nothing narrower
        return onnx_session(kept)
    session = onnx_session(graph := written_graph(encoder, folder))
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        with atomically(kept) as draft:
            draft.write_bytes(graph)
    return session


class Network:
    """Fed and read by the names that exporters use."""

    def __init__(self, encoder: Encoder, folder: Path, keep: bool) -> None:
        """`keep` lets a graph that is written stay on disk."""
        self.session, self.first_position = _session(encoder, folder, keep), encoder.first_position
        self.inputs = {
            entry.name: entry.type.removeprefix("tensor(").rstrip(")").replace("float", "float32")
            for entry in self.session.get_inputs()
        }
        if not {IDS} <= self.inputs.keys() <= {IDS, MASK, TYPES, POSITIONS}:
            raise Unusable(
                f"Its ONNX graph takes {listed(self.inputs)}. It must take {IDS}, and may take "
                f"{MASK}, {TYPES} and {POSITIONS}."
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
        self.outputs += [LOWER_STATES] * (LOWER_STATES in outputs)

    def __call__(self, tokens: list[list[int]]) -> list[np.ndarray]:
        """Each token's state, and then the other `outputs`."""
        given = feed(tokens, self.inputs, self.first_position)
        found = [np.asarray(array, np.float32) for array in self.session.run(self.outputs, given)]
        if found[0].shape[:-1] != given[IDS].shape:
            raise Unusable("Its ONNX graph does not give a state for each token.")
        return found


def feed(
    tokens: list[list[int]], inputs: dict[str, str], first_position: int
) -> dict[str, np.ndarray]:
    """A graph's inputs, each of its type, for texts that have the same number of tokens."""
    ids = np.array(tokens)
    values = {IDS: ids, MASK: 1, TYPES: 0, POSITIONS: first_position + np.arange(ids.shape[1])}
    return {name: np.full(ids.shape, values[name], kind) for name, kind in inputs.items()}

"""Run the encoders that a folder holds."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.features.encoders.networks import feed
from nextlabel.features.encoders.text import by_length, pooled
from nextlabel.features.images import DEVIATION, IMAGES_AT_ONCE, MEAN, open_image
from nextlabel.io.onnx import SLOWER_FUSIONS

TEXT_GRAPH, IMAGE_GRAPH, TOKENS = "text.onnx", "image-{}.onnx", "tokenizer.json"


def open_graph(path: Path) -> Any:
    """On every core, unless OMP_NUM_THREADS says how many."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options, threads = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdigit() else 0
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(
        path.read_bytes(), options, ["CPUExecutionProvider"], disabled_optimizers=SLOWER_FUSIONS
    )


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)


class TextEncoder:
    def __init__(self, folder: Path, about: dict[str, Any]) -> None:
        from tokenizers import Tokenizer

        self.about, self.graph = about, open_graph(folder / TEXT_GRAPH)
        self.tokenizer = Tokenizer.from_file(str(folder / TOKENS))

    def states(self, tokens: list[list[int]]) -> Iterator[tuple[int, np.ndarray]]:
        """Each text's number and its tokens' states, in no set order."""
        for batch in by_length(list(map(len, tokens))):
            some = [tokens[at] for at in batch]
            given = feed(some, self.about["inputs"], self.about["first_position"])
            yield from zip(batch, self.graph.run([self.about["output"]], given)[0], strict=True)

    def __call__(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each text's embedding, and that of its first word."""
        texts = [self.about["prefix"] + text for text in texts]
        texts = [text.lower() for text in texts] if self.about["lower_case"] else texts
        tokens = [one.ids or [0] for one in self.tokenizer.encode_batch_fast(texts)]
        whole, opening = [np.empty(0)] * len(texts), [np.empty(0)] * len(texts)
        for at, states in self.states(tokens):
            whole[at] = pooled(self.about["pooling"], states, 0, len(states))
            opening[at] = states[min(self.about["first_word"], len(states) - 1)].copy()
        return unit_rows(np.array(whole)), unit_rows(np.array(opening, np.float32))


def read_images(cells: list[Any], side: int, graph: Any) -> np.ndarray:
    """From paths or bytes. Without a graph, the pixels. One that cannot be read is all zeros."""
    found = []
    for start in range(0, len(cells), IMAGES_AT_ONCE):
        some = cells[start : start + IMAGES_AT_ONCE]
        pixels = np.zeros((len(some), side, side, 3), np.float32)
        for at, cell in enumerate(some):
            source = Path(str(cell).strip()) if isinstance(cell, str | os.PathLike) else cell
            if image := open_image(source if isinstance(source, Path | bytes) else b"", side):
                pixels[at] = (np.asarray(image, np.float32) / 255 - MEAN) / DEVIATION
        vectors = graph.run(None, {"pixels": pixels})[0] if graph else pixels.reshape(len(some), -1)
        found.append(unit_rows(vectors) * np.reshape(pixels.any(axis=(1, 2, 3)), (-1, 1)))
    return np.concatenate(found)

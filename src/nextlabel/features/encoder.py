"""Sentence embeddings from a small pretrained model, run on the CPU with ONNX Runtime."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError, quoted
from nextlabel.notes import note
from nextlabel.pools.threads import cores, in_threads
from nextlabel.statistics.distances import unit_length

DEFAULT_NAME = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DEFAULT_MEGABYTES = 91
FILES = ("tokenizer.json", "onnx/model.onnx")
MOST_TOKENS = 256
TOKENS_AT_ONCE = 1024


@dataclass(frozen=True)
class Encoder:
    """A model on the Hugging Face Hub at one revision, or a folder, whose revision is None."""

    name: str
    revision: str | None

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """The unit-length mean of each text's token vectors."""
        tokenizer, session = _load(self)
        tokens = [encoding.ids for encoding in tokenizer.encode_batch_fast(list(texts))]
        inputs = [entry.name for entry in session.get_inputs()]

        def run(batch: list[int]) -> np.ndarray:
            ids = np.zeros((len(batch), len(tokens[batch[-1]])), np.int64)
            mask = np.zeros_like(ids)
            for line, at in enumerate(batch):
                ids[line, : len(tokens[at])], mask[line, : len(tokens[at])] = tokens[at], 1
            feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            states = session.run(None, {name: feed[name] for name in inputs})[0]
            return (mask[:, None].astype(np.float32) @ states)[:, 0]

        batches = list(_by_length([len(ids) for ids in tokens]))
        sums = np.concatenate(in_threads(run, batches))
        return unit_length(sums[np.argsort(np.concatenate(batches))])


def _by_length(lengths: list[int]) -> Iterator[list[int]]:
    """Batches of texts of like length, so that little is padding."""
    batch: list[int] = []
    for at in np.argsort(lengths, kind="stable").tolist():
        if batch and (len(batch) + 1) * lengths[at] > TOKENS_AT_ONCE:
            yield batch
            batch = []
        batch.append(at)
    yield batch


def choose_encoder(name: str | None) -> Encoder | None:
    """The encoder by that name, fetched if need be. The default gives way to n-grams if offline."""
    name = name or os.environ.get("NEXTLABEL_ENCODER") or DEFAULT_NAME
    if name.lower() == "none":
        return None
    if name == DEFAULT_NAME:
        return if_available(Encoder(name, DEFAULT_REVISION))
    is_folder = Path(name).is_dir()
    encoder = Encoder(str(Path(name).resolve()), None) if is_folder else Encoder(name, "main")
    tokenizer_file, _ = _files(encoder)
    return encoder if is_folder else Encoder(name, tokenizer_file.parent.name)


@cache
def if_available(encoder: Encoder) -> Encoder | None:
    try:
        _files(encoder)
    except NextlabelError as error:
        note(f"{error} Texts are read by their words alone, which needs more labels.")
        return None
    return encoder


@cache
def _files(encoder: Encoder) -> list[Path]:
    if encoder.revision is None:
        paths = [Path(encoder.name, name) for name in FILES]
        if not all(path.is_file() for path in paths):
            raise NextlabelError(f"The encoder folder {encoder.name} needs {' and '.join(FILES)}.")
        return paths
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        held = [
            try_to_load_from_cache(encoder.name, name, revision=encoder.revision) for name in FILES
        ]
        if all(isinstance(path, str) for path in held):
            return [Path(str(path)) for path in held]
        size = f" ({DEFAULT_MEGABYTES} MB)" * (encoder.name == DEFAULT_NAME)
        note(f"Downloading the text encoder {encoder.name}{size} from huggingface.co, once.")
        return [
            Path(hf_hub_download(encoder.name, name, revision=encoder.revision)) for name in FILES
        ]
    except Exception as error:  # the hub client passes on its HTTP library's own errors
        cause = type(error).__name__
        raise NextlabelError(
            f"Could not get {' and '.join(FILES)} of the encoder {quoted(encoder.name)} ({cause})."
        ) from error


@cache
def _load(encoder: Encoder) -> tuple[Any, Any]:
    import onnxruntime
    from tokenizers import Tokenizer

    onnxruntime.disable_telemetry_events()
    tokenizer_file, model_file = _files(encoder)
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    tokenizer.enable_truncation(MOST_TOKENS)
    tokenizer.no_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if cores() > 1 else 0  # a batch a core beats a shared batch
    return tokenizer, onnxruntime.InferenceSession(model_file, options, ["CPUExecutionProvider"])

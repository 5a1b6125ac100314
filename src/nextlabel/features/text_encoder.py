"""Run a sentence encoder on the CPU."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.features.encoder import ONNX, Encoder, folder_of
from nextlabel.pools.threads import in_threads
from nextlabel.statistics.distances import unit_length
from nextlabel.statistics.thin_product import onnx_session

MOST_TOKENS = 256
TOKENS_AT_ONCE = 1024
Network = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From token ids and their mask to token states."""


def encode_texts(encoder: Encoder, texts: Sequence[str]) -> np.ndarray:
    """The unit-length mean of each text's token states, and beside it the first word's."""
    tokenizer, network = _load(encoder)
    tokens = [encoding.ids for encoding in tokenizer.encode_batch_fast(list(texts))]

    def run(batch: list[int]) -> np.ndarray:
        ids = np.zeros((len(batch), max(len(tokens[batch[-1]]), 2)), np.int64)
        mask = np.zeros_like(ids)
        for line, at in enumerate(batch):
            ids[line, : len(tokens[at])], mask[line, : len(tokens[at])] = tokens[at], 1
        states = network(ids, mask)
        sums = (mask[:, None].astype(np.float32) @ states)[:, 0]
        return np.hstack([unit_length(sums), unit_length(states[:, 1])])

    batches = list(_by_length([len(ids) for ids in tokens]))
    return np.concatenate(in_threads(run, batches))[np.argsort(np.concatenate(batches))]


def _by_length(lengths: list[int]) -> Iterator[list[int]]:
    """Batches of texts of like length, so that little is padding."""
    batch: list[int] = []
    for at in np.argsort(lengths, kind="stable").tolist():
        if batch and (len(batch) + 1) * lengths[at] > TOKENS_AT_ONCE:
            yield batch
            batch = []
        batch.append(at)
    yield batch


@cache
def _load(encoder: Encoder) -> tuple[Any, Network]:
    from tokenizers import Tokenizer

    from nextlabel.features.bert import Bert

    folder = folder_of(encoder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(MOST_TOKENS)
    tokenizer.no_padding()
    return tokenizer, _onnx(folder) if encoder.files == ONNX else Bert(folder)


def _onnx(folder: Path) -> Network:
    session = onnx_session(folder / ONNX[0])
    wanted = [entry.name for entry in session.get_inputs()]

    def network(ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        return session.run(None, {name: feed[name] for name in wanted})[0]

    return network

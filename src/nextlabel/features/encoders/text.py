"""Run a sentence encoder on the CPU, and pool its tokens as sentence-transformers' modules do."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from nextlabel.data.linalg import unit_length
from nextlabel.data.parallel import in_threads
from nextlabel.features.encoders.encoder import CONFIG, LOWER_STATES, TOKENIZER, WEIGHTS, Encoder
from nextlabel.features.encoders.hub import Unusable, folder_of, reading
from nextlabel.features.encoders.networks import SENTENCE, Network

TOKENS_AT_ONCE = 384
"""A larger batch is slower, as its states no longer fit the processor's cache."""
NORMALIZE = "normalize"
Layer = Callable[[np.ndarray], np.ndarray]
POOLINGS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "cls": lambda states, _: states[0],
    "max": lambda states, _: states.max(axis=0),
    "mean": lambda states, _: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states, _: states.sum(axis=0) / len(states) ** 0.5,
    "weightedmean": lambda states, places: np.average(states, axis=0, weights=places + 1),
    "lasttoken": lambda states, _: states[-1],
}
"""Each takes states whose first axis is the tokens, and those tokens' places in the text."""
ACTIVATIONS: dict[str, Layer] = {
    "Identity": lambda rows: rows,
    "Tanh": np.tanh,
    "ReLU": lambda rows: np.maximum(rows, 0),
}


@cache
def load_text_model(encoder: Encoder) -> "TextModel":
    folder = folder_of(encoder)
    with reading(folder):
        return TextModel(encoder, folder)


class TextModel:
    def __init__(self, encoder: Encoder, folder: Path, keep_graph: bool = True) -> None:
        from tokenizers import Tokenizer

        self.encoder, self.folder = encoder, folder
        self.embedded: dict[bytes, np.ndarray] = {}
        """By digest, what it has embedded that no folder keeps."""
        self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self.tokenizer.enable_truncation(encoder.most_tokens)
        self.tokenizer.no_padding()
        self.network = Network(encoder, folder, keep_graph)
        self.layers = [load_layer(folder, name) for name in encoder.layers]
        self.first_word = self._length_of(encoder.prefix.rstrip()) if encoder.prefix else 1
        is_left_out = encoder.prefix and not encoder.pools_prefix
        self.first_pooled = self._length_of(encoder.prefix) if is_left_out else 0

    def _length_of(self, prefix: str) -> int:
        """Its tokens, without the one that ends every text."""
        special = self.tokenizer.encode(prefix).special_tokens_mask
        return len(special) - sum(special[-1:])

    def try_out(self) -> None:
        """Run it on the extremes of what it may be given: the length, the batch and the token."""
        last = self.tokenizer.get_vocab_size(with_added_tokens=False) - 1
        with reading(self.folder):
            for batch in ([[last] * self.encoder.most_tokens], self._tokens(["", ""])):
                if not np.isfinite(self._embedded(batch)).all():
                    raise Unusable("It gives embeddings that are not finite numbers.")

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Each text's unit-length embedding, and beside it that of its first word alone."""
        tokens = self._tokens(texts)
        batches = list(by_length([len(ids) for ids in tokens]))
        found = in_threads(lambda batch: self._embedded([tokens[at] for at in batch]), batches)
        return np.concatenate(found)[np.argsort(np.concatenate(batches))]

    def _tokens(self, texts: Sequence[str]) -> list[list[int]]:
        texts = [self.encoder.prefix + text for text in texts]
        texts = [text.lower() for text in texts] if self.encoder.lower_case else texts
        return [encoding.ids or [0] for encoding in self.tokenizer.encode_batch_fast(texts)]

    def _embedded(self, batch: list[list[int]]) -> np.ndarray:
        states, *more = self.network(batch)
        named, length = dict(zip(self.network.outputs[1:], more, strict=True)), states.shape[1]
        if (whole := named.get(SENTENCE)) is None:
            whole = self._pooled(states, self.first_pooled, length)
        lower = named.get(LOWER_STATES, states)
        opening = self._pooled(lower, self.first_word, min(length, self.first_word + 1))
        if opening.shape != whole.shape:  # a graph's own dense layer cannot be put to one word
            opening = whole
        return np.hstack([unit_length(whole), unit_length(opening)])

    def _pooled(self, states: np.ndarray, start: int, stop: int) -> np.ndarray:
        vectors = pooled(self.encoder.pooling or ("mean",), states.swapaxes(0, 1), start, stop)
        for layer in self.layers:
            vectors = layer(vectors)
        return vectors[:, : self.encoder.width]


def by_length(lengths: list[int]) -> Iterator[list[int]]:
    """Batches of texts of just the same length. With no padding, a text's batch cannot change it.

    >>> list(by_length([150, 7, 150, 150, 7]))
    [[1, 4], [0, 2], [3]]
    """
    batch: list[int] = []
    for at in np.argsort(lengths, kind="stable").tolist():
        is_full = (len(batch) + 1) * lengths[at] > TOKENS_AT_ONCE
        if batch and (is_full or lengths[at] > lengths[batch[0]]):
            yield batch
            batch = []
        batch.append(at)
    if batch:
        yield batch


def pooled(modes: tuple[str, ...], states: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The tokens from `start` to `stop`, or the last if there are too few to have any there."""
    start = min(start, stop - 1)
    parts = [POOLINGS[mode](states[start:stop], np.arange(start, stop)) for mode in modes]
    return np.concatenate(parts, axis=-1, dtype=np.float32)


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

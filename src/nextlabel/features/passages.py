"""Read a text that is longer than the encoder's window, a passage at a time.

A shipped folder runs this too, so it needs only NumPy.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

LONGEST_TEXT, PIECES = 20_000, 10
"""In characters. It bounds the cost of a row."""
BYTES_A_TOKEN = 4
SHORTEST_PASSAGE, LONGEST_PASSAGE = 24, 200
SENTENCE_END = re.compile(r"""\n|(?<=[.!?\u061f\u0964])["')\]]* |(?<=\u3002)""")
FOCUS, STANDOUT_WEIGHT, NEAREST = 2.0, 0.5, 20
"""A sentence is compared with the nearest so many. The focus is per deviation of that likeness."""
PASSAGES_AT_ONCE = 2048


def sentences(text: str) -> list[str]:
    """A fragment is joined to what follows, and a long sentence is cut at spaces."""
    found, start = list[str](), 0
    for end in [*(match.end() for match in SENTENCE_END.finditer(text)), len(text)]:
        size = len(text[start:end].encode())
        if size >= SHORTEST_PASSAGE or end == len(text):
            found += _cut(text[start:end], -(-size // LONGEST_PASSAGE))
            start = end
    found = [" ".join(one.split()) for one in found if one.strip()]
    if len(found) > 1 and len(found[-1].encode()) < SHORTEST_PASSAGE:
        found[-2:] = [" ".join(found[-2:])]
    return found


def _cut(text: str, pieces: int) -> list[str]:
    places = (at * len(text) // pieces for at in range(1, pieces))
    ends = [max(text.find(" ", at, at + SHORTEST_PASSAGE), at) for at in places]
    return [text[start:end] for start, end in pairwise([0, *ends, len(text)])]


def shortened(text: str) -> str:
    """Of a text that is too long to read: its start, its end, and pieces evenly between."""
    if len(text) <= LONGEST_TEXT:
        return text
    edge = LONGEST_TEXT // 4
    starts = np.linspace(edge, len(text) - edge, PIECES, endpoint=False).astype(int).tolist()
    middle = (text[start : start + 2 * edge // PIECES - 2] for start in starts)
    return "\n".join([text[:edge], *middle, text[-edge:]])


def is_long(text: str, most_tokens: int) -> bool:
    return len(text.encode()) > BYTES_A_TOKEN * most_tokens


def passages_of(text: str, most_tokens: int) -> list[str]:
    """The text itself, for as much as the window holds; and if it may hold less, its sentences."""
    start = text[: 2 * BYTES_A_TOKEN * most_tokens].replace("\n", " ")
    return [start, *sentences(text)] if is_long(text, most_tokens) else [start]


def embed_whole(
    texts: Sequence[str], encode: Callable[[list[str]], np.ndarray], most_tokens: int
) -> np.ndarray:
    """`encode` gives two vectors side by side for each text: its meaning, and its form.

    A long text's second vector is of the sentences that are least like its others. In a mean, the
    one sentence that decides the label would be lost among a hundred.
    """
    found: list[np.ndarray] = []
    parts = (passages_of(text, most_tokens) for text in texts)
    while some := _next_batch(parts):
        places = {text: at for at, text in enumerate(dict.fromkeys(chain.from_iterable(some)))}
        vectors = encode(list(places))
        found += (_pooled(vectors[[places[one] for one in own]], own, most_tokens) for own in some)
    return np.array(found)


def _next_batch(parts: Iterator[list[str]]) -> list[list[str]]:
    batch, size = list[list[str]](), 0
    while size < PASSAGES_AT_ONCE and (own := next(parts, None)):
        batch.append(own)
        size += len(own)
    return batch


def _pooled(vectors: np.ndarray, passages: list[str], most_tokens: int) -> np.ndarray:
    if len(passages) < 3:
        return vectors[0]
    meanings = np.hsplit(vectors, 2)[0]
    start, each = meanings[0], meanings[1:]
    sizes = np.array([len(passage.encode()) for passage in passages[1:]], np.float32)
    likeness = np.sort(each @ each.T, axis=1)[:, -1 - NEAREST : -1].mean(axis=1)
    standout = _unit(np.exp(FOCUS * (likeness.min() - likeness) / (likeness.std() + 1e-6)) @ each)
    # Read together, sentences say more than apart. The start counts for as much as it covers.
    whole = _unit(sizes @ each) + start * (BYTES_A_TOKEN * most_tokens / sizes.sum())
    return np.concatenate([_unit(whole + STANDOUT_WEIGHT * standout), standout])


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)

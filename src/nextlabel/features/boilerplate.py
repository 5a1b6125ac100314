"""Find the passages that many rows share word for word, such as a system prompt or a footer.

Runs of words that occur in just the same rows make a *block*. Only a long block is boilerplate,
since a short remark that many people make may be what decides the label.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nextlabel.features.ngrams import TOKEN
from nextlabel.features.texts import prompt_and_rest

RUN = 5
"""Words that are matched together. Punctuation counts as words."""
NEARLY_ALL, MANY, MANY_PROMPTS, FEWEST_ROWS = 0.95, 0.1, 0.01, 3
SHORTEST_IN_ALL, SHORTEST_BLOCK = 5, 20
"""In distinct runs."""
TRACE_WORDS, MOST_PASSAGES = 8, 200
SAMPLED_ROWS, SAMPLED_CHARACTERS, LONGEST_SEARCHED = 400, 2**21, 2**16
TOKENS = re.compile(TOKEN)
MIXING = np.random.default_rng(0).integers(2**64, size=RUN + SAMPLED_ROWS, dtype=np.uint64)


class Shared(NamedTuple):
    text: str
    block: int
    """0 is that of nearly all rows."""


def find_boilerplate(rows: Sequence[Sequence[str]]) -> list[dict[str, str]]:
    """For each column of some rows' cells: its passages, longest first, each with its *trace*.

    Which of several passages a row has may matter, so a block that only some rows have leaves its
    first words as a trace. A system prompt leaves none.
    """
    rows = list(dict.fromkeys(map(tuple, rows)))[:SAMPLED_ROWS]  # copies would share everything
    sizes = np.cumsum([sum(min(len(cell), LONGEST_SEARCHED) for cell in row) for row in rows])
    found = []
    for cells in zip(*rows[: sizes.searchsorted(SAMPLED_CHARACTERS) + 1], strict=True):
        prompts, others = zip(*map(prompt_and_rest, cells), strict=True)
        traces = dict.fromkeys((one.text for one in _shared(prompts, MANY_PROMPTS, joins=True)), "")
        traced = {0}
        for text, block in sorted(_shared(others, MANY), key=lambda one: -len(one.text)):
            end = [word.end() for word in TOKENS.finditer(text)][:TRACE_WORDS][-1]
            traces[text] = "" if block in traced else text[:end]
            traced.add(block)
        found.append(dict(sorted(traces.items(), key=lambda one: -len(one[0]))[:MOST_PASSAGES]))
    return found


def _shared(texts: Sequence[str], share: float, *, joins: bool = False) -> list[Shared]:
    """The passages that at least that share of the texts have. If it `joins`, also those that
    blocks make together, so that nothing is left between them."""
    edge = LONGEST_SEARCHED // 2
    texts = [t if len(t) <= 2 * edge else f"{t[:edge]}\n{t[-edge:]}" for t in texts]
    words = [list(TOKENS.finditer(text)) for text in texts]
    runs = [_runs([word[0] for word in own]) for own in words]
    fewest = max(share * len(texts), FEWEST_ROWS)
    if not (blocks := _blocks(runs, fewest)):
        return []
    counts = Counter[Shared]()
    for text, own, keys in zip(texts, words, runs, strict=True):
        found = [blocks.get(key) for key in keys.tolist()]
        joined = [one and (1, 0) for one in found] if joins else []
        stretches = [*_stretches(found), *_stretches(joined)]
        counts.update(
            dict.fromkeys(
                (Shared(text[own[a].start() : own[b].end()], block) for a, b, block in stretches), 1
            )
        )
    return [one for one, rows in counts.items() if rows >= min(fewest / 2, FEWEST_ROWS, len(texts))]


def _runs(words: list[str]) -> np.ndarray:
    """A key for the run that starts at each word."""
    keys = np.array([crc32(word.encode()) for word in words], np.uint64)
    return sliding_window_view(keys, RUN) @ MIXING[:RUN] if len(keys) >= RUN else keys[:0]


def _blocks(runs: list[np.ndarray], fewest: float) -> dict[int, tuple[int, int]]:
    """For each run that is boilerplate: how many rows have it, and its block."""
    distinct = list(map(np.unique, runs))
    keys, places, rows = np.unique(
        np.concatenate(distinct), return_inverse=True, return_counts=True
    )
    marks = np.zeros(len(keys), np.uint64)  # equal for runs that are in the same rows
    np.add.at(marks, places, MIXING[RUN : RUN + len(runs)].repeat(list(map(len, distinct))))
    marks[is_in_all := rows >= max(NEARLY_ALL * len(runs), 2)] = 0
    blocks = defaultdict(list)
    for at in np.flatnonzero(is_in_all | (rows >= fewest)).tolist():
        blocks[int(marks[at])].append(at)
    return {
        int(keys[at]): (int(rows[at]) if block else len(runs), block)
        for block, own in blocks.items()
        if len(own) >= (SHORTEST_BLOCK if block else SHORTEST_IN_ALL)
        for at in own
    }


def _stretches(runs: list[tuple[int, int] | None]) -> Iterator[tuple[int, int, int]]:
    """The first and last word of each passage, and its block. A word goes by its commonest run."""
    covering = (runs[max(at - RUN + 1, 0) : at + 1] for at in range(len(runs) + RUN - 1))
    start = 0
    for found, words in groupby(max(filter(None, some), default=None) for some in covering):
        size = len(list(words))
        if found and size >= RUN:
            yield start, start + size - 1, found[1]
        start += size

"""The model's label for every row, a span at a time, so that an interrupted pass can go on."""

from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from nextlabel.data.parallel import waves
from nextlabel.data.pool import Pool
from nextlabel.features.cache import digest, drop_outdated, load_arrays, save_arrays
from nextlabel.features.corpus import Corpus
from nextlabel.notes import counted, detail, progress
from nextlabel.tasks.fitting import Fitter, Snapshot


def predictions(fitter: Fitter, snapshot: Snapshot, corpus: Corpus, of: object) -> np.ndarray:
    """`(2, rows)`: each row's value and its certainty. `of` must differ whenever the rows do."""
    verdicts, cache = fitter.verdicts(snapshot, corpus), snapshot.corpus.cache
    spans = verdicts.spans()
    if len(spans) == 1 or cache is None or snapshot.record is None:
        return verdicts.map(np.asarray).T
    key = digest(
        version("nextlabel"), snapshot.version, snapshot.record.settings, verdicts.span, of
    )
    drop_outdated(folder := cache / f"predicted-{key}")
    found = np.empty((len(corpus), 2))
    left = [span for span in spans if not _restored(folder, span, found)]
    if done := len(corpus) - sum(span.stop - span.start for span in left):
        detail(f"This model has predicted {counted(done, 'row')} before.")
    title = f"Predicting {counted(len(corpus) - done, 'row')}"
    with progress(title, len(left), shown=bool(left)) as advance:
        for some in waves(left):
            parts = verdicts.visit(some, partial(_within, verdicts))
            for span, part in zip(some, parts, strict=True):
                found[span] = part
                save_arrays(folder / str(span.start), {"verdicts": part})
            advance(len(some))
    return found.T


def _within(verdicts: Pool, span: slice) -> np.ndarray:
    return np.concatenate(
        verdicts.subset(np.arange(span.start, span.stop)).each_block(lambda rows, _: rows)
    )


def _restored(folder: Path, span: slice, found: np.ndarray) -> bool:
    if stored := load_arrays(folder / str(span.start), ["verdicts"]):
        found[span] = stored["verdicts"]
    return bool(stored)

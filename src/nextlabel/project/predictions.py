"""The model's label for every row, a span at a time, so that an interrupted pass can go on."""

from importlib.metadata import version
from pathlib import Path

import numpy as np

from nextlabel.features.cache import digest, drop_outdated, load_arrays, save_arrays
from nextlabel.features.corpus import Corpus
from nextlabel.loop.fitting import Snapshot, likeliest, likeliest_of
from nextlabel.notes import counted, detail, progress
from nextlabel.pools.pool import Pool
from nextlabel.pools.spreading import waves

NAMES = ("places", "confidence")


def predictions(snapshot: Snapshot, corpus: Corpus, of: object) -> tuple[np.ndarray, np.ndarray]:
    """As `likeliest`. `of` must differ whenever the rows do."""
    trained = snapshot.trained
    assert trained is not None
    inputs = Pool(trained.view.of(corpus).data, threaded=trained.model.threaded)
    spans, cache = inputs.spans(), snapshot.corpus.cache
    if len(spans) == 1 or cache is None or snapshot.record is None:
        return likeliest(trained, corpus)
    key = digest(version("nextlabel"), snapshot.version, snapshot.record.settings, inputs.span, of)
    drop_outdated(folder := cache / f"predicted-{key}")
    places, confidence = np.empty(len(corpus), np.int32), np.empty(len(corpus), np.float32)
    left = [span for span in spans if not _restored(folder, span, places, confidence)]
    if done := len(corpus) - sum(span.stop - span.start for span in left):
        detail(f"{counted(done, 'row')} were predicted by this model before.")
    proba = trained.proba(corpus)

    def predict(span: slice) -> tuple[np.ndarray, np.ndarray]:
        return likeliest_of(proba.subset(np.arange(span.start, span.stop)), is_probability)

    is_probability = trained.model.gives_probabilities
    with progress(
        f"Predicting {counted(len(corpus) - done, 'row')}", len(left), shown=bool(left)
    ) as advance:
        for some in waves(left):
            for span, found in zip(some, inputs.visit(some, predict), strict=True):
                places[span], confidence[span] = found
                save_arrays(
                    folder / str(span.start),
                    dict(zip(NAMES, (places[span], confidence[span]), strict=True)),
                )
            advance(len(some))
    return places, confidence


def _restored(folder: Path, span: slice, places: np.ndarray, confidence: np.ndarray) -> bool:
    if found := load_arrays(folder / str(span.start), NAMES):
        places[span], confidence[span] = found.values()
    return bool(found)

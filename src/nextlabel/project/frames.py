"""A project's rows as a frame to write out."""

import numpy as np
import polars as pl

from nextlabel.features.corpus import Corpus
from nextlabel.features.frames import as_frame
from nextlabel.pools.containers import is_frame, is_numeric, take
from nextlabel.project.importing import OWN_COLUMNS


def project_frame(corpus: Corpus, positions: np.ndarray | None = None) -> pl.DataFrame:
    """A matrix has no cells worth showing, so its rows go by their ids alone."""
    if is_numeric(corpus.rows) and not is_frame(corpus.rows):
        return pl.DataFrame()
    frame = as_frame(corpus.rows if positions is None else take(corpus.rows, positions))
    return frame.drop(OWN_COLUMNS, strict=False)

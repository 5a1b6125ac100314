"""A labelled file as the rows and labels of a simulation."""

from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.features.corpus import Corpus, checked_features
from nextlabel.features.plan import Wishes
from nextlabel.files.cells import as_text
from nextlabel.files.read import read_matrix, read_table
from nextlabel.files.table import ReadOptions
from nextlabel.notes import counted, note
from nextlabel.pools.ids import Ids
from nextlabel.tasks.classes import Classes, is_blank


def labelled_rows(
    file: Path, reading: ReadOptions, wishes: Wishes, features: Path | None, encoder: str | None
) -> tuple[Corpus, list[Any]]:
    frame = read_table(file, reading).frame
    wishes = wishes.resolved(frame.columns)
    cells = as_text(frame[str(wishes.label)]).to_list()
    kept = np.flatnonzero([not is_blank(cell) for cell in cells])
    if len(kept) < len(cells):
        note(f"Passing over {counted(len(cells) - len(kept), 'row')} without a label.")
    classes = Classes()
    for key, name in enumerate(classes.unknown(cells[at] for at in kept)):
        classes.apply("add", key, name)
    given = None if features is None else checked_features(read_matrix(features), len(frame))[kept]
    corpus = Corpus(frame[kept], Ids(len(kept)), given, encoder, wishes=wishes, from_file=True)
    return corpus, [classes.names[classes.parse(cells[at])] for at in kept]

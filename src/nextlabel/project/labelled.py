"""A labelled file as the rows and labels of a simulation."""

from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.features.corpus import Corpus
from nextlabel.features.plan import Wishes
from nextlabel.files.folder import root_of
from nextlabel.files.read import read_table
from nextlabel.files.table import ReadOptions
from nextlabel.notes import counted, note
from nextlabel.pools.ids import Ids
from nextlabel.project.importing import incoming
from nextlabel.tasks.classes import Classes, is_blank


def labelled_rows(
    file: Path, reading: ReadOptions, wishes: Wishes, features: Path | None, encoder: str | None
) -> tuple[Corpus, list[Any]]:
    table = read_table(file, reading)
    wishes = wishes.resolved(table.frame.columns).for_source(file)
    rows = incoming(table, None, wishes.label, features)
    labels = rows.labels or []
    kept = np.flatnonzero([not is_blank(label) for label in labels])
    if len(kept) < len(labels):
        note(f"Passing over {counted(len(labels) - len(kept), 'row')} without a label.")
    classes = Classes()
    for key, name in enumerate(classes.unknown(labels[at] for at in kept)):
        classes.apply("add", key, name)
    given = None if rows.given is None else rows.given[kept]
    corpus = Corpus(
        rows.frame[kept],
        Ids(len(kept)),
        given,
        encoder,
        wishes=wishes,
        root=str(root_of(file)),
        from_file=True,
    )
    return corpus, [classes.names[classes.parse(labels[at])] for at in kept]

"""A labelled file as the rows and labels of a simulation."""

from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.data.ids import Ids
from nextlabel.features.corpus import Corpus
from nextlabel.features.plan import ColumnRoles
from nextlabel.io.folder import root_of
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions
from nextlabel.learner.importing.incoming import incoming
from nextlabel.notes import counted, note
from nextlabel.tasks.classification.classes import Classes, declared, is_blank
from nextlabel.tasks.kinds import CLASSES
from nextlabel.tasks.preference.pairs_from_table import pairs_from_table


def labelled_rows(
    file: Path,
    reading: ReadOptions,
    roles: ColumnRoles,
    features: Path | None,
    encoder: str | None,
    task: str,
    classes: list[str],
) -> dict[str, Any]:
    """As `simulate` takes them."""
    table = read_table(file, reading)
    roles = roles.resolved(table.frame.columns).for_source(file)
    rows = incoming(file, table, None, roles.label, features, classes, task)
    labels = rows.labels or []
    kept = np.flatnonzero([not is_blank(label) for label in labels])
    if len(kept) < len(labels):
        note(f"Passing over {counted(len(labels) - len(kept), 'row')} without a label.")
    given = None if rows.given is None else rows.given[kept]
    corpus = Corpus(
        rows.frame[kept],
        Ids(len(kept)),
        given,
        encoder,
        roles=roles,
        root=str(root_of(file)),
        from_file=True,
    )
    labels = [labels[at] for at in kept]
    if task == CLASSES:
        known = Classes()
        for key, name in enumerate(declared(rows.classes) or known.unknown(labels)):
            known.apply("add", key, name)
        labels = [known.names[known.parse(label)] for label in labels]
    return {"X": corpus, "y": labels, "task": task}


def labelled_pairs(
    file: Path, reading: ReadOptions, roles: ColumnRoles, columns: list[str], encoder: str | None
) -> dict[str, Any]:
    table = read_table(file, reading)
    paired = pairs_from_table(table, columns, roles.resolved(table.frame.columns))
    frame, labels = paired.table.frame, paired.labels or []
    kept = np.flatnonzero([not is_blank(label) for label in labels])
    corpus = Corpus(
        frame,
        Ids(len(frame)),
        None,
        encoder,
        roles=paired.roles,
        root=str(root_of(file)),
        from_file=True,
    )
    return {
        "X": corpus,
        "y": [labels[at] for at in kept],
        "pairs": paired.pairs[kept],
        "group": paired.roles.group,
    }

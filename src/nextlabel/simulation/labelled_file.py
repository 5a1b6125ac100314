"""A labelled file as the rows and labels of a simulation."""

from itertools import chain
from typing import Any

import numpy as np

from nextlabel.data.ids import Ids
from nextlabel.data.labels import declared, is_blank, map_distinct
from nextlabel.features.corpus import Corpus
from nextlabel.io.folder import root_of
from nextlabel.io.read import read_table
from nextlabel.learner.importing.create import ProjectConfig, source_of
from nextlabel.learner.importing.incoming import incoming
from nextlabel.notes import counted, note
from nextlabel.project import Classes
from nextlabel.tasks.base import make_task, new_task


def labelled_file(config: ProjectConfig) -> dict[str, Any]:
    """As `simulate` takes them."""
    config, table = config.suited_to(read_table(config.file, config.reading))
    file, task = config.file, new_task(config.task)
    source = source_of(task, table, config.roles, config.pair, config.features)
    columns, roles = task.columns_class(task), source.roles
    rows = incoming(
        file, source.table, columns, None, roles.label_columns, config.features, config.classes
    )
    labels = source.labels or rows.labels or []
    kept = np.flatnonzero([not is_blank(label) for label in labels])
    if len(kept) < len(labels):
        note(f"Ignoring {counted(len(labels) - len(kept), 'row')} without a label.")
    labels, frame, given, pairs = [labels[at] for at in kept], rows.frame, rows.given, source.pairs
    if pairs is not None:
        pairs = pairs[kept]
    else:
        frame, given = frame[kept], None if given is None else given[kept]
        named = declared(rows.classes) or Classes().unknown(
            chain.from_iterable(map(task.names_in, labels))
        )
        task = make_task(task.settings, Classes(named))
        labels = map_distinct(lambda label: task.name_of(task.parse(label)), labels)
    corpus = Corpus(
        frame,
        Ids(len(frame)),
        given,
        config.encoder,
        roles=roles,
        root=str(root_of(file)),
        from_file=True,
    )
    return {"X": corpus, "y": labels, "task": config.task, "pairs": pairs, "group": roles.group}

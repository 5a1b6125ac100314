"""Make a project from a file."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.features.plan import Wishes
from nextlabel.files.folder import root_of
from nextlabel.files.read import read_table
from nextlabel.files.table import ReadOptions
from nextlabel.ledger.answers import record_answers
from nextlabel.ledger.classes import seek, with_its_opposite
from nextlabel.ledger.records import Answer
from nextlabel.project.importing import incoming
from nextlabel.store.parts import FILE
from nextlabel.store.store import Store, check_free


def create_project(
    file: Path,
    folder: Path,
    *,
    classes: Sequence[Any] | None,
    wishes: Wishes,
    reading: ReadOptions,
    features: Path | None,
    encoder: str | None,
    find: str | None,
    audit: float,
    seed: int,
) -> Store:
    """The project appears whole or not at all; its features are computed afterwards."""
    check_free(folder)
    table = read_table(file, reading)
    wishes = wishes.resolved(table.frame.columns).for_source(file)
    if find and not classes and not wishes.label:
        classes = with_its_opposite(find)
    rows = incoming(table, wishes.id, wishes.label, features, classes or ())
    settings = {
        "container": {"kind": FILE},
        "given_features": features is not None,
        "encoder": encoder,
        "wishes": asdict(wishes),
    }
    with Store.creating(folder, classes, audit, seed, root_of(file), **settings) as draft:
        positions = np.arange(len(rows.frame))
        draft.add_rows(rows.frame, positions, rows.ids, rows.given, file.name)
        if rows.labels is not None:
            like = Answer(0, "label", None, "import", origin=file.name)
            record_answers(draft.ledger, positions.tolist(), rows.labels, table.place, like)
            draft.ledger.set(
                closed_classes=bool(classes) or len(draft.ledger.state.classes.names) > 1
            )
        if find:
            seek(draft.ledger, find)
        draft.replan()
    return Store.open(folder)


def change_columns(store: Store, encoder: str | None, **changes: Any) -> None:
    """Learn from other columns, or with another encoder. Labels are not touched."""
    with store.ledger.writing() as state:
        if not store.corpus.from_file or store.corpus.given is not None:
            raise NextlabelError(
                "This project's features were given to it, or it was made in Python."
            )
        asked = Wishes(**changes).resolved(store.corpus.rows.columns)
        wishes = state.settings["wishes"] | {name: getattr(asked, name) for name in changes}
        store.ledger.set(wishes=wishes, encoder=encoder or state.settings["encoder"])
        store.replan()

"""Make a project from a file."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.features.plan import Wishes, require_some
from nextlabel.files.folder import root_of
from nextlabel.files.table import ReadOptions, Table
from nextlabel.ledger.answers import record_answers
from nextlabel.ledger.classes import seek, with_its_opposite
from nextlabel.ledger.records import Answer
from nextlabel.project.importing import incoming
from nextlabel.project.large import read_large
from nextlabel.store.parts import FILE
from nextlabel.store.store import Store, check_free


@dataclass(frozen=True)
class Blueprint:
    """What the user says of a project that is to be made."""

    file: Path
    folder: Path
    classes: Sequence[Any] = ()
    wishes: Wishes = field(default_factory=Wishes)
    reading: ReadOptions = field(default_factory=ReadOptions)
    features: Path | None = None
    encoder: str | None = None
    find: str | None = None
    audit: float = 0.15
    seed: int = 0

    def read(self) -> Table:
        check_free(self.folder)
        return read_large(self.file, self.reading)

    def wishes_for(self, table: Table) -> Wishes:
        return self.wishes.resolved(table.frame.columns).for_source(self.file)


def create_project(blueprint: Blueprint, table: Table, *, fetch: bool = True) -> Store:
    """The project appears whole or not at all; its features are computed afterwards.

    Unless `fetch`, the default encoder too is left until the features are first needed.
    """
    file, folder, classes = blueprint.file, blueprint.folder, blueprint.classes
    wishes = blueprint.wishes_for(table)
    if blueprint.find and not classes and not wishes.label:
        classes = with_its_opposite(blueprint.find)
    rows = incoming(table, wishes.id, wishes.label, blueprint.features, classes)
    settings = {
        "container": {"kind": FILE},
        "given_features": blueprint.features is not None,
        "encoder": blueprint.encoder,
        "wishes": asdict(wishes),
    }
    with Store.creating(
        folder, classes, blueprint.audit, blueprint.seed, root_of(file), **settings
    ) as draft:
        positions = np.arange(len(rows.frame))
        draft.add_rows(rows.frame, positions, rows.ids, rows.given, file.name)
        if rows.labels is not None:
            like = Answer(0, "label", None, "import", origin=file.name)
            record_answers(draft.ledger, range(len(positions)), rows.labels, table.place, like)
            draft.ledger.set(
                closed_classes=bool(classes) or len(draft.ledger.state.classes.names) > 1
            )
        if blueprint.find:
            seek(draft.ledger, blueprint.find)
        if fetch or blueprint.encoder:
            draft.replan()
        elif rows.given is None:
            require_some(draft.corpus.plan())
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

"""A project: a store, with the parts that its kind of answer supplies."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextlabel.errors import NextlabelError, number_within, whole_number
from nextlabel.features.corpus import Corpus
from nextlabel.features.encoders.choice import check_encoder
from nextlabel.io.atomic import atomically
from nextlabel.io.folder import path_from
from nextlabel.project import Capability, Ledger, Settings
from nextlabel.project.class_changes import add_classes
from nextlabel.project.records import Arrival
from nextlabel.project.store import Store
from nextlabel.tasks.base import Task, make_task, open_ledger, task_of
from nextlabel.tasks.columns import Columns
from nextlabel.tasks.registry import task_class

if TYPE_CHECKING:
    from nextlabel.tasks.trainer import Trainer

MOST_AUDIT = 0.9


def check_free(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise NextlabelError(
            f"{folder} already exists, and is left as it is. Go on with it, or choose another name."
        )


def checked_audit(share: Any) -> float:
    if MOST_AUDIT < (found := number_within("audit", share, 0, 1)) < 1:
        raise NextlabelError(
            f"audit must be {MOST_AUDIT} or less, or else 1 if only the shares are wanted: got {found:g}."
        )
    return found


class Project:
    def __init__(self, store: Store) -> None:
        self.store, self.ledger = store, store.ledger
        self.questions = self.task.questions_class(store)
        self.estimator: Any = None
        """The user's own model, to be set before the trainer is first used."""
        self.frozen_models: dict[str, dict[str, bytes]] = {}
        """Without a folder, the files of the models whose promises are being tested."""

    @classmethod
    def open(cls, folder: Path) -> "Project":
        return cls(Store(open_ledger(folder), folder.absolute()))

    @classmethod
    def in_memory(
        cls, corpus: Corpus, settings: Settings, classes: Sequence[Any] = ()
    ) -> "Project":
        ledger = Ledger(None, make_task, create=True)
        _begin(ledger, settings, classes)
        ledger.add_arrival(Arrival(len(corpus), None, None))
        return cls(Store(ledger, None, corpus))

    @classmethod
    @contextmanager
    def creating(
        cls, folder: Path, settings: Settings, classes: Sequence[Any], root: Path
    ) -> Iterator["Project"]:
        """A new project, which appears at `folder` only if the block ends well."""
        check_free(folder)
        check_encoder(settings.encoder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with atomically(folder) as draft:
            draft.mkdir(0o700)  # the rows may come from a file that only this user can read
            (draft / "rows").mkdir()
            store = Store(ledger := Ledger(draft, make_task, create=True), draft)
            try:
                # Relative, so that a project and its images can be moved together.
                _begin(ledger, replace(settings, root=path_from(draft, root)), classes)
                yield cls(store)
            finally:
                store.unload()  # Windows moves no folder in which a file is still mapped
                ledger.close()

    @property
    def task(self) -> Task:
        return task_of(self.ledger.state)

    @property
    def columns(self) -> Columns:
        return self.task.columns_class(self.task)

    @cached_property
    def trainer(self) -> "Trainer":
        return self.task.trainer_class(self.questions, self.task.target_class(), self.estimator)


def _begin(ledger: Ledger, settings: Settings, classes: Sequence[Any]) -> None:
    task = task_class(settings.task)
    settings = replace(
        settings,
        project=f"nl-{secrets.token_hex(5)}",
        audit=checked_audit(settings.audit),
        seed=whole_number("seed", settings.seed),
        closed_classes=bool(classes) or Capability.CLASS_CHANGES not in task.capabilities,
    )
    with ledger.writing():
        ledger.set(**vars(settings))
        add_classes(ledger, task.fixed_classes or classes)

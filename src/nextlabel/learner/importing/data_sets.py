"""A Hugging Face data set as a program's pool, with the classes and labels that it brings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from nextlabel.features.roles import ColumnRoles
from nextlabel.io.hugging_face import table_of
from nextlabel.io.table import Table
from nextlabel.learner.importing.create import ProjectConfig
from nextlabel.learner.importing.incoming import IN_PYTHON, incoming
from nextlabel.learner.importing.layouts import record_imports
from nextlabel.project import Answer
from nextlabel.project.answers import Replays
from nextlabel.tasks.project import Project


@dataclass(frozen=True)
class DatasetPool:
    table: Table
    roles: ColumnRoles
    task: str
    classes: list[Any]

    @property
    def frame(self) -> pl.DataFrame:
        return self.table.frame

    @property
    def use(self) -> list[str]:
        return self.roles.use

    @property
    def withheld(self) -> list[str]:
        return [*self.roles.label_columns, *self.roles.withheld]

    def record_labels(self, project: Project) -> None:
        """Those that a resumed project has had already change nothing."""
        if not self.roles.label:
            return
        classes, order = project.ledger.state.classes, project.store.pool_order()
        rows = incoming(
            IN_PYTHON, self.table, project.columns, None, [self.roles.label], None, classes.listed
        )
        places = range(len(self.frame)) if order is None else order.tolist()
        like = Answer(0, "label", None, "import", origin=IN_PYTHON.name)
        labels = rows.labels or []
        record_imports(
            project.ledger, places, labels, rows.votes, self.table, like, Replays("origin")
        )


def dataset_pool(
    dataset: Any,
    task: str | None,
    classes: Sequence[Any],
    find: Any,
    use: Any,
    ignore: Any,
    hints: Any,
) -> DatasetPool:
    """Read as a file of it would be."""
    given = {"classes": classes, "find": find, "use": use, "ignore": ignore, "hints": hints}
    config = ProjectConfig.of(IN_PYTHON, task=task, **given)
    config, table = config.suited_to(table_of(dataset))
    field = table.layout.fields.get(config.roles.label or "")
    return DatasetPool(
        table, config.roles, config.task, list(config.classes or (field.classes if field else ()))
    )

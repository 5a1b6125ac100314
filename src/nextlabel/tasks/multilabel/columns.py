"""Several classes in files: as lists, as cells such as `a; b`, or as a 0/1 column for each."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.labels import SKIP, is_blank, loose, map_distinct
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.io.cells import cells_of, column_of, match_column, to_json
from nextlabel.io.layout import Shape
from nextlabel.project import Classes
from nextlabel.project.frames import LABEL
from nextlabel.tasks.columns import NO_LABEL
from nextlabel.tasks.lists.columns import ListColumns, lists_in
from nextlabel.tasks.lists.task import NONE_APPLIES
from nextlabel.tasks.multilabel.answers import NO, SEPARATOR, YES, refuse_lacking


class MultiLabelColumns(ListColumns):
    shape = Shape.CLASSES
    how_to_answer = " as `class; class`, or `(none)`"

    def imported(
        self, file: Path, frame: Any, name: str, classes: Collection[Any]
    ) -> tuple[list[Any], list[Any]]:
        labels, _ = super().imported(file, frame, name, classes)
        if _is_one_class(name, labels, Classes(classes)):
            return self.imported_from_several(frame, [name], classes)
        if not classes:
            self._refuse_commas(labels, name)
        return labels, []

    def _refuse_commas(self, labels: list[Any], name: str) -> None:
        """A comma may be within a name. It is unlikely to be if what it parts comes up elsewhere."""
        texts = {label for label in labels if isinstance(label, str) and label[:1] not in "[{("}
        names = {str(one) for text in texts for one in self.task.names_in(text)}
        pieces = Counter(piece.strip() for one in names for piece in one.split(","))
        for one in sorted(names):
            if "," in one and any(pieces[piece.strip()] > 1 for piece in one.split(",")):
                raise NextlabelError(
                    f"In column {quoted(name)}, {quoted(one)} could be one class or several. Name the "
                    f"classes with --classes. Between commas the column has {listed(sorted(pieces), 40)}."
                )

    def imported_from_several(
        self, frame: Any, names: Sequence[str], classes: Collection[Any]
    ) -> tuple[list[Any], list[Any]]:
        """Each column is a class. In a file that never writes a 0, a blank beside a tick is one."""
        columns = [lists_in(frame.get_column(name), ()) for name in names]
        has_zeros = any(loose(cell) in NO for column in columns for cell in set(map(str, column)))
        refuse_lacking(titles := _titles(names, known := Classes(classes)), known)

        def answer(row: tuple[Any, ...]) -> dict[str, Any] | None:
            if all(map(is_blank, row)):
                return None
            cells = row if has_zeros else (0 if is_blank(cell) else cell for cell in row)
            return dict(zip(titles, cells, strict=True))

        return list(map(answer, zip(*columns, strict=True))), list(names)

    def list_seen(self, names: Sequence[str]) -> int:
        """The project's first 0/1 columns say nothing of a class that was added since."""
        classes = self.task.classes
        if not names or set(names) != set(self.task.settings.roles.label_columns):
            return classes.version
        earlier, found = Classes(), classes.version
        for version, change in enumerate(classes.changes, 1):
            earlier.apply(*change)
            if len(earlier.names) == len(names):
                keys = {earlier.find(name, former=False) for name in _titles(names, earlier)}
                found = version if keys == set(earlier.names) else found
        return found

    def choices(self) -> tuple[list[str], bool]:
        return [*map(str, self.task.classes.listed), NONE_APPLIES, SKIP], False

    def cells(self, values: np.ndarray, has_label: np.ndarray) -> pl.Series:
        """Lists of one type in every block of an export: text, if the classes differ in type."""
        kind = column_of(LABEL, self.task.classes.listed).dtype
        kind, spelt = (pl.String(), str) if kind.is_nested() else (kind, lambda name: name)
        labelled = zip(values.tolist(), has_label.tolist(), strict=True)
        lists = map_distinct(
            lambda value: value and list(map(spelt, self.task.name_of(value))),
            [value if has else None for value, has in labelled],
        )
        return pl.Series(LABEL, lists, pl.List(kind), strict=False)

    def as_text(self, frame: pl.DataFrame) -> pl.Series:
        return pl.Series(LABEL, map_distinct(self._spelt, cells_of(frame[LABEL])), pl.String)

    def _spelt(self, names: list[Any] | None) -> str | None:
        """As `a; b`, unless that would be read back as something else."""
        if names is None:
            return None
        plain = SEPARATOR.join(map(str, names)) or NONE_APPLIES
        is_clear = self.task.find(plain) == self.task.find(names) and plain not in NO_LABEL
        return plain if is_clear else to_json(names)


def _titles(columns: Sequence[str], classes: Classes) -> list[str]:
    """Each column's name, as its class spells it."""
    spelt = list(map(str, classes.listed))
    return [
        name if classes.find(name, former=False) is not None else match_column(name, spelt) or name
        for name in columns
    ]


def _is_one_class(name: str, cells: list[Any], classes: Classes) -> bool:
    """Whether a lone column is a class's own 0/1 column, and not a column of names."""
    said = {loose(cell) for cell in {str(cell) for cell in cells if not is_blank(cell)}}
    if not classes.names:
        return bool(said) and (said <= {"0", "1"} or said <= {"yes", "no"} or said == {"x"})
    is_named = classes.find(_titles([name], classes)[0]) is not None
    return is_named and said <= YES | NO and all(classes.find(one) is None for one in said)

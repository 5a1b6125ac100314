"""A table as people and models read it, with each field of a nested column as a column."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import polars as pl

from nextlabel.data.containers import OutOfCore, Rows, count, is_matrix, take
from nextlabel.data.pool import in_spans
from nextlabel.data.sampling import sample_rows
from nextlabel.errors import NextlabelError, choices, quoted
from nextlabel.features.frames import as_frame, names_in
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.cells import cells_of, from_json, match_column
from nextlabel.io.chats import turns_of
from nextlabel.io.nested import (
    fields_of,
    has_field,
    leaves,
    may_nest,
    paths_within,
    pruned,
    starts_of,
)
from nextlabel.io.paths import ABSENT, dotted, value_at, without

SAMPLE, SAMPLE_ON_DISK, SAMPLE_CELLS = 5000, 500, 2**18


def sample_of(rows: Rows) -> pl.DataFrame:
    """Enough to show which fields there are. Parquet's are the same in every row."""
    if is_matrix(rows):
        return pl.DataFrame()
    if isinstance(rows, OutOfCore):
        return as_frame(take(rows, slice(SAMPLE_ON_DISK)))
    size = min(SAMPLE, SAMPLE_CELLS // max(len(names := names_in(rows)), 1) + 1)
    frame = as_frame(take(rows, sample_rows(count(rows), size, "fields")))
    rare = sorted(set(names).difference(frame.columns))
    return frame.hstack([pl.Series(name, [None] * len(frame), pl.String) for name in rare])


@dataclass(frozen=True)
class Fields:
    names: list[str]
    """The plain columns, the fields of objects, and any other path that has a role."""
    answers: list[str]
    """The labels and hints. They are taken out of whatever holds them."""
    is_flat: bool

    @classmethod
    def of(cls, rows: Rows, roles: ColumnRoles, whole: Collection[str] = ()) -> "Fields":
        """An object that has a role, or is to stay `whole`, is one column."""
        sample, answers = sample_of(rows), [*roles.label_columns, *roles.hint_columns]
        if not any(map(may_nest, sample)) and {*roles.named} <= {*sample.columns}:
            return cls(sample.columns, answers, True)
        names = _field_names(sample, {*roles.named, *roles.ignore, *roles.withheld, *whole})
        names = [n for n in names if n in roles.named or not _lists_answers(sample, n, answers)]
        named = (name for name in roles.named if starts_of(name, sample.columns))
        return cls(list(dict.fromkeys([*names, *named])), answers, False)

    def read(self, frame: pl.DataFrame, names: Iterable[str] | None = None) -> pl.DataFrame:
        """Those of them, or of some `names`, that start in a column of the frame."""
        if self.is_flat and names is None:
            return frame
        found = fields_of(frame, self.names if names is None else names)
        return pl.DataFrame(
            [pruned(cells, paths_within(name, self.answers)) for name, cells in found.items()]
        )


def _field_names(sample: pl.DataFrame, whole: Collection[str] = ()) -> list[str]:
    """An object stays whole if one of its fields would have the name of another column."""
    names, columns = list[str](), set(sample.columns)
    for column in sample:
        own = list(leaves(column, whole))
        names += own if columns.isdisjoint(own) else [column.name]
    return list(dict.fromkeys(names))


def _lists_answers(sample: pl.DataFrame, name: str, answers: list[str]) -> bool:
    """Whether it is a list, and no chat, with a label or hint in it. Its other items may hold more."""
    if not paths_within(name, set(answers).difference(sample.columns)):
        return False
    cells = fields_of(sample, [name])[name]
    values = cells_of(cells.drop_nulls())
    is_list = any(isinstance(one, list) or str(one).startswith("[") for one in values)
    speakers = ({turn.role for turn in turns_of(one) or ()} for one in values)
    return is_list and all(len(own) < 2 for own in speakers)


class FieldFinder:
    """The table's own names for the columns and paths that a user gives."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._sample = rows, sample_of(rows)
        self.names = list(dict.fromkeys([*self._sample.columns, *_field_names(self._sample)]))

    def match(self, wanted: str) -> str | None:
        for spelling in (wanted, path := dotted(wanted)):
            if (found := match_column(spelling, self.names)) is not None:
                return found
        if not (starts := starts_of(path, self.names)):
            return None
        path = ".".join(filter(None, starts[0]))
        if has_field(self._sample, path):
            return path
        everywhere = (has_field(as_frame(some), path) for some in in_spans(self._rows))
        return path if any(everywhere) else None

    def find(self, wanted: str) -> str:
        if (found := self.match(wanted)) is None:
            ends = [name for name in self.names if name.endswith(f".{wanted}")]
            hint = f"Did you mean {quoted(ends[0])}?" if ends else choices(wanted, self.names)
            raise NextlabelError(f"There is no column {quoted(wanted)}. {hint}")
        return found

    def several(self, given: str) -> list[str]:
        """One column, or several with commas between. One that ends in * is all that begin so.

        >>> frame = pl.DataFrame(schema=["text", "Spam", "tag a", "tag b"])
        >>> FieldFinder(frame).several("spam,tag *")
        ['Spam', 'tag a', 'tag b']
        """
        if whole := self.match(given):
            return [whole]
        found = []
        for part in filter(None, map(str.strip, given.split(","))):
            alike = [name for name in self.names if part[-1] == "*" and name.startswith(part[:-1])]
            found += alike or [self.find(part)]
        return list(dict.fromkeys(found))

    def resolved(self, roles: ColumnRoles, kept: ColumnRoles | None = None) -> ColumnRoles:
        """With each column under the table's own name for it. `kept` are those that stand already."""
        hints = {}
        for name, confidence in roles.hints.items():
            if not name.strip():
                continue
            if confidence is None and name not in self.names and ":" in name:  # as --hint has them
                name, _, confidence = name.rpartition(":")
            hints[self.find(name)] = confidence and self.find(confidence)
        labels = roles.label_parts or (self.several(roles.label) if roles.label else [])
        found = ColumnRoles(
            label=",".join(labels) or None,
            label_parts=labels if len(labels) > 1 else [],
            hints=hints,
            id=roles.id and self.find(roles.id),
            group=roles.group and self.find(roles.group),
            ignore=[name for given in roles.ignore for name in self.several(given)],
            dates=roles.dates,
            withheld=roles.withheld,
        )
        others = found, kept or found
        answers = [name for one in others for name in (*one.label_columns, *one.hint_columns)]

        for name in (*found.label_columns, *found.hint_columns):
            self._refuse_a_question(name)

        def opened(given: list[str]) -> list[str]:
            names = (name for one in given for name in self.several(one))
            return [field for name in names for field in self._within(name, answers)]

        (found := replace(found, use=opened(roles.use), show=opened(roles.show))).check_hints()
        return found

    def _refuse_a_question(self, path: str) -> None:
        """The last turn is the label only in chats that have been answered."""
        for name, rest in starts_of(path, self.names):
            if rest and rest.startswith("-"):
                chats = cells_of(fields_of(self._sample, [name])[name])
                if any(
                    value_at(c, rest) is not ABSENT and without(c, rest) == from_json(c)
                    for c in chats
                ):
                    raise NextlabelError(
                        f"In some chats, {quoted(path)} is the user's message. To get only the "
                        f"assistant's reply, give {quoted(f'{name}.assistant')}."
                    )

    def _within(self, name: str, answers: list[str]) -> list[str]:
        """An object's fields, less the labels and hints. Any other column stands for itself."""
        sample = self._sample
        own = list(leaves(fields_of(sample, [name])[name], answers))
        if own == [name] or not set(sample.columns).isdisjoint(own):
            return [name]
        own = [one for one in own if not (one in answers or _lists_answers(sample, one, answers))]
        return own or [name]

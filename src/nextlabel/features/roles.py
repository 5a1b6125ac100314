"""What the user says of the columns. `status` reads it, so it imports nothing heavy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from nextlabel.errors import NextlabelError, quoted


@dataclass(frozen=True)
class ColumnRoles:
    """It is stored in a project as JSON."""

    id: str | None = None
    label: str | None = None
    use: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    show: list[str] = field(default_factory=list)
    dates: str | None = None
    group: str | None = None
    label_parts: list[str] = field(default_factory=list)
    """The columns that `label` names, if it names several."""
    hints: dict[str, str | None] = field(default_factory=dict)
    """Columns of fallible labels, each with the column of its confidence if it has one."""
    withheld: list[str] = field(default_factory=list)
    """Columns that the file's format has for answers, or for a tool's own records."""

    @property
    def label_columns(self) -> list[str]:
        return self.label_parts or ([self.label] if self.label else [])

    @property
    def hint_columns(self) -> list[str]:
        """The hints and their confidences."""
        return [*self.hints, *filter(None, self.hints.values())]

    @property
    def named(self) -> list[str]:
        """Those that have any role but being ignored."""
        lone = filter(None, (self.id, self.group))
        return [*self.use, *self.show, *lone, *self.label_columns, *self.hint_columns]

    @property
    def hidden(self) -> list[str]:
        """The hints, confidences and withheld columns that labellers do not see."""
        return [
            name
            for name in dict.fromkeys([*self.hint_columns, *self.withheld])
            if name not in (*self.show, *self.label_columns)
        ]

    @property
    def shows_a_guess(self) -> bool:
        return any(name in self.show for name in self.hints)

    def check_hints(self) -> None:
        others = {self.id: "the id", self.group: "the group"}
        others |= dict.fromkeys(self.label_columns, "the label")
        others |= dict.fromkeys(self.use, "a column to learn from")
        for name in self.hint_columns:
            if name in others:
                raise NextlabelError(f"{quoted(name)} cannot be both a hint and {others[name]}.")
        if both := self.hints.keys() & self.hints.values():
            raise NextlabelError(f"{quoted(min(both))} cannot be both a hint and a confidence.")

    def needs(self, name: str) -> bool:
        """Whether added rows must have a column."""
        return name in (self.id, self.group) or self.why_unused(name) is None

    def why_unused(self, name: str) -> str | None:
        """Why no model is to learn from a column, if none is."""
        if name in (self.id, *self.label_columns):
            return "it is the id" if name == self.id else "it is the label"
        if name in self.hint_columns:
            return "it is a hint" if name in self.hints else "it is a hint's confidence"
        if name == self.group and name not in self.use:
            return "it is the group"
        if name in self.withheld and name not in self.use:
            return "it may give the answer away"
        if name in self.ignore:
            return "as asked"
        is_passed_over = self.use and name not in self.use  # by the user, or by the file's format
        return "it is not among the columns chosen (see --use)" if is_passed_over else None


def hint_roles(hints: Any) -> dict[str, str | None]:
    """From a column's name, several, or a mapping of each to its confidence's column or None."""
    if not isinstance(hints, Mapping):
        is_several = isinstance(hints, Iterable) and not isinstance(hints, str)
        names = list(hints) if is_several else [] if hints is None else [hints]
        hints = dict.fromkeys(names) if all(map(_is_name, names)) else {None: None}
    if not all(_is_name(name) and (sure is None or _is_name(sure)) for name, sure in hints.items()):
        raise NextlabelError(
            'hints takes names of columns, as ["label"] or {"label": "its_confidence"}.'
        )
    return {str(name): None if sure is None else str(sure) for name, sure in hints.items()}


def _is_name(name: Any) -> bool:
    return isinstance(name, str | int)

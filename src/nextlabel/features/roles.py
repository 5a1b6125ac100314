"""What the user says of the columns. `status` reads it, so it imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace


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

    @property
    def label_columns(self) -> list[str]:
        return self.label_parts or ([self.label] if self.label else [])

    def resolved(self, columns: Sequence[str]) -> "ColumnRoles":
        """With each column under the file's own name for it."""
        from nextlabel.io.cells import find_column

        def each(given: Sequence[str]) -> list[str]:
            # A comma parts names, unless it is in one.
            names = [
                part for name in given for part in ([name] if name in columns else name.split(","))
            ]
            return [find_column(name, columns) for name in names if name.strip()]

        labels = self.label_parts or (columns_named(self.label, columns) if self.label else [])
        return replace(
            self,
            label=",".join(labels) or None,
            label_parts=labels if len(labels) > 1 else [],
            id=self.id and find_column(self.id, columns),
            group=self.group and find_column(self.group, columns),
            use=each(self.use),
            ignore=each(self.ignore),
            show=each(self.show),
        )

    def needs(self, name: str) -> bool:
        """Whether added rows must have a column."""
        return name in (self.id, self.group) or self.why_unused(name) is None

    def why_unused(self, name: str) -> str | None:
        """Why no model is to learn from a column, if none is."""
        if name in (self.id, *self.label_columns):
            return "it is the id" if name == self.id else "it is the label"
        if name == self.group and name not in self.use:
            return "it is the group"
        return "as asked" if name in self.ignore or (self.use and name not in self.use) else None


def columns_named(given: str, columns: Sequence[str]) -> list[str]:
    """One column, or several with commas between, each of which may end in * for all that begin so.

    >>> columns_named("spam,tag *", ["text", "Spam", "tag a", "tag b"])
    ['Spam', 'tag a', 'tag b']
    """
    from nextlabel.io.cells import find_column, match_column

    if whole := match_column(given, columns):
        return [whole]
    found = []
    for part in map(str.strip, given.split(",")):
        alike = [name for name in columns if part.endswith("*") and name.startswith(part[:-1])]
        found += alike or [find_column(part, columns)]
    return list(dict.fromkeys(found))

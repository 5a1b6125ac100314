"""A project's settings. The ledger keeps each change to one as JSON, under the field's name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, ParamSpec

from nextlabel.features.roles import ColumnRoles

FILE = {"kind": "file"}
"""The container of a project made from a file."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    project: str = ""
    """An id, which its sheets carry."""
    task: str = "classes"
    seed: int = 0
    closed_classes: bool = False
    """Unless they are closed, any answer makes a class."""
    find: int | None = None
    """The key of the class that a screening looks for."""
    scale: Sequence[float] | None = None
    given_pairs: int = 0

    container: dict[str, Any] | None = None
    """What it takes to give the rows back in the type in which a program gave them."""
    null_keys: Sequence[str] | None = None
    """If the rows came as JSON records: the keys whose blanks are nulls, and are not left out."""
    given_features: bool = False
    root: str = ""
    """The folder in which image paths start, relative to the project."""
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    hints_seen: dict[str, list[int]] = field(default_factory=dict)
    """For a column that became a hint later, the reserved rows answered while it was on show."""
    encoder: str | None = None
    recipe: dict[str, Any] | None = None
    strong_retry: int = 0
    """The answers at which the strong encoder is next tried, if it could not be downloaded."""
    outdated_recipe: dict[str, Any] | None = None
    added_files: Sequence[str] = ()
    """The versions of those that were added from a folder that is read in place."""

    goal: float | None = None
    """The share of an export that must be right, or in a screening the recall."""

    audit: float = 0.0
    audit_pairs: Sequence[int] | None = None
    """Random pairs of reserved items, drawn once so that the ledger alone can hand them out."""
    audit_order: int = 0
    """The arrival at which the reserve was last put in a new order."""
    changed_audits: Sequence[float] = (0, 0)
    """How many audit rows should have changed by chance, and how many have."""
    late_imports: Sequence[Sequence[int]] = ()
    """The last answer and the number of rows, each time that known rows got imported labels."""
    outdated_fit: int = 0
    dropped_attempts: Sequence[int] = ()
    promises: Sequence[dict[str, Any]] = ()
    """Each attempt at a shipped model's precision, with a checksum of the files that it froze."""
    promise_rows: Sequence[int] = ()
    """The random rows that were requested for a promise. No model trains on them."""

    overlap: float = 0.0
    images: Sequence[str] = ()
    """Other folders from which the page may show images."""

    stream: dict[str, Any] | None = None
    stream_roles: ColumnRoles = field(default_factory=ColumnRoles)
    stream_columns: Sequence[str] = ()

    @property
    def from_file(self) -> bool:
        return self.container == FILE

    @property
    def only_estimates(self) -> bool:
        """Whether every row is in the audit, so that the answers measure the file and no model."""
        return self.audit == 1

    def updated(self, stored: dict[str, Any]) -> "Settings":
        """With some changes, as JSON holds them."""
        for name in stored.keys() & {"roles", "stream_roles"}:
            stored[name] = ColumnRoles(**stored[name])
        return replace(self, **stored)


Fields = ParamSpec("Fields")


def taking_fields_of(
    record: Callable[Fields, Any],
) -> Callable[[Any], Callable[Concatenate[Any, Fields], None]]:
    """Have a method's keywords type-checked as a record's fields."""
    return lambda method: method

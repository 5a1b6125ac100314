"""What is written to the ledger. Field names are the column names."""

from typing import Any, NamedTuple

JUDGES_LEASE = "judge: "
"""How the name on a judge's leases starts, which sets them apart from people's."""
PAGE, SETTLING = "page", "page, settling"
"""Origins. An answer that settles a row was given in sight of the others."""
CHANGED, LATE_AUDIT = "changed", "late audit"
"""In place of a strategy: an ask for a row that changed, and one that fills a gap in the audit."""


class Seen(NamedTuple):
    """What was on show when a row was asked or answered. The first three count up from 0."""

    arrival: int
    """The last arrival of rows, which fixes the row's content."""
    classes: int
    """The last change to the classes."""
    guideline: int
    guess: bool = False
    """Whether a model's or a judge's guess was on show."""
    label: bool = False
    """Whether the label that people had given the row was."""


class Ask(NamedTuple):
    row: int
    purpose: str
    strategy: str
    fit: int | None = None
    score: float | None = None
    probability: float | None = None
    draw_order: int | None = None


class Answer(NamedTuple):
    row: int
    kind: str
    value: Any
    source: str = "person"
    who: str | None = None
    origin: str | None = None
    note: str | None = None
    cost: float | None = None
    key: str | None = None
    seen: Seen | None = None
    """None means as it was asked for, if it is still out, and otherwise as things are now."""


class Fit(NamedTuple):
    id: int | None
    """None if the ledger could not be written to."""
    last_answer: int
    labels: int
    settings: dict[str, Any]
    predictions: dict[int, Any]
    """The class or number predicted for each of the reserve's first rows."""
    confidence: dict[int, int]
    """Its probability in percent, where the fit recorded one."""


class Release(NamedTuple):
    """The end of an audit: its reserve goes to the model."""

    total_rows: int
    fit: int | None
    """The last model that had not seen the reserve."""


class Arrival(NamedTuple):
    total_rows: int
    part: str | None
    origin: str | None

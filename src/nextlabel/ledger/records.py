"""What is written to the ledger. Field names are the column names."""

from typing import Any, NamedTuple

JUDGES_LEASE = "judge: "
"""How the name on a judge's leases starts, which sets them apart from people's."""
PAGE, SETTLING = "page", "page, settling"
"""Origins. An answer that settles a row was given in sight of the others."""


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


class Fit(NamedTuple):
    id: int
    last_answer: int
    labels: int
    settings: dict[str, Any]
    predictions: dict[int, Any]
    """The class or number predicted for each of the reserve's first rows."""
    confidence: dict[int, int]
    """Its probability in percent, where the fit recorded one."""


class Arrival(NamedTuple):
    total_rows: int
    part: str | None
    origin: str | None

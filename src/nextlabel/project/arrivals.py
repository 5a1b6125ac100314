"""Each arrival of rows is some files in `rows/`, which count only once the ledger names them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nextlabel.data.column_ids import ColumnIds
from nextlabel.data.containers import Rows, count, take
from nextlabel.data.ids import Ids, id_text
from nextlabel.io.cells import cells_of, column_of
from nextlabel.project.connection import damaged
from nextlabel.project.parts import (
    as_stored,
    join_parts,
    latest_rows,
    load_part,
    restore,
    save_part,
)
from nextlabel.project.records import Arrival
from nextlabel.project.settings import FILE
from nextlabel.project.state import State

MOST_LISTED_IDS = 200_000


def save_arrival(
    project: Path,
    part: str,
    rows: Rows,
    positions: np.ndarray,
    ids: Sequence[Any] | pl.Series | None,
    given: Rows,
) -> None:
    places = {"position": pl.Series(positions)}
    if isinstance(ids, pl.Series):
        places["id"] = ids
    elif ids is not None:
        plain = [value if type(value) in (int, str) else id_text(value) for value in ids]
        places["id"] = column_of("id", plain)
    save_part(project / "rows" / f"{part}-rows", rows)
    save_part(project / "rows" / f"{part}-places", pl.DataFrame(places))
    if given is not None:
        save_part(project / "rows" / f"{part}-features", as_stored(given))


def positions_of(project: Path, arrival: Arrival) -> np.ndarray:
    return load_part(project / "rows" / f"{arrival.part}-places")["position"].to_numpy()


class Places(NamedTuple):
    ids: Ids
    latest: np.ndarray | None
    """Where each row last arrived, among the rows of all arrivals, if there were several."""
    arrived: int


def _parts(project: Path, state: State, kind: str) -> list[Rows]:
    return [load_part(project / "rows" / f"{one.part}-{kind}") for one in state.arrivals]


def load_places(project: Path, state: State) -> Places:
    """They need none of the rows, so labels keep their ids even if a source file is lost."""
    places, latest = join_parts(_parts(project, state, "places")), None
    if (arrived := len(places)) < state.rows:
        raise damaged(project / "rows", "rows are missing")
    if len(state.arrivals) > 1:
        latest = np.zeros(state.rows, np.int64)
        np.maximum.at(latest, places["position"].to_numpy(), np.arange(arrived))
        places = places[latest]
    ids = Ids(state.rows)
    if "id" in places:
        is_long = state.rows > MOST_LISTED_IDS and places["id"].dtype in (pl.String, pl.Int64)
        ids = ColumnIds(places["id"]) if is_long else Ids.trusted(cells_of(places["id"]))
    return Places(ids, latest, arrived)


def load_arrivals(project: Path, state: State, places: Places) -> tuple[Rows, Ids, Rows]:
    """Each row as it last arrived, the ids, and any features that were given."""
    pieces = _parts(project, state, "rows")
    given = (
        join_parts(_parts(project, state, "features")) if state.settings.given_features else None
    )
    if sum(map(count, pieces)) != places.arrived:
        raise damaged(project / "rows", "rows are missing")
    rows = pieces[0]
    if places.latest is not None:
        rows = latest_rows(pieces, places.latest)
        given = None if given is None else take(given, places.latest)
    return restore(rows, state.settings.container or FILE, places.ids), places.ids, given

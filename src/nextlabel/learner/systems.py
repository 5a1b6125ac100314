"""The user's own systems' predictions, ready for the audit to score."""

from collections.abc import Mapping
from typing import Any

from nextlabel.data.ids import as_list
from nextlabel.data.labels import is_blank
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.io.cells import as_text, match_column
from nextlabel.notes import note
from nextlabel.project import Capability
from nextlabel.project.groups import cells_by_row
from nextlabel.project.store import Store
from nextlabel.tasks.evaluator import Systems, is_own


def _is_shown(store: Store, column: str) -> bool:
    roles = store.ledger.state.settings.roles
    return bool(
        match_column(column, roles.show) if roles.show else not match_column(column, roles.hidden)
    )


def read_systems(store: Store, given: Any) -> Systems:
    """From names of columns, or a mapping of names to a column's name or a prediction for each row."""
    if given is None:
        return {}
    store.ledger.state.task.require(Capability.SYSTEMS)
    if not isinstance(given, Mapping) and not hasattr(given, "columns"):
        names = as_list(given)
        if not all(isinstance(name, str) for name in names) or len(names) >= len(store.corpus):
            raise NextlabelError('systems takes columns\' names, or {"name": predictions}.')
        given = dict(zip(names, names, strict=True))
    state, found = store.ledger.state, {}
    rows = state.reserve
    for name in given.columns if hasattr(given, "columns") else given:
        if is_own(str(name)):
            raise NextlabelError(f"{quoted(name)} is the name of nextlabel's own. Choose another.")
        said = cells_by_row(store.corpus, given[name], str(name), store.pool_order())
        cells = as_text(said[rows]).to_list()
        keys = {cell: state.task.find(cell) for cell in set(cells) if not is_blank(cell)}
        if strangers := sorted(cell for cell, key in keys.items() if key is None):
            if len(strangers) == len(keys):
                raise NextlabelError(
                    f"{quoted(name)} gives none of the classes: {listed(strangers)}."
                )
            note(f"{quoted(name)} counts as wrong where it gives no class: {listed(strangers)}.")
        if (
            isinstance(column := given[name], str)
            and store.corpus.from_file
            and _is_shown(store, column)
        ):
            note(
                f"Labellers see {quoted(column)}, which may sway them. Hide it with `columns --show`."
            )
        found[str(name)] = dict(zip(rows.tolist(), map(keys.get, cells), strict=True))
    return found

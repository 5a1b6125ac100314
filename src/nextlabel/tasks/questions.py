"""What is asked about. Here a question is one row, and its number is the row's position."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, take
from nextlabel.data.ids import in_order
from nextlabel.data.sampling import sample_besides, shuffled
from nextlabel.evaluation.rows import find_related_rows
from nextlabel.features.frames import without_fields
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.cells import as_text
from nextlabel.io.chats import turns_of
from nextlabel.io.nested import as_native, as_read, may_nest
from nextlabel.io.table import Table
from nextlabel.project import Answer
from nextlabel.project.frames import project_frame, shown_columns
from nextlabel.project.store import Store

Cell = TypeVar("Cell")


class QuestionSource(NamedTuple):
    """A file as the rows of a project, and any questions that it brings."""

    table: Table
    roles: ColumnRoles
    pairs: np.ndarray | None = None
    """`(pairs, 2)` of rows of `table`."""
    labels: list[Any] | None = None
    """Of the pairs."""
    lines: Sequence[int] = ()


class Questions:
    def __init__(self, store: Store) -> None:
        self.store, self.ledger = store, store.ledger

    # How they come into a project

    @staticmethod
    def source(table: Table, roles: ColumnRoles, pair: Sequence[str]) -> QuestionSource:
        """`pair` is for `Capability.PAIRS`."""
        return QuestionSource(table, roles)

    @staticmethod
    def checked_roles(
        rows: Rows, roles: ColumnRoles, old: ColumnRoles | None = None
    ) -> ColumnRoles:
        """The roles to record for a new project's rows, or in place of the `old` ones."""
        return roles

    def record_source(self, source: QuestionSource, like: Answer) -> None:
        """Once its rows are in the project."""

    def restrict_to(self, pairs: Any) -> None:
        """Ask only about these pairs of ids. `Capability.PAIRS`."""
        raise NotImplementedError

    def is_restricted_to(self, pairs: Any) -> bool:
        return False

    def check_addition(self, *, has_labels: bool) -> None:
        """Refuse more rows, if the project cannot take them."""

    def prepare(self) -> None:
        """Record what must be known before the first is asked."""

    def find_related(self, *, with_features: bool = True) -> dict[str, Any] | None:
        return find_related_rows(self.store, with_features=with_features)

    # What they are called

    def ids(self, numbers: Iterable[int]) -> np.ndarray:
        return self.store.ids.at(numbers)

    def keys(self, numbers: Iterable[int]) -> list[Any]:
        """Their ids as a dict takes them."""
        return self.ids(numbers).tolist()

    def numbers(self, ids: Any) -> np.ndarray:
        return self.store.ids.positions(ids)

    def exists(self, number: int) -> bool:
        return 0 <= number < self.ledger.state.rows

    def in_order(self, labels: Any, ids: list[Any]) -> list[Any]:
        """A label for each id, from a list or a mapping."""
        return in_order(labels, ids, pool_has_index=self.store.ids.are_given)

    def as_asked(self, ids: list[Any], labels: list[Any]) -> list[Any]:
        """Answers to the questions as they are asked, where an id can name one in another way."""
        return labels

    def written_ids(self, numbers: np.ndarray) -> list[Any]:
        """Their ids in a file."""
        return self.ids(numbers).tolist()

    def find_written(self, cells: list[str | None]) -> list[int | None]:
        ids = self.store.ids
        spelt = zip(cells, ids.find_spelt(cells), strict=True)
        return [ids.find(cell) if row is None and cell else row for cell, row in spelt]

    def as_asked_in(self, sheet: Table, cells: list[str | None], labels: list[Any]) -> list[Any]:
        """`as_asked`, for written ids."""
        return labels

    # What they show

    def sides(self, numbers: np.ndarray) -> list[np.ndarray]:
        """The first row that each shows, and so on."""
        return [numbers]

    def rows(self, ids: Any) -> Rows:
        """In the pool's own type."""
        return self.shown(self.store.ids.positions(ids))

    def shown(self, numbers: np.ndarray) -> Rows:
        """As an oracle is given them, which is without hints."""
        corpus = self.store.corpus
        rows = without_fields(take(corpus.rows, numbers), corpus.roles.hidden)
        if corpus.from_file and not corpus.fields.is_flat:
            return pl.DataFrame(list(map(as_native, rows)))
        return rows

    def frame(self, numbers: np.ndarray) -> pl.DataFrame:
        """Every cell that a file about them may have."""
        return project_frame(self.store.corpus, numbers)

    def sheet_columns(self, numbers: np.ndarray) -> list[pl.Series]:
        return list(map(self.readable, shown_columns(self.frame(numbers), self.store.corpus.roles)))

    def readable(self, cells: pl.Series) -> pl.Series:
        """With chats as transcripts, unless answers point into the column's own text."""
        return cells if cells.name in self.ledger.state.task.verbatim_columns else as_read(cells)

    def texts_and_chats(self, cells: pl.Series) -> list[Any]:
        """Each cell as text, or if it is a chat as its turns."""
        texts = as_text(cells).to_list()
        if cells.name in self.ledger.state.task.verbatim_columns or not may_nest(cells):
            return texts
        return [turns_of(text) or text for text in texts]

    def opinions(self, number: int) -> dict[str | None, Any]:
        """Who gives which answer, for a person to read."""
        return self.ledger.state.opinions(number)

    def arrange(self, sides: Sequence[dict[str, Cell]]) -> list[tuple[int | None, Cell]]:
        """One question's cells in order, each with the side on which it goes, if any."""
        return [(None, cell) for cell in sides[0].values()]

    # Which are open. `closed` is in order.

    def count_open(self, closed: np.ndarray, most: int) -> int:
        return min(self.ledger.state.rows - len(closed), most)

    def draw(self, closed: np.ndarray, k: int) -> np.ndarray:
        """Up to `k` at random, in no set order."""
        state = self.ledger.state
        return sample_besides(
            closed, state.rows, k, state.settings.seed, state.leases.rounds, "spares"
        )

    def for_a_judge(self, closed: np.ndarray, wanted: int | None) -> np.ndarray:
        """At least those `wanted`, or else all, in an order that is the same from batch to batch."""
        state = self.ledger.state
        return shuffled(np.delete(np.arange(state.rows), closed), state.settings.seed, "judge")

    def added_since(self, rows: int) -> Iterable[int]:
        """Those that can be held back, since they came after the first `rows`."""
        return range(rows, self.ledger.state.rows)

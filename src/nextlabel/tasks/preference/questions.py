"""A question is a pair of items."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows
from nextlabel.data.ids import as_list, in_order
from nextlabel.errors import NextlabelError
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.table import Table
from nextlabel.notes import counted, detail
from nextlabel.project import Answer
from nextlabel.project.answers import record_answers
from nextlabel.project.connection import Unwritable
from nextlabel.project.frames import ID, shown_columns
from nextlabel.project.parts import load_part, save_part
from nextlabel.tasks.preference.pairs import Pairs, item_positions, pairs_from_table
from nextlabel.tasks.preference.task import (
    FIRST,
    MOST_ITEMS,
    OUTCOMES,
    SECOND,
    items_of,
    questions_of,
)
from nextlabel.tasks.questions import Cell, Questions, QuestionSource

MOST_AUDIT_PAIRS, MOST_FOR_A_JUDGE = 3000, 200_000
NOTHING = np.arange(0)


class PairQuestions(Questions):
    _given: np.ndarray | None = None
    _pairs: Pairs | None = None

    @property
    def pairs(self) -> Pairs:
        with self.ledger.reading() as state:
            if self._pairs is None or self._pairs.items is not self.store.ids:
                if state.rows > MOST_ITEMS:
                    raise NextlabelError(f"At most {MOST_ITEMS:,} items can be compared.")
                if self.store.folder and state.settings.given_pairs:
                    self._given = load_part(self.store.folder / "rows" / "pairs")
                groups = state.groups if len(state.groups) else None
                seed, first_items = state.settings.seed, state.arrivals[0].total_rows
                self._pairs = Pairs(self.store.ids, seed, groups, self._given, first_items)
            return self._pairs

    @staticmethod
    def source(table: Table, roles: ColumnRoles, pair: Sequence[str]) -> QuestionSource:
        if roles.label and not pair:
            raise NextlabelError(
                "Answers that the file has already are about pairs: give --pair too."
            )
        return pairs_from_table(table, pair, roles) if pair else QuestionSource(table, roles)

    def record_source(self, source: QuestionSource, like: Answer) -> None:
        """Where the file answers a pair more than once, each answer is another annotator's."""
        if source.pairs is None:
            return
        self.give(source.pairs)
        state = self.ledger.state
        detail(
            f"Found {counted(state.questions, 'distinct pair')} of {counted(state.rows, 'item')}."
        )
        if source.labels is None:
            return
        questions = questions_of(source.pairs, state.settings.seed)
        labels = self._turned(source.labels, items_of(questions)[:, 0] != source.pairs[:, 0])
        times, turns = Counter[int](), defaultdict(list)
        for at, question in enumerate(questions.tolist()):
            turns[times[question]].append(at)
            times[question] += 1
        for turn, some in turns.items():
            record_answers(
                self.ledger,
                questions[some].tolist(),
                [labels[at] for at in some],
                lambda at, some=some: f"Line {source.lines[some[at]]}",  # type: ignore[misc]
                like._replace(who=f"answer {turn + 1}" if turn else None),
            )

    def give(self, pairs: np.ndarray) -> None:
        """Ask only about these, which are `(pairs, 2)` of positions."""
        if not len(pairs):
            raise NextlabelError("pairs is empty. Leave it out to compare any two items.")
        self._given, self._pairs = pairs, None
        if self.store.folder:
            save_part(self.store.folder / "rows" / "pairs", pairs)
        self.ledger.set(given_pairs=len(np.unique(questions_of(pairs, 0))))

    def restrict_to(self, pairs: Any) -> None:
        self.give(item_positions(self.store.ids, pairs))

    def is_restricted_to(self, pairs: Any) -> bool:
        given = self.pairs.given
        return given is not None and np.array_equal(item_positions(self.store.ids, pairs), given)

    def check_addition(self, *, has_labels: bool) -> None:
        if has_labels or self.pairs.given is not None:
            raise NextlabelError(
                "Only items can be added, and only to a project made without --pair."
            )

    def prepare(self) -> None:
        if self.ledger.state.settings.audit_pairs is None:
            with suppress(Unwritable), self.ledger.writing() as state:
                reserved = np.flatnonzero(self.pairs.reserved(state))
                self.ledger.set(audit_pairs=self._choose(MOST_AUDIT_PAIRS, reserved, NOTHING, -1))

    def find_related(self, *, with_features: bool = True) -> None:
        """Items that go together are reserved together."""

    def ids(self, numbers: Iterable[int]) -> np.ndarray:
        return self.store.ids.at(items_of(list(numbers)).ravel()).reshape(-1, 2)

    def keys(self, numbers: Iterable[int]) -> list[Any]:
        return list(map(tuple, super().keys(numbers)))

    def numbers(self, ids: Any) -> np.ndarray:
        return self.pairs.questions(item_positions(self.store.ids, ids))

    def exists(self, number: int) -> bool:
        pair, state = items_of([number]), self.ledger.state
        is_pair = number >= 0 and pair.max() < state.rows and pair[0, 0] != pair[0, 1]
        return bool(is_pair and questions_of(pair, state.settings.seed)[0] == number)

    def in_order(self, labels: Any, ids: list[Any]) -> list[Any]:
        return in_order(labels, ids, pool_has_index=False)

    def as_asked(self, ids: list[Any], labels: list[Any]) -> list[Any]:
        return self._turned(labels, self.pairs.are_turned(item_positions(self.store.ids, ids)))

    def written_ids(self, numbers: np.ndarray) -> list[Any]:
        return self.pairs.texts(items_of(numbers))

    def find_written(self, cells: list[str | None]) -> list[int | None]:
        pairs = self.pairs
        return [
            None if pair is None else int(pairs.questions(pair)[0])
            for pair in map(pairs.parsed, cells)
        ]

    def as_asked_in(self, sheet: Table, cells: list[str | None], labels: list[Any]) -> list[Any]:
        """An answer goes by the order in its own id, which may not be the order that is shown."""
        pairs = self.pairs
        are_turned = [
            pair is not None and pairs.are_turned(pair)[0] for pair in map(pairs.parsed, cells)
        ]
        if any(are_turned) and any(name.startswith(OUTCOMES[0]) for name in sheet.frame.columns):
            place = sheet.place(are_turned.index(True))
            raise NextlabelError(
                f"{place}: the {ID} has its two items swapped. No answer was recorded."
            )
        return self._turned(labels, are_turned)

    def _turned(self, labels: list[Any], are_turned: Iterable[Any]) -> list[Any]:
        """The same answers, where some were given about their pair the other way round."""
        other: dict[Any, str] = {FIRST: OUTCOMES[SECOND], SECOND: OUTCOMES[FIRST]}
        find, turns = self.ledger.state.task.find, zip(labels, are_turned, strict=True)
        return [other.get(find(label), label) if is_turned else label for label, is_turned in turns]

    def sides(self, numbers: np.ndarray) -> list[np.ndarray]:
        return list(items_of(numbers).T)

    def rows(self, ids: Any) -> Rows:
        """Of pairs, their first items and their second; of items, those."""
        if np.ndim(ids := as_list(ids)) == 2:
            return tuple(map(super().rows, np.array(ids, object).T))
        return super().rows(ids)

    def shown(self, numbers: np.ndarray) -> Rows:
        return tuple(map(super().shown, self.sides(numbers)))

    def frame(self, numbers: np.ndarray) -> pl.DataFrame:
        frames = list(map(super().frame, self.sides(numbers)))
        context, shown = item_columns(frames[0], self.store.corpus.roles)
        sides = [
            frame[name].alias(side if len(shown) == 1 and side != context else f"{side}: {name}")
            for side, frame in zip(OUTCOMES, frames, strict=False)
            for name in shown
        ]
        return pl.DataFrame([frames[0][context], *sides] if context else sides)

    def sheet_columns(self, numbers: np.ndarray) -> list[pl.Series]:
        return list(map(self.readable, self.frame(numbers)))

    def arrange(self, sides: Sequence[dict[str, Cell]]) -> list[tuple[int | None, Cell]]:
        context = self.ledger.state.settings.roles.group
        own = (
            (at, cell)
            for at, side in enumerate(sides)
            for name, cell in side.items()
            if name != context
        )
        return [*((None, cell) for name, cell in sides[0].items() if name == context), *own]

    def count_open(self, closed: np.ndarray, most: int) -> int:
        return len(self.pick(most, closed, 0))

    def draw(self, closed: np.ndarray, k: int) -> np.ndarray:
        return np.array(self.pick(k, closed, self.ledger.state.leases.rounds), np.int64)

    def for_a_judge(self, closed: np.ndarray, wanted: int | None) -> np.ndarray:
        most = MOST_FOR_A_JUDGE if wanted is None else wanted
        return self.draw(closed, min(self.ledger.state.questions, most))

    def added_since(self, rows: int) -> Iterable[int]:
        return ()

    def pick(self, k: int, closed: np.ndarray, number: int, **by: Any) -> list[int]:
        """At random, unless `by` has a `model`, a `strategy` and the `pending` questions."""
        is_reserved = self.pairs.reserved(self.ledger.state)
        found = self._choose(k, np.flatnonzero(~is_reserved), closed, number, **by)
        if len(found) < k and is_reserved.any():
            # The scored model will not see these answers, but the ranking and the export will.
            closed = np.append(closed, found).astype(np.int64)
            found += self._choose(k - len(found), None, closed, number, **by)
        return found

    def _choose(
        self,
        k: int,
        among: np.ndarray | None,
        closed: np.ndarray,
        number: int,
        model: Any = None,
        strategy: str = "random",
        pending: np.ndarray = NOTHING,
    ) -> list[int]:
        # Imported late, as `tell` does without them.
        from nextlabel.models.preferences.model import Items, Preferences
        from nextlabel.tasks.preference.query import choose_pairs

        pairs = self.pairs
        found = choose_pairs(
            model or Preferences(Items.of(pairs.items.size)),
            k,
            given=pairs.given,
            groups=pairs.groups,
            among=among,
            asked=items_of(closed),
            pending=items_of(pending),
            strategy=strategy,
            seed=pairs.seed,
            number=number,
        )
        return questions_of(found, pairs.seed).tolist()


def item_columns(frame: pl.DataFrame, roles: ColumnRoles) -> tuple[str | None, list[str]]:
    """The column that two compared items share, and those that are shown of each."""
    unsaid = roles.group, None if roles.show else roles.id
    shown = [column.name for column in shown_columns(frame, roles) if column.name not in unsaid]
    return roles.group if roles.group in frame.columns else None, shown

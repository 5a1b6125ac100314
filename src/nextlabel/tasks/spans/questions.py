"""A question is one row, of which one column holds the text to be marked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, is_matrix, take
from nextlabel.data.labels import is_blank, is_skip
from nextlabel.data.pool import in_spans
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.features.corpus import Corpus
from nextlabel.features.fields import Fields
from nextlabel.features.frames import TEXT, as_frame
from nextlabel.features.hints import Hint
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.cells import as_text, match_column
from nextlabel.io.table import Table
from nextlabel.project.frames import OWN_COLUMNS
from nextlabel.project.ledger import Placer
from nextlabel.project.store import Store
from nextlabel.tasks.questions import Cell, Questions
from nextlabel.tasks.spans.task import Spans
from nextlabel.tasks.spans.texts import placed_hint, texts_of

SAMPLE = 1000


class SpanQuestions(Questions):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.ledger.placer = self._placer

    @staticmethod
    def checked_roles(
        rows: Rows, roles: ColumnRoles, old: ColumnRoles | None = None
    ) -> ColumnRoles:
        """`use` names the marked column, for good."""
        if is_matrix(rows):
            raise NextlabelError("Spans are marked in text, and these rows are bare numbers.")
        if old and roles.use != old.use:
            raise NextlabelError(
                f"The spans count characters in {quoted(old.use[0])}, so that column stays in use. "
                "To mark another, make a new project."
            )
        names = roles.use or [
            column.name
            for column in Fields.of(rows, roles).read(as_frame(take(rows, slice(SAMPLE))))
            if column.dtype in (pl.String, pl.Categorical) and column.name not in OWN_COLUMNS
        ]
        names = [name for name in names if roles.why_unused(name) is None]
        if not roles.use and (plain := match_column(TEXT, names)):
            names = [plain]
        elif not roles.use:
            names = [name for name in names if name.endswith(f".{TEXT}")] or names
        if len(names) != 1:
            found = f"it could be any of {listed(names)}" if names else "none is left"
            raise NextlabelError(
                f"Spans are marked in one column of text, and {found}. Name it with --use (use=)."
            )
        show = list(dict.fromkeys([*roles.show, *names])) if roles.show else []
        return replace(roles, use=names, show=show)

    @staticmethod
    def hints_of(task: Spans, corpus: Corpus) -> dict[str, Hint]:
        """Each set against its own row's text."""
        if (key := (Spans, task.classes.version)) not in corpus.derived:
            column, hints = marked_column(corpus), corpus.hints.items()
            texts = [text for rows in in_spans(corpus.rows) for text in texts_of(column, rows)]
            corpus.derived[key] = {name: placed_hint(task, hint, texts) for name, hint in hints}
        return corpus.derived[key]

    @property
    def column(self) -> str:
        return marked_column(self.store.corpus)

    def texts(self, numbers: Sequence[int] | np.ndarray) -> list[str]:
        return texts_of(self.column, take(self.store.corpus.rows, np.array(numbers, np.int64)))

    def _placer(self, rows: Sequence[int]) -> Placer:
        texts = dict(zip(rows, self.texts(rows), strict=True))
        task = cast(Spans, self.ledger.state.task)
        return lambda row, answer: task.placed(answer, texts[row])

    def as_asked_in(self, sheet: Table, cells: list[str | None], labels: list[Any]) -> list[Any]:
        """Typed phrases as offsets. Where a row has changed, they are of the sheet's own text."""
        state, found = self.ledger.state, list(labels)
        task, own = cast(Spans, state.task), match_column(self.column, sheet.frame.columns)
        lines = {
            line: row
            for line, row in enumerate(self.find_written(cells))
            if row is not None and not is_blank(labels[line]) and not is_skip(labels[line])
        }
        for (line, row), text in zip(lines.items(), self.texts([*lines.values()]), strict=True):
            try:
                if all(mark.start is not None for mark in task.marks_in(labels[line])):
                    continue
                if own and state.last_change(row):
                    written = as_text(sheet.frame[own][line : line + 1])[0] or ""
                    text = text if written == f"'{text}" else written
                found[line] = task.placed(labels[line], text)
            except NextlabelError as error:
                raise NextlabelError(
                    f"{sheet.place(line)}: {error} No answer was recorded."
                ) from None
        return found

    def opinions(self, number: int) -> dict[str | None, Any]:
        (text,) = self.texts([number])

        def in_words(spans: list[dict[str, Any]]) -> str:
            phrases = (f"{span['label']}: {text[span['start'] : span['end']]}" for span in spans)
            return f"({'; '.join(phrases) or 'none'})"

        return {who: in_words(spans) for who, spans in super().opinions(number).items()}

    def arrange(self, sides: Sequence[dict[str, Cell]]) -> list[tuple[int | None, Cell]]:
        """The marked text has a side to itself."""
        column = self.column
        return [(0 if name == column else None, cell) for name, cell in sides[0].items()]


def marked_column(corpus: Corpus) -> str:
    """A simulation's rows belong to no project that has recorded it."""
    return (corpus.roles.use or SpanQuestions.checked_roles(corpus.rows, corpus.roles).use)[0]

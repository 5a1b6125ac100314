"""Rows with their spans, as a table or as CoNLL."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import polars as pl

from nextlabel.data.containers import Rows
from nextlabel.errors import NextlabelError
from nextlabel.features.words import LETTERS, OTHER, Words
from nextlabel.io.cells import as_text, cells_of, column_of
from nextlabel.io.conll import Sentence
from nextlabel.io.write import escape_formulas
from nextlabel.notes import counted, note
from nextlabel.project.frames import ID, LABEL, SOURCE, STAMP
from nextlabel.tasks.export import Exporter, Labels, Output
from nextlabel.tasks.spans.texts import texts_of
from nextlabel.tasks.spans.trainer import SpanTrainer

TOKEN = rf"{LETTERS}(?:[-.,:/&'\u{{2019}}]{LETTERS})*|{OTHER}"
"""As in most CoNLL files, 3.5 and don't are one token each."""


class SpanExporter(Exporter):
    trainer: SpanTrainer

    def output(
        self, found: Labels, rows: Rows, cells: Callable[[slice], Iterable[pl.Series]]
    ) -> Output:
        output = super().output(found, rows, cells)
        return replace(output, frames=map(self._with_quotes, output.frames))

    def _with_quotes(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A CSV file shifts a text that looks like a formula, so its spans also give their text."""
        texts, labels = self._texts(frame), cells_of(frame[LABEL])
        plain = pl.Series(texts, dtype=pl.String)
        for at in (escape_formulas(plain) != plain).arg_true():
            for span in labels[at] or ():
                span["text"] = texts[at][span["start"] : span["end"]]
        return frame.with_columns(column_of(LABEL, labels))

    def _texts(self, frame: pl.DataFrame) -> list[str]:
        column = self.trainer.questions.column
        return texts_of(column, frame.select(frame.columns[: frame.columns.index(LABEL)]))

    def sentences(self, frames: Iterable[pl.DataFrame]) -> Iterator[Sentence]:
        left_out = 0
        for frame in frames:
            if STAMP in frame:
                raise NextlabelError(
                    "CoNLL holds the texts, so use --no-guesses, not --labels-only."
                )
            words = Words.of(self._texts(frame), TOKEN)
            kept = {name: as_text(frame[name]).to_list() for name in (ID, SOURCE) if name in frame}
            for at, spans in enumerate(cells_of(frame[LABEL])):
                if spans is None:
                    left_out += 1
                    continue
                own = words.of_text(at)
                cuts = [*words.starts[own].tolist(), *words.ends[own].tolist()]
                yield Sentence(words.texts[at], cuts, spans, {n: c[at] for n, c in kept.items()})
        if left_out:
            note(
                f"Leaving out {counted(left_out, 'row')} without a label, which in CoNLL would "
                "seem to have no span."
            )

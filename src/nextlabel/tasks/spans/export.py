"""Rows with their spans, as CoNLL."""

from collections.abc import Iterable, Iterator

import polars as pl

from nextlabel.errors import NextlabelError
from nextlabel.features.words import LETTERS, OTHER, Words
from nextlabel.io.cells import as_text, cells_of
from nextlabel.io.conll import Sentence
from nextlabel.notes import counted, note
from nextlabel.project.frames import ID, LABEL, SOURCE, STAMP
from nextlabel.tasks.export import Exporter
from nextlabel.tasks.spans.texts import texts_of
from nextlabel.tasks.spans.trainer import SpanTrainer

TOKEN = rf"{LETTERS}(?:[-.,:/&'\u{{2019}}]{LETTERS})*|{OTHER}"
"""As in most CoNLL files, 3.5 and don't are one token each."""


class SpanExporter(Exporter):
    trainer: SpanTrainer

    def sentences(self, frames: Iterable[pl.DataFrame]) -> Iterator[Sentence]:
        left_out = 0
        for frame in frames:
            if STAMP in frame:
                raise NextlabelError(
                    "CoNLL holds the texts, so use --no-guesses, not --labels-only."
                )
            words = Words.of(texts_of(self.trainer.questions.column, frame), TOKEN)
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

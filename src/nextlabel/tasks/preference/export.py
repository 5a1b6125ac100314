"""A preference project's pairs, as chosen and rejected."""

from collections import Counter

import numpy as np
import polars as pl

from nextlabel.io.cells import as_text, column_of
from nextlabel.notes import counted, detail
from nextlabel.project.frames import CONFIDENCE, ID, SOURCE, project_frame
from nextlabel.tasks.export import Exporter, Output
from nextlabel.tasks.preference.questions import item_columns
from nextlabel.tasks.preference.task import FIRST, TIE, items_of, questions_of
from nextlabel.tasks.preference.trainer import PairTrainer, winners
from nextlabel.tasks.provenance import Provenance

PROMPT, CHOSEN, REJECTED = "prompt", "chosen", "rejected"


class PairExporter(Exporter):
    trainer: PairTrainer

    def table(self, name: str, *, guesses: bool) -> Output:
        frame = _pairs_frame(self.trainer, guesses=guesses)
        return Output([frame], Counter(frame[SOURCE].to_list()))


def _pairs_frame(trainer: PairTrainer, *, guesses: bool) -> pl.DataFrame:
    """Every pair with a winner. With `guesses`, the model decides the given pairs that have no answer."""
    store, pairs = trainer.store, trainer.questions.pairs
    with store.ledger.reading() as state:
        labels, sources = dict(state.labels), dict(state.consensus.sources)
        provenance = Provenance(state)
        given = [] if pairs.given is None else questions_of(pairs.given, pairs.seed).tolist()
        rest = [q for q in dict.fromkeys(given) if q not in labels] if guesses and labels else []
    confidence: dict[int, float] = {}
    if rest:
        chances = trainer.on_every_answer().probability(items_of(rest))
        labels |= dict(zip(rest, winners(chances).tolist(), strict=True))
        of_winners = np.maximum(chances, 1 - chances).round(4).tolist()
        confidence = dict(zip(rest, of_winners, strict=True))
    decided = [q for q in dict.fromkeys([*given, *labels]) if labels.get(q, TIE) != TIE]
    if ties := len(labels) - len(decided):
        detail(f"Leaving out {counted(ties, 'tie')}.")
    items = items_of(decided)
    first_won = np.array([labels[q] == FIRST for q in decided], bool)
    items = np.where(first_won[:, None], items, items[:, ::-1])
    chosen, rejected = (project_frame(store.corpus, side) for side in items.T)
    context, shown = item_columns(chosen, store.corpus.roles)
    shown = shown or [column.name for column in chosen if column.dtype == pl.Binary][:1]

    def text(frame: pl.DataFrame, side: np.ndarray, name: str) -> pl.Series:
        if not shown:
            return column_of(name, store.corpus.ids.at(side).tolist())
        if len(shown) == 1:
            return frame[shown[0]].alias(name)
        lines = pl.DataFrame([(f"{one}: " + as_text(frame[one])).alias(one) for one in shown])
        joined = pl.concat_str(pl.all(), separator="\n", ignore_nulls=True)
        return lines.select(joined.alias(name)).to_series()

    prompts = as_text(chosen[context]) if context else pl.repeat("", len(items), eager=True)
    return pl.DataFrame(
        [
            prompts.fill_null("").alias(PROMPT),
            text(chosen, items[:, 0], CHOSEN),
            text(rejected, items[:, 1], REJECTED),
            pl.Series(ID, pairs.texts(items), pl.String),
            pl.Series(SOURCE, [sources.get(q, "model") for q in decided], pl.String),
            pl.Series(CONFIDENCE, [confidence.get(q) for q in decided], pl.Float64),
            *provenance.columns(decided),
        ]
    )

"""The slow work of a live project. It runs in the worker's process."""

from pathlib import Path

import numpy as np

from nextlabel import learner
from nextlabel.desk.dealer import Pick
from nextlabel.files.write import write_table
from nextlabel.loop.asking import propose
from nextlabel.loop.release import release_if_done
from nextlabel.notes import hushed
from nextlabel.project.exporting import export_frame

GUESSES, MOST_KEYED_CLASSES = 5, 10


class Jobs:
    def __init__(self, folder: Path, strategy: str | None) -> None:
        self.learner = learner.open(folder, strategy=strategy)

    def prepare(self) -> None:
        _ = self.learner.store.corpus.recipe  # recording it makes the store read its rows again
        _ = self.learner.store.corpus.features

    def pick(self, k: int) -> list[Pick]:
        """Refit, and choose rows without leasing them."""
        fitter, strategy = self.learner.fitter, self.learner.strategy
        with hushed():
            release_if_done(fitter)
            asks, _ = propose(fitter, strategy, k, with_audits=False)
            snapshot = fitter.latest if asks and strategy.needs_model else fitter.current()
        if strategy.score != "relevance":
            # Only the first few are dealt before the next refit, and a batch ends in its explorers.
            asks = [asks[at] for at in np.random.default_rng().permutation(len(asks))]
        if not (asks and snapshot and snapshot.trained) or len(snapshot.keys) <= MOST_KEYED_CLASSES:
            return [Pick(ask) for ask in asks]
        rows = np.array([ask.row for ask in asks])
        proba = snapshot.trained.proba(snapshot.corpus, rows).take()
        likeliest = np.array(snapshot.keys)[np.argsort(-proba, axis=1)[:, :GUESSES]].tolist()
        return [Pick(ask, tuple(keys)) for ask, keys in zip(asks, likeliest, strict=True)]

    def export(self, path: Path) -> None:
        write_table(export_frame(self.learner), path)

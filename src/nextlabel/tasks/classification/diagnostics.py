"""The costly work behind the figures. Each part is recorded, and redone only when it is stale."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from nextlabel.data.sampling import sample_rows, uniform_keys
from nextlabel.evaluation.audit import NoEstimate, Sample, described_rows
from nextlabel.evaluation.figures import Baseline
from nextlabel.evaluation.label_issues import GRAVE, LABEL_ISSUES, MOST_ISSUES, rank_label_issues
from nextlabel.models.held_out import folds_of
from nextlabel.models.validation import TooFewLabels
from nextlabel.project import Ledger
from nextlabel.project.history import choosers
from nextlabel.project.records import BULK, LATE_AUDIT
from nextlabel.tasks.classification.estimate import scored_sample
from nextlabel.tasks.classification.hinted import cross_validated, train_classes
from nextlabel.tasks.classification.learning_curve import (
    BASELINE,
    FEWEST_FOR_BASELINE,
    REFITS,
    earlier_models,
    near_share,
)
from nextlabel.tasks.classification.metrics import NO_CLASS, accuracy, difference
from nextlabel.tasks.classification.prevalence import CENSUS, census_holds, census_scope
from nextlabel.tasks.trainer import Snapshot

MOST_COUNTED, MOST_COMPARED = 30_000, 2000
GROWTH = 1.2
"""A census stays valid as the model moves on. It is retaken at this many times the labels."""
UNPICKED = ("random", "volunteered", "audit", LATE_AUDIT, "certify", BULK)


class Diagnostics:
    """Other models than a snapshot's: on fewer labels, on random ones, or with some held out."""

    def __init__(self, ledger: Ledger, snapshot: Snapshot, unfitted: Callable[[], Any]) -> None:
        self.ledger, self.snapshot, self._unfitted = ledger, snapshot, cache(unfitted)

    def review(self) -> None:
        """Bring the shares, curve and baseline up to date."""
        if (sample := self._sample()) is not None:
            self.take_census(always=True)
            self._refit_earlier(sample)
            self._compare_with_random(sample)

    @cached_property
    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each training row's class and probabilities from a model without it, or NaN if none fits."""
        if own := self.snapshot.model.held_out():
            return own
        proba = cross_validated(self.snapshot, lambda some: self._refit(some.rows, some.y))
        return proba.argmax(axis=1), proba

    def find_label_issues(self) -> None:
        if (snapshot := self.snapshot).model is None:
            return
        (given, proba), y, keys = self.held_out, snapshot.y, snapshot.keys
        order, likelier = rank_label_issues(proba, y), proba.argmax(axis=1)
        # A model without a class's only label cannot but doubt it.
        is_issue = (given != y) & (likelier != y) & ~np.isnan(proba[:, 0]) & (np.bincount(y)[y] > 1)
        if (sought := self.ledger.state.sought_key) is not None:
            is_issue &= y != keys.index(sought)  # a find struck out is the costly mistake
        own = proba[np.arange(len(y)), y]
        # A rare class is seldom the likeliest, so its row must also look less like it than most do.
        is_grave = ((proba.max(axis=1) > GRAVE) & (own < np.bincount(y)[y] / len(y))).tolist()
        chances = own.astype(float).round(4).tolist()
        if not snapshot.model.gives_probabilities:
            chances, is_grave = [None] * len(y), [False] * len(y)
        issues = [
            [int(snapshot.rows[at]), keys[y[at]], chances[at], keys[likelier[at]], is_grave[at]]
            for at in order[is_issue[order]][:MOST_ISSUES]
        ]
        self.ledger.add_finding(LABEL_ISSUES, issues)

    def take_census(self, *, always: bool = False) -> None:
        """Count the model's classes over the rows, which narrows the shares.

        A row that it trained on must be guessed as a reserved one is, by a model without it. With
        groups that takes too many models, and with a network it is done only if asked for `always`.
        """
        trained, fit, sample = self.snapshot.model, self.snapshot.record, self._sample()
        if not trained or not fit or sample is None or sample.groups is not None:
            return
        with self.ledger.reading() as state:
            rows, seed = described_rows(state, sample.end), state.settings.seed
            scope = census_scope(state, sample, len(rows))
            last = state.findings[CENSUS] if census_holds(state, sample, len(rows)) else None
        if last and last["model"] == fit.settings["model"] and fit.labels < GROWTH * last["labels"]:
            return
        if trained.is_network and not always:
            return
        most = self.snapshot.affordable(MOST_COUNTED)
        rows = rows[sample_rows(len(rows), most, seed, "census")]
        places = trained.decisions(self.snapshot.corpus, rows)
        _, here, there = np.intersect1d(rows, self.snapshot.rows, return_indices=True)
        if len(here):
            given, proba = self.held_out
            if np.isnan(proba[there]).any():
                return
            places[here] = given[there]
        counts = Counter(np.array(self.snapshot.keys)[places].tolist())
        census = {"of": scope, "keys": list(counts), "counts": list(counts.values())}
        guesses = {"rows": list(fit.predictions), "classes": list(fit.predictions.values())}
        self.ledger.add_finding(
            CENSUS, census | guesses | {"labels": fit.labels, "model": fit.settings["model"]}
        )

    def _sample(self) -> Sample | None:
        with suppress(NoEstimate), self.ledger.reading() as state:
            return scored_sample(state, self.snapshot.record)
        return None

    def _refit(self, rows: np.ndarray, y: np.ndarray) -> Any:
        """None if the labels are too few."""
        with suppress(TooFewLabels):
            return train_classes(replace(self.snapshot, rows=rows, y=y), self._unfitted)
        return None

    def _predict_with(self, rows: np.ndarray, y: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The class keys that other labels give the `wanted` rows; failing a model, their commonest."""
        keys = np.array(self.snapshot.keys)
        if (trained := self._refit(rows, y)) is None:
            return np.full(len(wanted), keys[np.bincount(y).argmax()] if len(y) else NO_CLASS)
        return keys[trained.decisions(self.snapshot.corpus, wanted)]

    def _in_order_told(self) -> tuple[np.ndarray, np.ndarray]:
        """Places among the training rows: the imported ones shuffled, and the others as they came."""
        with self.ledger.reading() as state:
            turns = {row: at for at, row in enumerate(state.labels)}
            is_imported = np.isin(self.snapshot.rows, list(state.consensus.imported))
            shuffled = uniform_keys(self.snapshot.rows, state.settings.seed, "imports").argsort()
        told = np.argsort([turns.get(row, len(turns)) for row in self.snapshot.rows.tolist()])
        return shuffled[is_imported[shuffled]], told[~is_imported[told]]

    def _refit_earlier(self, sample: Sample) -> None:
        """Fill the curve's gaps, as there are when labels came in one lot."""
        fit, state = self.snapshot.record, self.ledger.state
        assert fit is not None
        earlier = earlier_models(self.ledger, fit, sample)
        order = np.concatenate(self._in_order_told())
        refits = [one for one in state.findings.get(REFITS, []) if one["labels"] in earlier]
        head = np.array(list(fit.predictions))
        for share in (0.125, 0.25, 0.5):
            first = np.sort(order[: round(share * len(order))])
            if near_share(earlier, fit.labels, share) is None and len(first) >= 2:
                rows, y = self.snapshot.rows[first], self.snapshot.y[first]
                keys = self._predict_with(rows, y, head)
                guesses = {"rows": head.tolist(), "classes": keys.tolist()}
                refits.append({"labels": len(first), "model": fit.settings["model"], **guesses})
        self.ledger.add_finding(REFITS, refits)

    def _shared_and_picked(self) -> tuple[np.ndarray, np.ndarray]:
        """The labels from before any strategy but random chose one, and then the chosen ones."""
        (imported, told), chosen_by = self._in_order_told(), choosers(self.ledger)
        is_picked = np.array(
            [chosen_by[row] not in UNPICKED for row in self.snapshot.rows[told].tolist()], bool
        )
        return np.append(imported, told[is_picked.cumsum() == 0])[:MOST_COMPARED], told[is_picked]

    def _compare_with_random(self, sample: Sample) -> None:
        """The audit is a random pick: cross-validate on it, against as many of the first active picks."""
        snapshot, state = self.snapshot, self.ledger.state
        sample = sample[np.flatnonzero(sample.known)[:MOST_COMPARED]]
        assert snapshot.record is not None
        basis = [snapshot.record.last_answer, snapshot.keys, snapshot.record.settings["model"]]
        if len(sample) < FEWEST_FOR_BASELINE or not np.isin(sample.truth, snapshot.keys).all():
            return
        if state.findings.get(BASELINE, {}).get("basis") == basis:
            return
        shared, picked = self._shared_and_picked()
        if not len(picked):
            return
        seed, places = state.settings.seed, np.searchsorted(snapshot.keys, sample.truth)
        folds = folds_of(sample.rows if sample.groups is None else sample.groups, seed)
        size = min(len(picked), len(sample) - int(np.bincount(folds).max()))

        def predict(rows: np.ndarray, y: np.ndarray, wanted: np.ndarray) -> np.ndarray:
            rows, y = np.append(snapshot.rows[shared], rows), np.append(snapshot.y[shared], y)
            return self._predict_with(rows, y, wanted)

        active = predict(snapshot.rows[picked[:size]], snapshot.y[picked[:size]], sample.rows)
        random = np.empty_like(active)
        for fold in np.unique(folds):
            others, held = np.flatnonzero(folds != fold)[:size], folds == fold
            random[held] = predict(sample.rows[others], places[others], sample.rows[held])
        ours, theirs = accuracy(sample, active), accuracy(sample, random)
        assert ours is not None
        assert theirs is not None
        baseline = Baseline(size, len(shared), ours, theirs, difference(sample, active, random))
        self.ledger.add_finding(BASELINE, asdict(baseline) | {"basis": basis})

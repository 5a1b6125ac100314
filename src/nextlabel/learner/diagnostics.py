"""The costly work behind the figures. Each part is recorded, and redone only when it is stale."""

from collections import Counter
from dataclasses import asdict
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from nextlabel.data.sampling import sample_rows, uniform_keys
from nextlabel.evaluation.baseline import BASELINE, FEWEST_FOR_BASELINE, Baseline
from nextlabel.evaluation.cost import choosers
from nextlabel.evaluation.estimate import scored_sample
from nextlabel.evaluation.label_issues import GRAVE, LABEL_ISSUES, MOST_ISSUES, rank_label_issues
from nextlabel.evaluation.learning_curve import REFITS, earlier_models, near_share
from nextlabel.evaluation.metrics import accuracy, difference
from nextlabel.evaluation.prevalence import CENSUS, census_holds, census_scope
from nextlabel.evaluation.sample import NoEstimate, Sample, described_rows
from nextlabel.learner.covariate_shift import compare_new_rows
from nextlabel.learner.cross_validation import folds_of, held_out, predict_with
from nextlabel.project.ledger import Ledger
from nextlabel.project.records import LATE_AUDIT
from nextlabel.tasks.fitting import Snapshot, Trainer
from nextlabel.tasks.kinds import CLASSES, require_classes

MOST_COUNTED, MOST_COMPARED = 30_000, 2000
GROWTH = 1.2
"""A census stays valid as the model moves on. It is retaken at this many times the labels."""
UNPICKED = ("random", "volunteered", "audit", LATE_AUDIT, "certify")
_held_out: WeakKeyDictionary[Snapshot, tuple[np.ndarray, np.ndarray]] = WeakKeyDictionary()


def review(trainer: Trainer) -> None:
    """Bring the baseline, curve, shares, doubts and test of added rows up to date."""
    ledger, snapshot = trainer.store.ledger, trainer.current()
    if ledger.state.kind != CLASSES:
        return
    compare_new_rows(trainer.store)
    find_label_issues(ledger, snapshot)
    if (sample := _sample(ledger, snapshot)) is not None:
        take_census(ledger, snapshot, always=True)
        _refit_earlier(ledger, snapshot, sample)
        _compare_with_random(ledger, snapshot, sample)


def _sample(ledger: Ledger, snapshot: Snapshot) -> Sample | None:
    try:
        with ledger.reading() as state:
            return scored_sample(state, snapshot.record)
    except NoEstimate:
        return None


def _unseen(ledger: Ledger, snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
    if snapshot not in _held_out:
        _held_out[snapshot] = held_out(snapshot, ledger.state.settings["seed"])
    return _held_out[snapshot]


def _record(ledger: Ledger, kind: str, value: Any) -> None:
    if ledger.state.findings.get(kind) != value:
        ledger.add_finding(kind, value)


def find_label_issues(ledger: Ledger, snapshot: Snapshot) -> None:
    require_classes(ledger.state.kind, "A second look")
    if snapshot.trained is None:
        return
    (given, proba), y, keys = _unseen(ledger, snapshot), snapshot.y, snapshot.keys
    order, likelier = rank_label_issues(proba, y), proba.argmax(axis=1)
    # A model without a class's only label cannot but doubt it.
    can_doubt = (given != y) & (likelier != y) & ~np.isnan(proba[:, 0]) & (np.bincount(y)[y] > 1)
    if (sought := ledger.state.sought) is not None:
        can_doubt &= y != snapshot.names.index(sought)  # a find struck out is the costly mistake
    own = proba[np.arange(len(y)), y]
    # A rare class is seldom the likeliest, so its row must also look less like it than most do.
    is_grave = ((proba.max(axis=1) > GRAVE) & (own < np.bincount(y)[y] / len(y))).tolist()
    chances = own.astype(float).round(4).tolist()
    if not snapshot.trained.model.gives_probabilities:
        chances, is_grave = [None] * len(y), [False] * len(y)
    doubts = [
        [int(snapshot.rows[at]), keys[y[at]], chances[at], keys[likelier[at]], is_grave[at]]
        for at in order[can_doubt[order]][:MOST_ISSUES]
    ]
    _record(ledger, LABEL_ISSUES, doubts)


def take_census(ledger: Ledger, snapshot: Snapshot, *, always: bool = False) -> None:
    """Count the model's classes over the rows, which narrows the shares.

    A row that it trained on must be guessed as a reserved one is, by a model without it. With
    groups that takes too many models, and with a network it is done only if asked for `always`.
    """
    trained, fit, sample = snapshot.trained, snapshot.record, _sample(ledger, snapshot)
    if not trained or not fit or sample is None or sample.groups is not None:
        return
    with ledger.reading() as state:
        rows, seed = described_rows(state, sample.end), state.settings["seed"]
        scope = census_scope(state, sample, len(rows))
        last = state.findings[CENSUS] if census_holds(state, sample, len(rows)) else None
    if last and last["model"] == fit.settings["model"] and fit.labels < GROWTH * last["labels"]:
        return
    if trained.model.is_network and not always:
        return
    rows = rows[sample_rows(len(rows), MOST_COUNTED, seed, "census")]
    places = trained.decisions(snapshot.corpus, rows)
    _, here, there = np.intersect1d(rows, snapshot.rows, return_indices=True)
    if len(here):
        given, proba = _unseen(ledger, snapshot)
        if np.isnan(proba[there]).any():
            return
        places[here] = given[there]
    counts = Counter(np.array(snapshot.keys)[places].tolist())
    census = {"of": scope, "keys": list(counts), "counts": list(counts.values())}
    guesses = {"rows": list(fit.predictions), "classes": list(fit.predictions.values())}
    _record(
        ledger, CENSUS, census | guesses | {"labels": fit.labels, "model": fit.settings["model"]}
    )


def _in_order_told(ledger: Ledger, snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
    """Places among the training rows: the imported ones shuffled, and the others as they came."""
    with ledger.reading() as state:
        turns = {row: at for at, row in enumerate(state.labels)}
        is_imported = np.isin(snapshot.rows, list(state.imported))
        shuffled = uniform_keys(snapshot.rows, state.settings["seed"], "imports").argsort()
    told = np.argsort([turns.get(row, len(turns)) for row in snapshot.rows.tolist()])
    return shuffled[is_imported[shuffled]], told[~is_imported[told]]


def _refit_earlier(ledger: Ledger, snapshot: Snapshot, sample: Sample) -> None:
    """Fill the curve's gaps, as there are when labels came in one lot."""
    fit, state = snapshot.record, ledger.state
    assert fit is not None
    earlier = earlier_models(ledger, fit, sample)
    order = np.concatenate(_in_order_told(ledger, snapshot))
    refits = [one for one in state.findings.get(REFITS, []) if one["labels"] in earlier]
    head = np.array(list(fit.predictions))
    for share in (0.125, 0.25, 0.5):
        first = np.sort(order[: round(share * len(order))])
        if near_share(earlier, fit.labels, share) is None and len(first) >= 2:
            rows, y = snapshot.rows[first], snapshot.y[first]
            keys = predict_with(snapshot, rows, y, head, state.settings["seed"])
            guesses = {"rows": head.tolist(), "classes": keys.tolist()}
            refits.append({"labels": len(first), "model": fit.settings["model"], **guesses})
    _record(ledger, REFITS, refits)


def _shared_and_picked(ledger: Ledger, snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
    """The labels from before any strategy but random chose one, and then the chosen ones."""
    (imported, told), chosen_by = _in_order_told(ledger, snapshot), choosers(ledger)
    is_picked = np.array(
        [chosen_by[row] not in UNPICKED for row in snapshot.rows[told].tolist()], bool
    )
    return np.append(imported, told[is_picked.cumsum() == 0])[:MOST_COMPARED], told[is_picked]


def _compare_with_random(ledger: Ledger, snapshot: Snapshot, sample: Sample) -> None:
    """The audit is a random pick: cross-validate on it, against as many of the first active picks."""
    sample, state = sample[np.flatnonzero(sample.known)[:MOST_COMPARED]], ledger.state
    assert snapshot.record is not None
    basis = [snapshot.record.last_answer, snapshot.keys, snapshot.record.settings["model"]]
    if len(sample) < FEWEST_FOR_BASELINE or not np.isin(sample.truth, snapshot.keys).all():
        return
    if state.findings.get(BASELINE, {}).get("basis") == basis:
        return
    shared, picked = _shared_and_picked(ledger, snapshot)
    if not len(picked):
        return
    seed, places = state.settings["seed"], np.searchsorted(snapshot.keys, sample.truth)
    folds = folds_of(sample.rows if sample.groups is None else sample.groups, seed)
    size = min(len(picked), len(sample) - int(np.bincount(folds).max()))

    def predict(rows: np.ndarray, y: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        rows, y = np.append(snapshot.rows[shared], rows), np.append(snapshot.y[shared], y)
        return predict_with(snapshot, rows, y, wanted, seed)

    active = predict(snapshot.rows[picked[:size]], snapshot.y[picked[:size]], sample.rows)
    random = np.empty_like(active)
    for fold in np.unique(folds):
        others, held = np.flatnonzero(folds != fold)[:size], folds == fold
        random[held] = predict(sample.rows[others], places[others], sample.rows[held])
    ours, theirs = accuracy(sample, active), accuracy(sample, random)
    assert ours is not None
    assert theirs is not None
    baseline = Baseline(size, len(shared), ours, theirs, difference(sample, active, random))
    _record(ledger, BASELINE, asdict(baseline) | {"basis": basis})

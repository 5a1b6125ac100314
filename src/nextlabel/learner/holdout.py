"""Score the model on a sample that the user drew."""

from typing import Any

import numpy as np

from nextlabel.data.containers import take
from nextlabel.data.duplicates import fingerprints
from nextlabel.data.ids import as_list
from nextlabel.errors import NextlabelError, listed
from nextlabel.evaluation.estimate import Estimate, estimate_of
from nextlabel.evaluation.prevalence import sample_shares
from nextlabel.evaluation.sample import NO_CLASS, Sample
from nextlabel.features.corpus import Corpus
from nextlabel.notes import note
from nextlabel.tasks.classification.classes import Classes, is_blank
from nextlabel.tasks.fitting import Snapshot, Trainer
from nextlabel.tasks.regression.estimate import NumberEstimate, estimate_of_numbers


def rows_and_labels(test: Any) -> tuple[Any, list[Any]]:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise NextlabelError("test takes a pair: some rows, and a label for each of them.")
    return test[0], as_list(test[1])


def _unseen(snapshot: Snapshot, test: Any) -> tuple[Corpus, list[Any]]:
    rows, labels = rows_and_labels(test)
    pool, sample = snapshot.corpus, snapshot.corpus.like(rows)
    if len(labels) != len(sample) or not labels or any(map(is_blank, labels)):
        raise NextlabelError("test needs a label for each of its rows.")
    trained_on = set(
        fingerprints(take(pool.rows if pool.given is None else pool.given, snapshot.rows))
    )
    seen = sum(row in trained_on for row in fingerprints(sample.rows))
    if seen == len(sample) <= len(snapshot.rows):
        raise NextlabelError("The model trained on these rows, so they cannot measure it.")
    if seen >= len(trained_on):
        note(f"The model trained on {seen:,} of the test rows, which flatters it.")
    return sample, labels


def numbers_on_test(trainer: Trainer, snapshot: Snapshot, test: Any) -> NumberEstimate:
    (sample, labels), state = _unseen(snapshot, test), trainer.store.ledger.state
    truth = np.array(list(map(state.task.parse, labels)))
    predicted = trainer.verdicts(snapshot, sample).map(np.asarray)[:, 0]
    return estimate_of_numbers(truth, predicted, len(snapshot.rows), state.settings.get("scale"))


def estimate_from_test(snapshot: Snapshot, classes: Classes, test: Any) -> Estimate:
    sample, labels = _unseen(snapshot, test)
    truth = [classes.find(label) for label in labels]
    if strangers := dict.fromkeys(a for a, key in zip(labels, truth, strict=True) if key is None):
        if not any(key is not None for key in truth):
            raise NextlabelError(f"No test label is one of the classes: {listed(strangers)}.")
        note(f"The model cannot be right on test labels that are not classes: {listed(strangers)}.")
    places = snapshot.y[:1] if snapshot.trained is None else snapshot.trained.decisions(sample)
    keys = np.array([NO_CLASS if key is None else key for key in truth])
    tested = Sample(np.arange(len(keys)), keys)
    predicted = np.broadcast_to(np.array(snapshot.keys)[places], len(keys))
    shares = sample_shares(tested, list(classes.names), None)
    return estimate_of(tested, predicted, classes.names, shares, len(snapshot.rows), len(keys))

"""Test-then-train accuracy on a file in time order, beside scikit-activeml's stream strategies.

python benchmarks/stream_accuracy.py electricity.parquet [--rate 0.05] [--runs 5] [--only nextlabel]

Every strategy gets the same model, scaled rows, first labels and hard cap, and hears its answers
after each ten rows. The peers' models are trained without weights, on the same schedule.
"""

import argparse
import warnings

import numpy as np
import polars as pl
from skactiveml import stream as peer
from skactiveml.base import SkactivemlClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB

import nextlabel as nl

FIRST, BLOCK = 20, 10
MODELS = {
    "logistic": LogisticRegression(),
    "sgd": SGDClassifier("log_loss", learning_rate="constant", eta0=0.1),
    "bayes": GaussianNB(),
}
PEERS = {
    "StreamRandomSampling": {},
    "PeriodicSampling": {},
    "FixedUncertainty": {"classes": [0, 1]},
    "VariableUncertainty": {},
    "RandomVariableUncertainty": {},
    "Split": {},
    "StreamProbabilisticAL": {"metric": "rbf"},
    "StreamDensityBasedAL": {},
    "CognitiveDualQueryStrategyVarUn": {"force_full_budget": True},
}


class Shown(SkactivemlClassifier):
    """Gives a peer's strategy the probabilities of the model that it is training."""

    def __init__(self, learner=None, classes=None, missing_label=np.nan, random_state=None):
        super().__init__(classes=classes, missing_label=missing_label, random_state=random_state)
        self.learner = learner

    def fit(self, X, y, sample_weight=None):
        return self

    def predict_proba(self, X):
        return self.learner.predict_proba(X)


def ours(learner, X, y):
    def choose(rows):
        decisions = learner.offer_many(X[rows], ids=rows)
        for row in rows[decisions.ask]:
            learner.tell(row, y[row])
        return decisions.ask.sum()

    return choose


def theirs(name, learner, X, y, rate, cap, seed):
    strategy = getattr(peer, name)(budget=rate, random_state=seed, **PEERS[name])
    shown, known = Shown(learner, [0, 1]), list(range(FIRST))

    def choose(rows):
        given = {} if name.endswith("Sampling") else {"clf": shown}
        if name == "StreamProbabilisticAL":
            given |= {"X": X[known], "y": y[known]}
        picks, utilities = strategy.query(X[rows], return_utilities=True, **given)
        told = {"budget_manager_param_dict": {"utilities": utilities}}
        strategy.update(X[rows], picks, **(told if name == "StreamProbabilisticAL" else {}))
        picks = rows[list(picks)][: cap + FIRST - len(known)]
        known.extend(picks)
        learner.teach(X[picks], y[picks])
        return len(picks)

    return choose


def replay(name, model, X, y, rate, seed):
    cap = round(rate * (len(y) - FIRST))
    is_ours = name == "nextlabel"
    learner = nl.StreamLearner(
        model, classes=[0, 1], rate=rate, budget=cap, seed=seed, weighted=None if is_ours else False
    )
    learner.teach(X[:FIRST], y[:FIRST])
    choose = ours(learner, X, y) if is_ours else theirs(name, learner, X, y, rate, cap, seed)
    right = spent = 0
    for rows in np.array_split(np.arange(FIRST, len(y)), (len(y) - FIRST) // BLOCK):
        right += (learner.predict(X[rows]) == y[rows]).sum()
        spent += choose(rows)
    return right / (len(y) - FIRST), spent


def read(path):
    frame = pl.read_parquet(path)
    X = frame.drop("label").to_numpy().astype(float)
    return (X - X.mean(0)) / X.std(0), np.unique(frame["label"], return_inverse=True)[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("file", help="Parquet: numeric columns and a `label` of two classes")
    parser.add_argument("--rate", type=float, default=0.05)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--models", nargs="+", default=list(MODELS))
    parser.add_argument("--only", nargs="+", default=["nextlabel", *PEERS])
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    X, y = read(given.file)
    for kind in given.models:
        for name in given.only:
            runs = [
                replay(name, MODELS[kind], X, y, given.rate, seed) for seed in range(given.runs)
            ]
            accuracy, spent = np.array(runs).T
            print(
                f"{kind:9}{name:32}{accuracy.mean():.4f} (sd {accuracy.std():.4f}), "
                f"{spent.mean():.0f} labels",
                flush=True,
            )

"""Repeat the textbook's experiment on its own rows and starts, as rerun in R.

python benchmarks/textbook.py FOLDER     with pool.csv, test.csv, picks.csv and runs.csv
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import nextlabel as nl
from nextlabel.simulation.demo import plain_logistic

folder = Path(sys.argv[1])
pool, test, picks, runs = (
    pl.read_csv(folder / f"{name}.csv") for name in ("pool", "test", "picks", "runs")
)
(X, y), held_out = ((part.drop("y").to_numpy(), part["y"].to_numpy()) for part in (pool, test))
orders = (
    picks.filter(strategy="uncertainty").sort("run", "position")["row"].to_numpy().reshape(15, -1)
)

warnings.simplefilter("ignore")
same = []
for order in orders:
    for known in range(20, 300, 10):
        model = plain_logistic().fit(X[order[:known]], y[order[:known]])
        if model.score(X[order[:known]], y[order[:known]]) < 1:  # else there is no one best fit
            ours = nl.select(X, 10, model=model, strategy="margin", exclude=order[:known])
            same.append(set(ours) == set(order[known : known + 10]))
print(
    f"Given R's labelled rows, the same batch in {sum(same)} of {len(same)} rounds with a best fit."
)

result = nl.simulate(
    X,
    y,
    strategies="margin",
    model=plain_logistic(),
    test=held_out,
    first=orders[:, :20],
    target=0.86,
)
print("labels            20      30      40     300  first reaches 0.86")
for name, theirs in (("random", "random"), ("margin", "uncertainty")):
    book = (
        runs.filter(strategy=theirs).group_by("n_labels").agg(pl.mean("accuracy")).sort("n_labels")
    )
    for who, curve in (("R", book["accuracy"].to_numpy()), ("ours", result.curve(name))):
        reached = result.labels[curve >= 0.86]
        print(
            f"{name:7}{who:5}",
            *(f"{value:7.4f}" for value in curve[[0, 1, 2, -1]]),
            "",
            reached[0] if len(reached) else "never",
        )
    print(
        f"  largest gap between the mean curves: {np.abs(curve - book['accuracy'].to_numpy()).max():.4f}"
    )

print("With R's own picks told to a Learner:")
for name in ("random", "uncertainty"):
    scores = []
    for order in (
        picks.filter(strategy=name).sort("run", "position")["row"].to_numpy().reshape(15, -1)
    ):
        learner = nl.Learner(X, model=plain_logistic())
        for known in result.labels:
            learner.tell(order[:known], y[order[:known]])
            scores.append(np.mean(learner.predict(held_out[0]) == held_out[1]))
    print(name, np.reshape(scores, (15, -1)).mean(axis=0)[[0, 1, 2, -1]].round(4))

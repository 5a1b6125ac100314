"""How many times fewer labels the default needs than a rival, where a row has several classes.

python benchmarks/multilabel.py FILE.parquet...     `label` holds lists; `text`, or else a table
python benchmarks/multilabel.py --time FILE.parquet

The rival is a logistic regression for each class, on the same embeddings, with uncertainty sampling
or at random, whichever does better. The score is micro F1 on a third of the rows, and the saving is
that of labels.py. "Rare" is how many times more labels of the rarest quarter of the classes were
found than at random. "Off by" is the mean gap between the confidence and the share of whole answers
that are right, over eight bands of confidence.
"""

import argparse
import resource
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from labels import CACHE, embedded_once, saving, steps
from sklearn.isotonic import isotonic_regression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import nextlabel as nl
from nextlabel.notes import hushed

BATCH, BUDGET = 20, 400


@cache
def load(path):
    """Rows for us, a matrix for the rival, the classes, and a 0/1 column for each."""
    rows = pd.read_parquet(path)
    rows = rows.sample(min(6000, len(rows)), random_state=0).reset_index(drop=True)
    answers = list(map(set, rows.pop("label")))
    names = sorted(set.union(*answers))
    y = np.array([[name in answer for name in names] for answer in answers])
    if "text" not in rows:
        return rows, rows.to_numpy("f4"), names, y
    matrix = embedded_once(rows[["text"]], path)
    return rows[["text"]], matrix, names, y


def rival(path, seed, is_active):
    _, matrix, _, y = load(path)
    is_test, random, known = np.arange(len(y)) % 3 == 0, np.random.default_rng(seed), []
    proba = np.zeros(y.shape)
    for _ in steps(BATCH, BUDGET):
        left = random.permutation(np.setdiff1d(np.flatnonzero(~is_test), known))
        doubt = is_active * np.minimum(proba, 1 - proba)[left].sum(axis=1)
        known += left[np.argsort(-doubt, kind="stable")[:BATCH]].tolist()
        for column in np.flatnonzero(y[known].any(axis=0) & ~y[known].all(axis=0)):
            model = LogisticRegression(C=20, class_weight="balanced", solver="liblinear")
            proba[:, column] = model.fit(matrix[known], y[known, column]).predict_proba(matrix)[
                :, 1
            ]
        yield f1_score(y[is_test], proba[is_test] > 0.5, average="micro")


def ours(path, seed, nameless):
    """Each step's micro F1, macro F1, rare labels against random's, and error of the confidence."""
    rows, _, names, y = load(path)
    if nameless:  # real letters, so that the learner must find them useless
        letters = np.random.default_rng(seed).choice(list("bcdfgklmnpstvz"), (len(names), 3))
        names = [f"group {''.join(some)}{at}" for at, some in enumerate(letters)]
    is_test = np.arange(len(y)) % 3 == 0
    pool, answers, truth = rows[~is_test].reset_index(drop=True), y[~is_test], y[is_test]
    learner = nl.Learner(pool, classes=names, task="multilabel", seed=seed)
    rare = answers[:, np.argsort(answers.sum(axis=0))[: len(names) // 4]].sum(axis=1)
    for _ in steps(BATCH, BUDGET):
        ids = learner.ask(BATCH)
        learner.tell(ids, answers[ids])
        fit = learner.trainer.fit()
        found = fit.model.verdicts(fit.corpus.like(rows[is_test])).map(np.asarray)
        given, sure = found[:, :-1] == 1, found[:, -1]
        gaps = (given == truth).all(axis=1) - sure
        yield (
            *(f1_score(truth, given, average=mean, zero_division=0) for mean in ("micro", "macro")),
            rare[list(learner.labels)].mean() / rare.mean(),
            np.mean([abs(band.mean()) for band in np.array_split(gaps[np.argsort(sure)], 8)]),
        )


def compare(path, seeds, nameless):
    kept = CACHE / f"{path.stem}-multilabel-rival-{seeds}.npy"
    if not kept.exists():
        both = ([[*rival(path, seed, active)] for seed in range(seeds)] for active in (True, False))
        CACHE.mkdir(exist_ok=True)
        np.save(kept, max((isotonic_regression(np.mean(one, 0)) for one in both), key=np.mean))
    theirs, runs = np.load(kept), np.mean([[*ours(path, s, nameless)] for s in range(seeds)], 0)
    times = saving(steps(BATCH, BUDGET), isotonic_regression(runs[:, 0]), theirs)
    print(
        f"{path.stem:16} F1 {runs[-1, 0]:.3f} against {theirs[-1]:.3f}, saving {times:.2f}; "
        "macro F1 {:.3f}, rare {:.2f}, off by {:.3f}".format(*runs[-1, 1:]),
        flush=True,
    )


def time_rounds(path):
    """The file's rows are repeated, so that few need encoding. A round refits, and picks 20."""
    rows, _, names, y = load(path)
    for size, labels in ((10_000, 400), (100_000, 4000)):
        some = np.arange(size) % len(y)
        pool = rows.iloc[some].reset_index(drop=True)
        learner, times = nl.Learner(pool, classes=names, task="multilabel"), []
        ids = np.arange(labels - 3 * BATCH)
        for _ in range(4):
            start = time.process_time()
            learner.tell(ids, y[some][ids])
            ids = learner.ask(BATCH)
            times.append(time.process_time() - start)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{path.stem:16} {size:>8,} rows, {labels:,} labels: {np.median(times[1:]):.2f} s of CPU "
            f"(the first, with the features: {times[0]:.1f} s), {peak:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--nameless", action="store_true", help="Give the classes codes for names.")
    parser.add_argument("--time", action="store_true")
    given = parser.parse_args()
    with hushed():
        for file in given.files:
            time_rounds(file) if given.time else compare(file, given.seeds, given.nameless)

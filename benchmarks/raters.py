"""Merging by reliability against the majority's vote, on real panels and on made-up ones.

python benchmarks/raters.py FILE.parquet...     each with `item`, `worker`, `label` and `truth`

A tied majority gets the credit of a fair draw. "3 votes" keeps three at random for each item.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from nextlabel.evaluation.statistics.raters import merge_votes

PANELS = {  # items, raters, votes on an item, classes, the range of accuracies, the classes' skew
    "two raters": (300, 2, 2, 3, (0.6, 0.95), 0),
    "ten items": (10, 3, 3, 2, (0.6, 0.95), 0),
    "equal raters": (100, 5, 3, 2, (0.75, 0.75), 0),
    "little overlap": (300, 400, 3, 4, (0.5, 0.95), 0),
    "a rare class": (500, 8, 3, 2, (0.7, 0.95), 4),
    "1,000 classes": (2000, 20, 3, 1000, (0.3, 0.95), 1),
    "100,000 votes": (20_000, 500, 5, 50, (0.2, 0.9), 0),
}


def made_up(items, raters, each, classes, accuracies, skew, seed):
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1.0, classes + 1) ** skew
    truth = random.choice(classes, items, p=shares / shares.sum()).repeat(each)
    worker = random.random((items, raters)).argsort()[:, :each].ravel()
    errs = random.random(len(truth)) > random.uniform(*accuracies, raters)[worker]
    label = (truth + errs * random.integers(1, classes, len(truth))) % classes
    item = np.arange(items).repeat(each)
    return pd.DataFrame({"item": item, "worker": worker, "label": label, "truth": truth})


def measure(votes):
    tally = votes.groupby(["item", "truth", "label"]).size().reset_index(name="votes")
    tied = tally[tally.votes == tally.groupby("item").votes.transform("max")]
    majority = (tied.label == tied.truth).groupby(tied["item"]).mean().mean()
    start = time.process_time()
    merged = merge_votes(*(votes[name].to_numpy() for name in ("item", "worker", "label")))
    seconds = time.process_time() - start
    return (merged.classes == votes.groupby("item").truth.first()).mean(), majority, seconds


def show(name, panels):
    ours, majority, seconds = np.mean(list(map(measure, panels)), axis=0)
    print(f"{name:16} merged {ours:.3f}  majority {majority:.3f}  {seconds:.2f} s", flush=True)


for path in map(Path, sys.argv[1:]):
    real = pd.read_parquet(path)
    show(path.stem, [real])
    thinned = (real.sample(frac=1, random_state=s).groupby("item").head(3) for s in range(30))
    show(f"{path.stem}, 3 votes", thinned)
for name, panel in PANELS.items():
    show(name, (made_up(*panel, seed) for seed in range(min(20_000 // panel[0], 200))))

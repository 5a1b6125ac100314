"""Whether the intervals still cover when classes or rows change midway.

python benchmarks/changes.py FILE.parquet... [--runs N]     each with a column `label`

Each run is a whole project with the default audit. After 400 answers a class that people had to
mislabel is added, or a class is split, or two are merged, or shifted rows are added. The figures
are read at once, and after 50, 100, 200 and 400 more answers. Shares are set against the rows that
they say they describe, and accuracy against held-out rows like those. The model is a quick one,
since an interval does not depend on which model it scores.
"""

import argparse
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score

import nextlabel as nl
from nextlabel.notes import hushed

CHANGES = ("add a class", "split a class", "merge two classes", "add shifted rows")
BEFORE, STEPS, MOST_ROWS = 400, (0, 50, 50, 100, 200), 8000


def scenario(change, y, random):
    """The labels that people give before and after the change, and which rows come late."""
    names, sizes = np.unique(y, return_counts=True)
    first, second = names[np.argsort(-sizes)[:2]]
    is_late = np.zeros(len(y), bool)
    if change == "add shifted rows":
        return y, y, random.random(len(y)) < np.where(np.isin(y, names[::2]), 0.9, 0.1)
    if len(names) == 2:  # give it a third class to lose
        y = np.where((y == first) & (random.random(len(y)) < 0.4), "third", y)
        second = "third"
    if change == "add a class":
        others = random.choice([name for name in np.unique(y) if name != second], len(y))
        return np.where(y == second, others, y), y, is_late
    joined = np.where(y == second, first, y)
    return (joined, y, is_late) if change == "split a class" else (y, joined, is_late)


def replay(path, change, seed):
    random, rows = np.random.default_rng(seed), pl.read_parquet(path)
    rows = rows.sample(min(MOST_ROWS, len(rows)), shuffle=True, seed=seed)
    y = rows.drop_in_place("label").cast(str).to_numpy().astype(object)
    rows = rows.select("text") if "text" in rows else rows
    before, after, is_late = scenario(change, y, random)
    is_test = np.arange(len(y)) % 2 == 0
    early, late = (np.flatnonzero(~is_test & (is_late == side)) for side in (False, True))
    rows, order, found = rows.with_row_index("id"), np.append(early, late), []
    with TemporaryDirectory() as scratch, hushed():
        rows[early].write_parquet(file := Path(scratch, "early.parquet"))
        options = {"id": "id", "classes": sorted(set(before)), "encoder": "none", "seed": seed}
        model = LogisticRegression(tol=0.01)
        learner = nl.Learner.from_file(file, model=model, strategy="margin", **options)
        learner.run(lambda some: before[some["id"]], budget=BEFORE, batch=100)
        if len(late):
            rows[late].write_parquet(file := Path(scratch, "late.parquet"))
            learner.add(file)
        elif new := set(after) - set(before):
            learner.add_classes(*new)
        else:
            (gone,) = set(before) - set(after)
            learner.merge_classes([gone], after[before == gone][0])
        for step in STEPS:
            learner.run(lambda some: after[some["id"]], budget=step, batch=50)
            with suppress(nl.NextlabelError):
                estimate = learner.estimate()
                described = after[order[: estimate.rows]]
                alike = is_test & ~(is_late & (estimate.rows < len(order)))
                truths = {
                    "accuracy": [
                        (
                            estimate.accuracy,
                            accuracy_score(after[alike], learner.predict(rows.filter(alike))),
                        )
                    ],
                    "shares": [(s, np.mean(described == k)) for k, s in estimate.shares.items()],
                    "the new class's share": [
                        (estimate.shares[name], np.mean(described == name))
                        for name in set(after) - set(before)
                    ],
                }
                found += [
                    (what, said.low - 1e-9 <= truth <= said.high + 1e-9)
                    for what, pairs in truths.items()
                    for said, truth in pairs
                ]
                found.append(("figures for every row", estimate.rows == len(order)))
                continue
            found.append(("figures for every row", False))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=20, help="for each file and change")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    for change in CHANGES:
        jobs = [(path, seed) for path in options.files for seed in range(options.runs)]
        runs = Parallel(options.jobs)(delayed(replay)(path, change, seed) for path, seed in jobs)
        hits = defaultdict(lambda: defaultdict(list))
        for (path, _), run in zip(jobs, runs, strict=True):
            for what, hit in run:
                hits[what][path.stem].append(hit)
        for what, sets in hits.items():
            every, worst = (
                np.concatenate(list(sets.values())),
                min(sets, key=lambda s: np.mean(sets[s])),
            )
            print(
                f"{change:18} {what:22} {every.mean():6.1%} of {len(every):>6,}; "
                f"least {np.mean(sets[worst]):.1%} ({worst})",
                flush=True,
            )


if __name__ == "__main__":
    main()

"""The errors that the default model expects on the unlabelled rows, over those that it makes.

python benchmarks/calibration.py FILE.parquet...     files as for labels.py

The pool is that of labels.py. Expected errors are the sum of one minus the probability of the
label given. Both counts are means over the seeds. For the rarest class, it also shows the mean
probability of the rows that were given it, and the share of them that are right.
"""

import argparse
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from labels import load

import nextlabel as nl
from nextlabel.notes import hushed

FEWEST_ERRORS, FACTOR = 50, 1.3


def run(path, seed, options):
    """At each budget: expected and true errors; rows given the rarest class, expected and right."""
    rows, _, y = load(path)
    in_pool = np.arange(len(y)) % 3 > 0
    pool, y = rows[in_pool].reset_index(drop=True), y[in_pool]
    names, counts = np.unique(y, return_counts=True)
    rarest, found = names[counts.argmin()], []
    learner = nl.Learner(
        pool,
        classes=None if options.undeclared else names,
        strategy="random" if options.random else None,
        find=rarest if options.find else None,
        audit=options.audit,
        seed=seed,
    )
    for budget in options.budgets:
        with hushed():
            while len(learner.labels) < min(budget, len(y) * 3 // 4):
                ids = learner.ask(options.batch)
                learner.tell(ids, y[ids])
            rest = np.setdiff1d(range(len(y)), list(learner.labels))
            given, proba = learner.predict()[rest], learner.predict_proba()[rest]
        chances = proba[given[:, None] == np.array(learner.classes)]
        is_right, is_rare = given == y[rest], given == rarest
        rare = is_rare.sum(), chances[is_rare].sum(), is_right[is_rare].sum()
        found.append([(1 - chances).sum(), (~is_right).sum(), *rare])
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    for name, default in {"seeds": 6, "batch": 20, "audit": 0.0}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument("--budgets", type=int, nargs="+", default=[100, 400])
    parser.add_argument("--undeclared", action="store_true", help="do not declare the classes")
    parser.add_argument("--random", action="store_true", help="label random rows")
    parser.add_argument("--find", action="store_true", help="screen for the rarest class")
    options, ratios = parser.parse_args(), []
    print(f"{'data':22} labels expected   true  ratio   rarest: rows  said  right")
    for path in map(Path.resolve, options.files):
        runs = Parallel(-1)(delayed(run)(path, seed, options) for seed in range(options.seeds))
        for budget, means in zip(options.budgets, np.mean(runs, axis=0), strict=True):
            expected, true, rare, said, right = means
            line = f"{path.stem:22} {budget:6} {expected:8.0f} {true:6.0f} "
            if true > FEWEST_ERRORS:
                ratios.append(expected / true)
            line += f"{expected / true:6.2f}" if true > FEWEST_ERRORS else " " * 6
            print(line + (f"{rare:15.0f} {said / rare:5.2f} {right / rare:6.2f}" if rare else ""))
    if len(factors := np.exp(np.abs(np.log(ratios)))):
        print(
            f"within a factor of {FACTOR}: {(factors <= FACTOR).sum()} of {len(factors)}; "
            f"median {np.median(factors):.2f}, worst {factors.max():.2f}"
        )


if __name__ == "__main__":
    __import__("calibration").main()  # by name, so that the workers can import it

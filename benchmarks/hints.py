"""How many times fewer answers the default learner needs with hints than without them.

python benchmarks/hints.py FILE.parquet...                 with `hint`, and perhaps `hint_confidence`
python benchmarks/hints.py FILE.parquet... --kinds llm old any file of labels.py, with made-up hints

The pool, the test rows and the saving are those of labels.py, and the test rows have hints too.
A saving of under 1 is a loss. "Errors" are those on the unanswered rows at
the end, as the probabilities forecast them and as they are. "Round" is the CPU time of asking,
fitting and scoring the whole pool, over that without hints.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from labels import CACHE, load, saving, steps
from scipy.optimize import isotonic_regression
from simulated_hints import KINDS

import nextlabel as nl
from nextlabel.notes import hushed

BATCH, BUDGET = 20, 400
REAL = "hint", "hint_confidence"
MAKERS = {kind.__name__: kind for kind in KINDS}


def with_hints(path, kind, seed):
    """The rows, their labels, and `hints=`."""
    rows, matrix, y = load(path)
    rows, hints = rows.drop(columns=list(REAL), errors="ignore"), {}
    if kind == "real":
        file = pd.read_parquet(path)
        file = file.sample(len(y), random_state=0).reset_index(drop=True).filter(REAL)
        return rows.join(file), y, {REAL[0]: REAL[1] if REAL[1] in file else None}
    names, codes = np.unique(y, return_inverse=True)
    made = MAKERS[kind](matrix, codes, np.random.default_rng(seed)) if kind else []
    for at, (said, sure) in enumerate(made):
        rows[f"hint {at}"], hints[f"hint {at}"] = np.array([*names, None], object)[said], None
        if sure is not None:
            rows[f"sure {at}"], hints[f"hint {at}"] = sure, f"sure {at}"
    return rows, y, hints


def run(path, kind, seed):
    """The accuracy after each batch; then the errors expected and made, and the seconds."""
    rows, y, hints = with_hints(path, kind, seed)
    is_test, names, scores, seconds = np.arange(len(y)) % 3 == 0, np.unique(y), [], []
    pool, answers = rows[~is_test].reset_index(drop=True), y[~is_test]
    with hushed():
        learner = nl.Learner(pool, classes=names, hints=hints, seed=seed)
        for spent in steps(BATCH, BUDGET):
            start = time.process_time()
            learner.tell(ids := learner.ask(BATCH), answers[ids])
            if spent % 100 == 0:
                proba = learner.predict_proba()
                seconds.append(time.process_time() - start)
            scores.append(np.mean(learner.predict(rows[is_test]) == y[is_test]))
    rest = np.setdiff1d(range(len(pool)), list(learner.labels))
    given = learner.predict()[rest]
    expected = (1 - proba[rest][given[:, None] == names]).sum()
    return [*scores, expected, (given != answers[rest]).sum(), sum(seconds)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=["real", *MAKERS], default=["real"])
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()

    def means(work, path, kind):
        runs = Parallel(-1)(delayed(work)(path, kind, seed) for seed in range(options.seeds))
        *scores, expected, made, seconds = np.mean(runs, axis=0)
        return isotonic_regression(scores).x, expected, made, seconds

    print(f"{'data':16}{'hints':12}at 100  at 400  without  saving  errors: expected  made  round")
    for path in map(Path.resolve, options.files):
        bare, *_, usual = means(Memory(CACHE, verbose=0).cache(run), path, None)
        for kind in options.kinds:
            ours, expected, made, seconds = means(run, path, kind)
            gain = saving(steps(BATCH, BUDGET), ours, bare)
            print(
                f"{path.stem:16}{kind:12}{ours[4]:6.3f}{ours[-1]:8.3f}{bare[-1]:9.3f}{gain:8.2f}"
                f"{expected:18.0f}{made:6.0f}{seconds / usual:7.2f}",
                flush=True,
            )


if __name__ == "__main__":
    __import__("hints").main()  # by name, so that the workers can import it

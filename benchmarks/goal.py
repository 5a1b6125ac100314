"""Whether "Done" is true, how many answers it takes, and how good the forecast of them is.

python benchmarks/goal.py replays [--runs N]
python benchmarks/goal.py answers FILE.parquet... [--runs N]     each with a column `label`
python benchmarks/goal.py rounds FILE.parquet

A replay is a whole project of 1,000 rows with a goal of 0.95. Its model is wrong on a little more
than the goal allows, which is where a false "Done" is likeliest.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import nextlabel as nl
from nextlabel.data.labels import SKIP
from nextlabel.notes import hushed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fixed_model import FixedModel, rows_with_errors

SCENARIOS = (
    "true confidences",
    "misleading confidences",
    "a sorted file",
    "duplicates",
    "skips",
    "added rows",
    "a lowered goal",
    "imported labels",
)
ROWS, GOAL, MOST_ROWS, HINTS = 1000, 0.95, 6000, ["hint", "hint_confidence"]


def replay(scenario, seed):
    """Whether any "Done" was false, whether there was one, and the answers."""
    random = np.random.default_rng([seed, SCENARIOS.index(scenario)])
    claimed = None if scenario == "true confidences" else random.choice([0.002, 0.01, 0.03])
    rows, truth = rows_with_errors(ROWS, random.uniform(0.055, 0.1), random, claimed=claimed)
    if scenario in ("a sorted file", "duplicates"):
        order = np.lexsort([truth, rows[:, 0] != truth])  # the wrong rows come last
        order = np.arange(ROWS) // 10 if scenario == "duplicates" else order
        rows, truth = rows[order], truth[order]
    is_skipped = (random.random(ROWS) < 0.015) & (scenario == "skips")
    size = ROWS // 2 if scenario == "added rows" else ROWS
    model = {"model": FixedModel(), "strategy": "margin"}
    learner = nl.Learner(rows[:size], classes=range(3), goal=GOAL, seed=seed, **model)
    if scenario == "imported labels":
        learner.add(rows, label=np.where(np.arange(ROWS) % 2, rows[:, 0].astype(int), None))
    is_false, was_done, answers = False, False, 0

    def is_done():
        nonlocal is_false, was_done
        if done := learner.progress().done:
            right = (learner.export()["nl_label"].to_numpy() == truth[:size]) & ~is_skipped[:size]
            is_false, was_done = is_false or right.mean() < learner.goal - 1e-9, True
        return done

    while True:
        while len(ids := learner.ask(100)):
            learner.tell(ids, np.where(is_skipped[ids], SKIP, truth[ids]))
            answers += len(ids)
            for lower in (0.94, 0.93, 0.92, 0.9, GOAL) if scenario == "a lowered goal" else ():
                learner.goal = lower
                if learner.overview()["done"]:
                    is_done()
        is_done()
        if size == ROWS:
            return is_false, was_done, answers
        learner.add(rows[size : (size := size + ROWS // 4)])


def quietly(function, *arguments):
    with hushed():
        return function(*arguments)


def replays(args):
    print(f"{'':24} false  done  answers")
    for scenario in SCENARIOS:
        runs = (delayed(quietly)(replay, scenario, seed) for seed in range(args.runs))
        false, done, answers = np.mean(Parallel(args.jobs)(runs), axis=0)
        print(f"{scenario:24} {false:5.1%} {done:5.0%} {answers:8.0f}", flush=True)


def load(path):
    rows = pd.read_parquet(path)
    rows = rows.sample(min(MOST_ROWS, len(rows)), random_state=0).reset_index(drop=True)
    labels = rows.pop("label").astype(str).to_numpy(str)
    hints = {"hint": HINTS[1] if HINTS[1] in rows else None}
    options = {"goal": 0.95, "hints": hints} if "hint" in rows else {"goal": 0.97}
    return rows, labels, {"classes": np.unique(labels).tolist(), **options}


def finish(path, seed):
    """The answers, the export's accuracy, and from 200 answers on each forecast with the truth."""
    rows, labels, options = load(path)
    learner, answers, forecasts = nl.Learner(rows, seed=seed, **options), 0, []
    while len(ids := learner.ask(max(40, answers // 8))):
        learner.tell(ids, labels[ids])
        answers += len(ids)
        if answers >= 200 and (left := learner.progress().answers_left):
            forecasts.append((answers, left, left.low, left.high))
    accuracy = np.mean(np.asarray(learner.export()["nl_label"], str) == labels)
    return answers, accuracy, [(answers - then, *said) for then, *said in forecasts]


def answers(args):
    print(f"{'':20} answers  accuracy  lowest  within 30%  covered")
    for path in args.files:
        runs = Parallel(args.jobs)(
            delayed(quietly)(finish, path, seed) for seed in range(args.runs)
        )
        counts, accuracies, forecasts = zip(*runs, strict=True)
        true, said, low, high = (
            np.array([one for some in forecasts for one in some]).reshape(-1, 4).T
        )
        print(
            f"{path.stem:20} {np.mean(counts):7.0f} {np.mean(accuracies):9.3f} {min(accuracies):7.3f}",
            f"{np.mean(abs(said - true) <= 0.3 * true):11.0%} {np.mean((low <= true) & (true <= high)):8.0%}",
            flush=True,
        )


def rounds(args):
    """The mean time of a round of 20, from 200 to 600 answers."""
    rows, labels, options = load(args.files[0])
    plain = rows.drop(columns=HINTS, errors="ignore"), {"classes": options["classes"]}
    for name, (pool, given) in {"without": plain, "with": (rows, options)}.items():
        learner, times = nl.Learner(pool, **given), []
        for _ in range(30):
            start = time.process_time()
            learner.tell(ids := quietly(learner.ask, 20), labels[ids])
            times.append(time.process_time() - start)
        print(f"{name:8} {np.mean(times[10:]):.3f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["replays", "answers", "rounds"])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    globals()[arguments.what](arguments)

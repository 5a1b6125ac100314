"""Whether groups show the classes, and what confirming in bulk saves.

python benchmarks/explore.py groups FILE.parquet...     each with a column `label`
python benchmarks/explore.py added FILE.parquet...
python benchmarks/explore.py keys FILE.parquet...
python benchmarks/explore.py goal [FILE.parquet...]      without a file, replays of 1,000 rows
"""

import argparse
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

import nextlabel as nl
from nextlabel.notes import hushed
from nextlabel.web.task_queue import UNHINTED

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fixed_model import FixedModel, confirm_carelessly, rows_with_errors

CACHE = Path(tempfile.gettempdir()) / "nextlabel-benchmarks"
CLASSES, GROUPS, SUBSETS = 20, 30, 10
FIRST_ANSWERS, BATCH, SCREENFULS_A_FIT = 200, 20, 10


def learner_of(frame, path, **options):
    """Embeddings are kept from run to run."""
    learner = nl.Learner(frame.drop("label"), **options)
    learner.store.corpus.cache = CACHE / path.stem
    learner.store.corpus.cache_key = str(frame.hash_rows().to_list())
    return learner, frame["label"].cast(pl.String).to_numpy()


def some_classes(frame, count, seed):
    return frame["label"].unique().sort().sample(count, seed=seed, shuffle=True).to_list()


def groups(path):
    frame, shown, purities, seconds = pl.read_parquet(path), [], [], []
    classes = min(CLASSES, frame["label"].n_unique())
    for seed in range(SUBSETS):
        subset = frame.filter(pl.col("label").is_in(some_classes(frame, classes, seed)))
        learner, y = learner_of(subset, path, audit=0.15, seed=seed)
        learner.store.prepare_features()
        start, found = time.process_time(), learner.explore(GROUPS)
        seconds.append(time.process_time() - start)
        tops = [(*Counter(y[one.ids]).most_common(1)[0], one) for one in found]
        shown.append(len({name for name, count, one in tops if 2 * count > len(one.ids)}))
        purities.append(np.mean([np.mean(y[one.typical] == name) for name, _, one in tops]))
    print(
        f"{path.stem}: of {classes} classes, {sorted(shown)} are over half of some group. "
        f"{np.mean(purities):.0%} of typical rows are of their group's class. {np.mean(seconds):.1f} s."
    )


def added(path):
    """The added rows are 500 of known classes, and 30 of each of three new classes or none."""
    frame, found = pl.read_parquet(path), {True: [], False: []}
    known = min(CLASSES, frame["label"].n_unique() - 3)
    for seed in range(SUBSETS // 2):
        names = some_classes(frame, known + 3, seed)
        old = frame.filter(pl.col("label").is_in(names[3:]))
        novel = [frame.filter(pl.col("label") == name).head(30) for name in names[:3]]
        for has_new, outcomes in found.items():
            both = pl.concat([old[500:], old[:500], *novel[: 3 * has_new]])
            X = learner_of(both, path)[0].store.corpus.features.take().matrix()
            with tempfile.TemporaryDirectory() as folder:
                learner = nl.Learner(X[: len(old) - 500], path=Path(folder, "p"))
                learner.add(X[len(old) - 500 :])
                flagged = np.concatenate([[], *(one.ids for one in learner.explore(new=True))])
            outcomes.append(((flagged >= len(old)).sum() / 90, (flagged < len(old)).sum() / 500))
    (caught, beside), (_, alone) = (np.mean(outcomes, axis=0) for outcomes in found.values())
    print(
        f"{path.stem}: shows {caught:.0%} of the new classes' rows and {beside:.1%} of the others; "
        f"{alone:.1%} where no class is new."
    )


def typed(name, names):
    """The fewest letters, from the start of any of its words, that match it alone, and Enter.

    Arrow keys choose among several matches. Nobody types so well, which favours answering one by one.
    """
    words = re.findall(r"[^\W_]+", name.lower())
    starts = {word[:size] for word in words for size in range(1, len(word) + 1)}
    spelt = {other: re.findall(r"[^\W_]+", other.lower()) for other in names}

    def presses(start):
        matches = [n for n, own in spelt.items() if any(word.startswith(start) for word in own)]
        return len(start) + matches.index(name) + 1

    return min(map(presses, starts))


def one_by_one(learner, ids, y):
    """The presses that each row takes in Label, on average."""
    names = learner.classes
    if len(names) <= 10:
        return np.ones(len(ids))
    cost = {name: typed(name, names) for name in set(y[ids])}
    typing = np.array([cost[name] for name in y[ids]])
    heads = learner.trainer.suggestions(learner.trainer.fit(), np.array(ids))
    is_listed = np.array(
        [names.index(name) in head for name, head in zip(y[ids], heads, strict=True)]
    )
    return np.where(is_listed, UNHINTED * typing + 1 - UNHINTED, typing)


def keys(path, labels=(1000, 3000), seeds=2):
    """A screenful takes a key for each wrong row and Enter. Its unticked rows are then answered."""
    frame = pl.read_parquet(path)
    for seed in range(seeds):
        names = sorted(frame["label"].cast(pl.String).unique())
        learner, y = learner_of(frame, path, classes=names, audit=0.15, seed=seed)
        while len(learner.labels) < FIRST_ANSWERS:
            learner.tell(ids := learner.ask(BATCH), y[ids])
        presses = singly = done = wrong = 0
        for target in labels:
            while done < target and (offered := learner.screenfuls()[:SCREENFULS_A_FIT]):
                costs = [one_by_one(learner, one.ids, y) for one in offered]
                for one, cost in zip(offered, costs, strict=True):
                    is_wrong = y[one.ids] != one.label
                    learner.confirm(one.ids, one.label, unticked=one.ids[is_wrong])
                    learner.tell(one.ids[is_wrong], y[one.ids[is_wrong]])
                    unaided = [
                        typed(name, names) if len(names) > 10 else 1
                        for name in y[one.ids[is_wrong]]
                    ]
                    presses += 1 + is_wrong.sum() + sum(unaided)
                    singly, done, wrong = (
                        singly + cost.sum(),
                        done + len(cost),
                        wrong + is_wrong.sum(),
                    )
            print(
                f"{path.stem}, seed {seed}: {done:,} labels, {wrong / done:.1%} unticked. A label takes "
                f"{presses / done:.2f} presses against {singly / done:.2f}: {presses / singly:.0%}.",
                flush=True,
            )


def to_the_goal(learner, y, random):
    """After the first answers and a careless pass: the wrong labels that it left, and the outcome."""
    while len(learner.labels) < FIRST_ANSWERS and len(ids := learner.ask(2 * BATCH)):
        learner.tell(ids, y[ids])
    overlooked = confirm_carelessly(learner, y, random)
    while len(ids := learner.ask(100)):
        learner.tell(ids, y[ids])
    now, right = learner.progress(), np.mean(np.asarray(learner.export()["nl_label"]) == y)
    return len(overlooked) / len(y), now.done, right, now.answers


def goal(path):
    frame = pl.read_parquet(path)
    names = sorted(frame["label"].cast(pl.String).unique())
    learner, y = learner_of(frame, path, classes=names, goal=0.97)
    overlooked, done, right, answers = to_the_goal(learner, y, np.random.default_rng(0))
    print(
        f"{path.stem}: {overlooked:.1%} overlooked. Done: {done}, {right:.1%} right, {answers} answers."
    )


def replays(runs=100, goal=0.95):
    """The model is sure of itself and so often wrong that a fifth of its errors break the goal."""
    found = []
    for seed in range(runs):
        random = np.random.default_rng(seed)
        rows, y = rows_with_errors(1000, random.uniform(0.3, 0.5), random, claimed=0.01)
        model = {"model": FixedModel(), "strategy": "margin"}
        learner = nl.Learner(rows, classes=range(3), goal=goal, seed=seed, **model)
        found.append(to_the_goal(learner, y, random))
    overlooked, done, right, answers = np.array(found).T
    print(
        f"Of {runs} replays, {(overlooked > 1 - goal).sum()} would miss the goal if labels in bulk were "
        f"trusted. {done.sum():.0f} end in Done, {(done * (right < goal - 1e-9)).sum():.0f} of them falsely, "
        f"after {answers.mean():.0f} answers."
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (groups, added, keys, goal)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("files", nargs="*", type=Path)
    options = parser.parse_args()
    with hushed():
        if options.part == "goal" and not options.files:
            replays()
        for file in options.files:
            parts[options.part](file)

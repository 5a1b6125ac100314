"""A shipped folder beside the project's model: accuracy, size, speed, and rows of unseen classes.

python benchmarks/shipping.py fidelity FILE... [--seeds 2] [--python OTHER_PYTHON]
python benchmarks/shipping.py unseen FILE
python benchmarks/shipping.py speed FILE
python benchmarks/shipping.py replays

A file is Parquet, with its answers in `label`. Times are CPU time, so set OMP_NUM_THREADS=1.
"""

import argparse
import json
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import nextlabel as nl
from nextlabel.evaluation.statistics import thresholds
from nextlabel.features.embeddings import stored
from nextlabel.features.encoders.text import load_text_model
from nextlabel.features.images import load_image_model
from nextlabel.features.recipes import TableRecipe
from nextlabel.notes import hushed
from nextlabel.shipping.folder import open_model
from nextlabel.tasks.classification.lesson import ClassLesson
from nextlabel.tasks.trainer import as_predictions

SCRATCH = Path(tempfile.gettempdir()) / "nextlabel-benchmarks"
TASKS = {"regression": "number", "multilabel": "multilabel", "spans": "spans"}
RUN = """
import json, pickle, sys, time
sys.path.insert(0, sys.argv[1])
from predict import predict
rows = pickle.load(sys.stdin.buffer)
predict(rows[:1])
start = time.process_time()
said = predict(rows)
print(json.dumps([[one["label"] for one in said], len(rows) / (time.process_time() - start)]))
"""


def learner_of(rows, path, labels, **options):
    """With any embeddings that other benchmarks have kept."""
    task = TASKS.get(path.parent.name, "classes")
    if task != "number":
        items = labels if task == "classes" else [item for one in labels for item in one]
        options["classes"] = sorted({i["label"] if isinstance(i, dict) else i for i in items})
    learner = nl.Learner(rows, task=task, **options)
    if isinstance(recipe := learner.store.corpus.recipe, TableRecipe) and task != "spans":
        for encoder, load in (
            (recipe.encoder, load_text_model),
            (recipe.image_encoder, load_image_model),
        ):
            if encoder:
                load(encoder).embedded.update(stored(SCRATCH / path.stem, encoder))
    return learner


def answer(learner, labels, count, batch):
    for start in range(0, count, batch):
        ids = learner.ask(min(batch, count - start))
        learner.tell(ids, [labels[at] for at in ids])


def score(said, labels):
    """In points: accuracy, F1 over the items of lists, or R². An abstention is wrong."""
    if isinstance(labels[0], list):
        a, b = (
            {(at, str(i)) for at, one in enumerate(x) for i in one or ()} for x in (said, labels)
        )
        return 200 * len(a & b) / (len(a) + len(b))
    if isinstance(labels[0], float):
        said = np.nan_to_num(np.array(said, float), nan=np.mean(labels))
        return 100 - 100 * np.mean((said - labels) ** 2) / np.var(labels)
    return 100 * np.mean([a == b for a, b in zip(said, labels, strict=True)])


def split(path, seed, most, tested):
    rows = pl.read_parquet(path).sample(fraction=1, shuffle=True, seed=seed)
    if path.parent.name == "regression":
        rows = rows.cast({"label": pl.Float64})
    tested = min(tested, len(rows) // 3)
    parts = rows[tested : tested + most], rows[:tested]
    return [(part.drop("label"), part["label"].to_list()) for part in parts]


def fidelity(given):
    print("| File | Project | Folder | MB | Rows a second | Seconds to write |")
    for path in given.files:
        found = []
        for seed in range(given.seeds):
            (rows, labels), (test, truth) = split(path, seed, given.rows, given.tested)
            learner = learner_of(rows, path, labels, seed=seed)
            answer(learner, labels, given.answers, given.answers // 3)
            with tempfile.TemporaryDirectory() as folder:
                start = time.process_time()
                learner.save_model(folder)
                spent = time.process_time() - start
                size = sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6
                command = [given.python, "-I", "-B", "-c", RUN, folder]
                ran = subprocess.check_output(command, input=pickle.dumps(test.to_dicts()))
            said, speed = json.loads(ran)
            own = learner.predict(test).tolist()
            found.append([score(own, truth), score(said, truth), size, speed, spent])
        figures = "{:.1f} | {:.1f} | {:.1f} | {:,.0f} | {:.0f}".format(*np.mean(found, axis=0))
        print(f"| {path.stem} | {figures} |", flush=True)


def unseen(given):
    """A fifth of the classes never occur in the file."""
    (path,) = given.files
    for seed in range(given.seeds):
        (rows, labels), (test, truth) = split(path, seed, given.rows, given.tested)
        names = np.random.default_rng(seed).permutation(sorted({*labels}))
        new = names[: len(names) // 5]
        is_known, is_new = ~np.isin(labels, new), np.isin(truth, new)
        rows, labels = rows.filter(is_known), np.array(labels)[is_known].tolist()
        learner = learner_of(rows, path, labels, seed=seed, audit=0.15)
        answer(learner, labels, given.answers, 220)
        with tempfile.TemporaryDirectory() as folder:
            while True:
                try:
                    learner.save_model(folder, precision=0.95)
                    break
                except nl.MoreAnswersNeeded as short:
                    answer(learner, labels, short.needed, short.needed)
            said = [one["label"] for one in open_model(Path(folder)).predict(test.to_dicts())]
        has_label = np.array([label is not None for label in said])
        right = (np.array(said) == truth)[has_label & ~is_new].mean()
        print(
            f"{len(learner.labels):,} answers. Labelled: {has_label[~is_new].mean():.1%} of known "
            f"classes ({right:.1%} right), {has_label[is_new].mean():.1%} of unseen ones.",
            flush=True,
        )


def speed(given):
    """Beside the same encoder's float graph, with no model after it."""
    (path,) = given.files
    (rows, labels), (test, _) = split(path, 0, given.rows, given.tested)
    learner = learner_of(rows, path, labels)
    learner.tell(range(given.answers), labels[: given.answers])
    with tempfile.TemporaryDirectory() as folder:
        learner.save_model(folder)
        model = open_model(Path(folder))
    encoder, texts = load_text_model(learner.store.corpus.recipe.encoder), test["text"].to_list()
    for name, calls in {"One row": [[text] for text in texts[:100]], "A batch": [texts]}.items():
        spent = [[], []]
        for _ in range(3):
            for times, run in zip(spent, (model.predict, encoder.encode), strict=True):
                start = time.process_time()
                size = sum(len(run(some)) for some in calls)
                times.append(1000 * (time.process_time() - start) / size)
        own, other = map(min, spent)
        print(f"| {name} | {own:.2f} ms | {other:.2f} ms | {other / own:.1f}x |", flush=True)


def replays(given):
    """A user who looks after every answer, and tries three models. Any false promise is a failure."""
    random, allowed, sure = np.random.default_rng(0), 0.05, np.linspace(1, 0.5, 2000)
    confidence = 1 - 4 * (1 - sure) ** 3
    said = [{"label": 0, "confidence": one, "unfamiliar": False} for one in confidence]
    lesson = ClassLesson(nl.Learner(np.eye(2), classes=[0, 1]).trainer)
    levels = lesson.levels(said, as_predictions(np.zeros(len(sure), int), confidence), allowed)
    worlds = {
        "Calibrated": 1 - confidence,
        "Twice the errors that it expects": (2 - 2 * confidence).clip(max=1),
        "Just under the promise at every threshold": np.full(len(sure), allowed + 1e-4),
    }
    given_by = confidence >= np.array(levels.values)[:, None]
    for name, chances in worlds.items():
        is_false, promised, failed = given_by @ chances / given_by.sum(axis=1) > allowed, 0, 0
        for _ in range(1000):
            passed = []
            for attempt in (1, 2, 3):
                rows = random.integers(len(sure), size=1200)
                wrong = given_by[:, rows] & (random.random(len(rows)) < chances[rows])
                risks = thresholds.risk_of(attempt) * np.array(levels.shares)
                # What passes at any top-up still passes at the end, so the end shows them all.
                passed.append(thresholds.loosest_passed(given_by[:, rows], wrong, risks, allowed))
            promised += any(at is not None for at in passed)
            failed += any(at is not None and is_false[at] for at in passed)
        print(f"| {name} | {promised} | {failed} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("measure", choices=["fidelity", "unseen", "speed", "replays"])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--python", default=sys.executable)
    for option, usual in {"seeds": 2, "rows": 4000, "tested": 2000, "answers": 450}.items():
        parser.add_argument(f"--{option}", type=int, default=usual)
    with hushed():
        globals()[(arguments := parser.parse_args()).measure](arguments)

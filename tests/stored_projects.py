"""Makes the projects in `projects/`, and says what each holds.

On releasing a format, run `python tests/stored_projects.py` once. It never replaces a project.
"""

import json
import shutil
import subprocess
import sys
from contextlib import chdir
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from judge_server import PRICES, MockServer

import nextlabel as nl
from nextlabel.learner.overview import overview
from nextlabel.project.charges import Charges
from nextlabel.project.records import Ask
from nextlabel.project.schema import MIGRATIONS

FOLDER = Path(__file__).resolve().parent / "projects"
CENTURY = 100 * 365 * 86_400
WORDS = {"billing": "refund invoice", "bug": "crash error", "other": "thanks webinar"}


def holdings(learner):
    """What the ledger says, as JSON. No model is fitted, so no later version may differ."""
    state, found = learner.ledger.state, overview(learner.ledger)
    labels = {" vs ".join(np.atleast_1d(key)): label for key, label in learner.labels.items()}
    estimate = (found["estimate"] or {}).items()
    said = {
        "labels": labels,
        "skipped": learner.skipped.tolist(),
        "estimate": {name: one for name, one in estimate if name in ("accuracy", "error") and one},
        "pending": learner.pending.tolist(),
        "answers": len(learner.history),
        "requests": list(state.leases.requests),
        "groups": state.groups.tolist(),
        "guidelines": state.guidelines,
        "spent": round(Charges(learner.ledger).total, 9),
        "findings": sorted(state.findings),
        "certificate": learner.certificate and asdict(learner.certificate),
        "done": learner.goal and learner.progress().done,
        "people": sorted(person.name for person in learner.people if person.name),
        "cells": learner.store.corpus.rows[:, 1].to_list(),
    }
    return json.loads(json.dumps(said))


def _started(columns, *options):
    frame = pl.DataFrame(columns).with_row_index("id")
    frame.with_columns(pl.col("id").cast(str).str.zfill(4)).write_csv("rows.csv")
    command = ["init", "rows.csv", "-p", "p", "--id", "id", "--encoder", "none", *options]
    subprocess.run([sys.executable, "-m", "nextlabel", *command], check=True)
    return nl.open("p")


def classes(random):
    """With a record in every table that format 2 added."""
    truth = random.choice(list(WORDS), 160).tolist()
    texts = [f"{WORDS[name]} about order {at}" for at, name in enumerate(truth)]
    columns = {"message": texts, "thread": [f"t{at // 2}" for at in range(160)]}
    options = ["--classes", ",".join(WORDS), "--group", "thread", "--audit", "0.3"]
    learner = _started(columns, *options)

    def oracle(rows):
        return [truth[int(name)] for name in rows["id"]]

    for text in ("A refund is billing.", "A refund is billing, even after a crash."):
        learner.ledger.add_guidelines(text)
        learner.run(oracle, budget=30, who="ann")
    learner.skip(learner.ask(1), who="bo")
    with MockServer(lambda row: truth[texts.index(row["message"])]) as server:
        learner.run(nl.Judge(server.url, "mock", max_cost=1, **PRICES), budget=4)
    learner.certify(0.6, oracle=oracle)
    learner.figures()
    learner.ask(2, who="bo", lease=60)
    learner.ledger.renew(learner.ledger.state.leases.pending()[:1], CENTURY)
    learner.ledger.give_back(learner.ledger.state.leases.pending()[1:])
    learner.ledger.add_requests(
        Ask(row, "recheck", "doubt") for row in list(learner.ledger.state.labels)[:2]
    )
    return learner


def goal(random):
    """With what format 3 added: hints, people, bulk answers, a changed row, and a goal that is met."""
    truth = random.choice(list(WORDS), 400).tolist()
    texts = [f"{WORDS[name]} about order {at}" for at, name in enumerate(truth)]
    hints = np.where(random.random(400) < 0.9, truth, "other")
    learner = _started({"message": texts, "guess": hints}, "--hint", "guess", "--goal", "0.9")

    def oracle(rows):
        return [truth[int(name)] for name in rows["id"]]

    learner.invite("ann")
    learner.run(oracle, budget=20, who="ann")
    screenful = learner.screenfuls(5)[0]
    learner.confirm(screenful.ids, screenful.label)
    changed = learner.rows(list(learner.labels)[:1]).with_columns(pl.col("message") + ", again")
    learner.add(changed, replace=True)
    learner.run(oracle, who="ann")
    assert learner.progress().done
    return learner


def spans(random):
    cities = random.choice(["Oslo", "Lima", "New Delhi"], 80).tolist()
    texts = [f"Send to {city} order {at}" for at, city in enumerate(cities)]
    learner = _started({"message": texts}, "--task", "spans", "--classes", "city")
    marks = [[{"start": 8, "end": 8 + len(city), "label": "city"}] for city in cities]
    learner.run(lambda rows: [marks[int(name)] for name in rows["id"]], budget=20)
    return learner


def multilabel(random):
    truth = [[name for name in WORDS if random.random() < 0.4] for _ in range(100)]
    texts = [" ".join([*map(WORDS.get, names), f"order {at}"]) for at, names in enumerate(truth)]
    options = ["--task", "multilabel", "--classes", ",".join(WORDS), "--audit", "0.4"]
    learner = _started({"message": texts}, *options)
    learner.run(lambda rows: [truth[int(name)] for name in rows["id"]], budget=50)
    learner.figures()
    return learner


def number(random):
    sizes = random.uniform(1, 5, 100).round(2)
    learner = _started({"size": sizes}, "--scale", "0,10", "--audit", "0.4")
    learner.run(lambda rows: [round(1.5 * float(size), 1) for size in rows["size"]], budget=60)
    learner.estimate()
    return learner


def preference(random):
    sizes = random.permutation(70) / 10
    learner = _started({"size": sizes}, "--task", "preference", "--audit", "0.4")

    def oracle(sides):
        gaps = sides[0]["size"].cast(float) - sides[1]["size"].cast(float)
        return ["tie" if abs(gap) < 0.2 else "first" if gap > 0 else "second" for gap in gaps]

    learner.run(oracle, budget=50)
    learner.estimate()
    return learner


def store(make, name):
    with TemporaryDirectory() as scratch, chdir(scratch):
        learner = make(np.random.default_rng(0))
        found = holdings(learner)
        learner.ledger.close()
        leftovers = shutil.ignore_patterns("cache", "*.lock")
        shutil.copytree("p", FOLDER / f"{name}.nextlabel", ignore=leftovers)
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in found.items())
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for make in (classes, goal, multilabel, spans, number, preference):
        store(make, f"format-{len(MIGRATIONS)}-{make.__name__}")

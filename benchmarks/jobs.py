"""Time goals, hints, estimates, lists, spans and shipping, on 5,000 generated texts and on 50,000.

python benchmarks/jobs.py [JOB...]     on Linux

Each project has no encoder and 400 answers. Each step is timed once, as in scaling.py.
"""

import sys
from contextlib import chdir
from tempfile import TemporaryDirectory

import numpy as np
from scaling import Server, Stopwatch
from workloads import texts

import nextlabel as nl
from nextlabel.notes import hushed

CLASSES = list("abcde")
JOBS = {
    "goal": {"goal": 0.97, "hints": {"hint": None}},
    "estimate": {"audit": 1, "hints": {"hint": None}},
    "multilabel": {"task": "multilabel"},
    "spans": {"task": "spans"},
}


def measure(job, size):
    random, timed = np.random.default_rng(0), Stopwatch()
    rows, y = texts(random, size, 15, len(CLASSES))
    names = np.array(CLASSES)[y]
    if "hints" in (options := JOBS[job]):
        hint = np.where(random.random(size) < 0.8, names, random.permutation(names))
        rows = rows.with_columns(hint=hint, version=np.where(np.arange(size) % 2, "old", "new"))

    def truth(at):
        name = str(names[at])
        lists = {
            "multilabel": sorted({name, "a"}),
            "spans": [{"start": 0, "end": 6, "label": name}],
        }
        return lists.get(job, name)

    learner = nl.Learner(rows, classes=CLASSES, encoder="none", path="p", **options)
    for k in (180, 180, 20, 20):
        ids = timed("Learner.ask", learner.ask, k)
        learner.tell(ids, list(map(truth, ids)))
    timed("Learner.progress", learner.progress)
    timed.command("status", "status", "p", *["--by", "version"] * (job == "estimate"))
    timed.command("ask", "ask", "p", "-o", "sheet.xlsx")
    timed.command("export", "export", "p", "-o", "out.csv")
    if job != "estimate":
        timed.command("model", "model", "p", "-o", "folder")
        rows.write_csv("rows.csv")
        timed.command("predict with the folder", "predict", "folder", "rows.csv", "-o", "new.csv")
    if job == "goal":
        timed("Learner.screenfuls", learner.screenfuls)
    server = timed("page: start", Server, "label", "p")
    try:
        timed("page: the model is ready", server.wait_for_the_model)
        timed("page: take rows", server.post, "hand", who="one")
        timed("page: progress", server.get, "progress")
        if job != "estimate":
            timed("page: groups", server.get, "groups")
    finally:
        server.stop()
    return timed


if __name__ == "__main__":
    for job in sys.argv[1:] or JOBS:
        found = []
        for size in (5000, 50_000):
            with TemporaryDirectory() as folder, chdir(folder), hushed():
                found.append(measure(job, size))
        for step in found[0]:
            print(f"{job:12} {step:26}", *(f"{one[step][0]:7.2f} s" for one in found), flush=True)

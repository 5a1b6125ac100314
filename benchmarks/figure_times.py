"""How long the figures take, on a small project and on a large one with many classes.

python benchmarks/figure_times.py
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import nextlabel as nl
from nextlabel.audit.figures import figures
from nextlabel.loop.waiting import waiting_asks
from nextlabel.notes import hushed


def timed(name, work):
    def processor():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    wall, used = time.perf_counter(), processor()
    work()
    print(
        f"  {name:28} {time.perf_counter() - wall:7.3f} s, {processor() - used:7.3f} s of processor"
    )


def measure(folder, rows, classes, labels):
    print(f"{rows:,} rows, {classes} classes, {labels:,} labels")
    random = np.random.default_rng(0)
    y = random.integers(classes, size=rows)
    X = (random.standard_normal((rows, 16)) + random.standard_normal((classes, 16))[y]).astype("f4")
    learner = nl.Learner(X, audit=0.15, strategy="random", path=folder / f"{rows}.nextlabel")
    for _ in range(2):
        learner.tell(ids := learner.ask(labels // 2), y[ids])
        timed("fit", learner.fitter.current)
    status = [sys.executable, "-m", "nextlabel", "status", str(learner.store.folder)]
    timed("estimate", learner.estimate)
    timed("figures, with a review", learner.figures)
    timed("figures, from the ledger", lambda: figures(learner.ledger))
    timed("report", lambda: learner.report(folder / "report.html"))
    timed("certify", lambda: learner.certify(0.5, above=0.3))
    timed("the next row to certify", lambda: waiting_asks(learner.ledger.state, 1))
    timed("nextlabel status", lambda: subprocess.run(status, check=True, capture_output=True))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, hushed():
        measure(Path(scratch), 5000, 5, 500)
        measure(Path(scratch), 200_000, 77, 2000)

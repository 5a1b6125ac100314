"""Time one round of the default learner: refit, then pick 20, with the features already made.

python benchmarks/rounds.py
"""

import time

import numpy as np

import nextlabel as nl
from nextlabel.notes import hushed


def table(rows, y, random, width=30):
    return {
        "pool": random.standard_normal((rows, width), "f4")
        + 0.4 * random.standard_normal((10, width), "f4")[y]
    }


def embeddings(rows, y, random):
    return {"pool": np.arange(rows), "features": table(rows, y, random, 384)["pool"]}


def text(rows, y, random):
    words = (
        random.zipf(1.3, (rows, 12)) + y[:, None] * random.integers(2, size=(rows, 12))
    ) % 20_000
    return {"pool": [" ".join(f"w{word}" for word in line) for line in words], "encoder": "none"}


for rows, labels in ((10_000, 400), (1_000_000, 5000)):
    for make in (table, embeddings, text):
        if rows > 10_000 and make is text:
            rows = 200_000  # its features take long to make, and a round looks at a sample anyway
        random = np.random.default_rng(0)
        y = random.integers(10, size=rows)
        learner, times = nl.Learner(**make(rows, y, random)), []
        ids = np.arange(labels - 60)
        for _ in range(4):
            learner.tell(ids, y[ids])
            start = time.perf_counter()
            with hushed():
                ids = learner.ask(20)
            times.append(time.perf_counter() - start)
        print(
            f"{make.__name__:11}{rows:>10,} rows, {labels:,} labels: "
            f"{np.median(times[1:]):.2f} s (the first: {times[0]:.1f} s)",
            flush=True,
        )

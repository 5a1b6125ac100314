"""Time a stream's decisions beside scikit-activeml's quantile filter, and watch its memory.

python benchmarks/stream.py
"""

import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from skactiveml.stream.budgetmanager import BalancedIncrementalQuantileFilter

import nextlabel as nl

RATE = 0.05
random = np.random.default_rng(0)


def seconds(work):
    """The best of three, in this process's own time."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peer(scores, block):
    manager = BalancedIncrementalQuantileFilter(budget=RATE)
    for some in scores.reshape(-1, block):
        manager.update(some[:, None], manager.query_by_utility(some), some)


def one_by_one(rows, **settings):
    sampler = nl.StreamSampler(**settings)
    for row in rows:
        sampler.offer(**row)


scores = random.random(3000)
theirs = seconds(lambda: peer(scores, 1)) / len(scores)
print(f"{'one row: scikit-activeml, a ready score':52}{theirs * 1e6:8.1f} us")
two, ten = (random.dirichlet([1] * classes, 20_000) for classes in (2, 10))
for name, rows, settings in [
    ("a ready score", [{"score": s} for s in two[:, 0].tolist()], {"rate": RATE}),
    ("margin of 2 classes", [{"proba": p} for p in two], {"rate": RATE}),
    ("margin of 10 classes", [{"proba": p} for p in ten], {"rate": RATE}),
    ("entropy of 10 classes", [{"proba": p} for p in ten], {"rate": RATE, "strategy": "entropy"}),
    (
        "margin, a daily budget",
        [{"proba": p, "at": 9.0 * at} for at, p in enumerate(two)],
        {"budget": 500, "period": "day"},
    ),
]:
    ours = seconds(lambda r=rows, s=settings: one_by_one(r, **s)) / len(rows)
    print(f"{'one row: ' + name:52}{ours * 1e6:8.1f} us, {theirs / ours:.0f}x")

speed = len(scores) / seconds(lambda: peer(scores, 1000))
print(f"{'blocks: scikit-activeml':52}{speed:12,.0f} rows/s")
million = random.dirichlet([1] * 10, 1_000_000)
for name, settings, at in [
    ("rate 1%", {"rate": 0.01}, None),
    ("rate 5%", {"rate": RATE}, None),
    ("rate 20%", {"rate": 0.2}, None),
    ("a daily budget", {"budget": 1000, "period": "day"}, np.arange(1e6) / 2),
]:
    took = seconds(lambda s=settings, at=at: nl.StreamSampler(**s).offer_many(million, at=at))
    print(f"{'blocks: margin of 10 classes, ' + name:52}{1e6 / took:12,.0f} rows/s")

with tempfile.TemporaryDirectory() as folder:
    lines = (json.dumps({"text": "a few words " * 8, "proba": p}) for p in two.tolist())
    (file := Path(folder, "in.jsonl")).write_text("".join(f"{line}\n" for line in lines) * 10)
    command = ["stream", file, "--rate", str(RATE), "--state", Path(folder, "state.json")]
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "nextlabel", *command], check=True, capture_output=True)
    print(f"{'the command, with --state':52}{2e5 / (time.perf_counter() - start):12,.0f} rows/s")

tracemalloc.start()
sampler = nl.StreamSampler(RATE)
for block in range(1, 5):
    sampler.offer_many(million[:250_000])
    held = tracemalloc.get_traced_memory()[0] / 1e6
    print(f"memory after {block * 250_000:,} rows with no ask answered: {held:.1f} MB")

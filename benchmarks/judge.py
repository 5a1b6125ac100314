"""A judge against a mock server: seeded fault runs under a cap, and rows a second.

python benchmarks/judge.py faults [--runs 1000]
python benchmarks/judge.py runaway [--runs 1000]
python benchmarks/judge.py speed
"""

import argparse
import logging
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openai

import nextlabel as nl

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from judge_faults import fault_run, runaway_run
from judge_server import PRICES, MockServer

CLASSES = ["billing", "bug", "other"]
CONCURRENCY = 16


def faults(runs):
    outcomes = []
    for seed in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            outcomes.append(fault_run(seed, Path(folder)))
        print(f"{seed + 1:,} of {runs:,}", end="\r", file=sys.stderr)
    shares, at_cap = np.array(outcomes).T
    print(
        f"{runs:,} runs, of which the cap stopped {at_cap.sum():,.0f}. "
        f"Past the cap: {(shares > 1).sum()}. The most billed: {shares.max():.1%} of the cap."
    )


def runaway(runs):
    excess, bought = np.array([runaway_run(seed) for seed in range(runs)]).T
    print(
        f"{runs:,} runs, in {(bought > 0).sum():,} of which the server ignored the limit. "
        f"Past the cap: {(excess > 0).sum():,}, by more than one reply: {(excess > 1).sum():,}. "
        f"The most: {max(0, excess.max()):.2f} replies."
    )


def serve(delay, urls):
    server = MockServer(lambda row: row["text"].split()[0], delay=delay)
    urls.put(server.url)
    server.serve_forever()


def bare_client(url, texts):
    """The same calls with no ledger, cap or model."""
    with openai.OpenAI(base_url=url, api_key="none") as client:

        def call(text):
            messages = [
                {"role": "system", "content": "Classify."},
                {"role": "user", "content": f'<row>\n{{"text": "{text}"}}\n</row>'},
            ]
            client.chat.completions.create(model="m", messages=messages, max_tokens=256)

        with ThreadPoolExecutor(CONCURRENCY) as threads:
            list(threads.map(call, texts))


def rate(rows, work, *arguments, **options):
    start, cpu = time.perf_counter(), time.process_time()
    work(*arguments, **options)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    return f"{rows / seconds:,.0f} ({1000 * cpu / rows:.1f} ms)"


def speed():
    draw = np.random.default_rng(0)
    texts = [
        " ".join([CLASSES[at % 3], *(f"w{word}" for word in draw.integers(2000, size=12))])
        for at in range(10_000)
    ]
    print(f"Rows a second (processor time a row), {CONCURRENCY} calls at once, from 10,000 texts\n")
    print(
        "| Server's delay | Rows | `openai` client alone | `--all` | `auto` |\n|---|---|---|---|---|"
    )
    for delay, rows in ((0.0, 1000), (0.2, 500)):
        urls = multiprocessing.Queue()
        server = multiprocessing.Process(target=serve, args=(delay, urls), daemon=True)
        server.start()
        judge = nl.Judge(urls.get(), "m", max_cost=100, concurrency=CONCURRENCY, **PRICES)
        cells = [f"{delay} s", f"{rows:,}", rate(rows, bare_client, judge.url, texts[:rows])]
        for ranked in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "p.nextlabel"
                learner = nl.Learner(texts, classes=CLASSES, encoder="none", path=path)
                cells.append(rate(rows, judge.label, learner, rows, ranked=ranked))
                assert len(learner.labels) == rows
        server.terminate()
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["faults", "runaway", "speed"])
    parser.add_argument("--runs", type=int, default=1000)
    arguments = parser.parse_args()
    logging.getLogger("nextlabel").setLevel(logging.ERROR)
    if arguments.what == "speed":
        speed()
    else:
        {"faults": faults, "runaway": runaway}[arguments.what](arguments.runs)

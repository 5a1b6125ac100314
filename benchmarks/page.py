"""Time the labelling page in Chromium, on 100,000 texts, and with twenty people at once.

python benchmarks/page.py FILE.parquet [label's options]     with columns `text` and `label`

Each row joins two of the file's texts, so that all differ, and has the first one's label. A key's time
runs from its keydown event until a frame with the next row has been drawn.
"""

import json
import sqlite3
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from page_server import Server, chromium

ROWS, KEYS, PAUSE_MS, PEOPLE, EACH = 100_000, 200, 150, 20, 100
STOPWATCH = """() => {
  window.times = [];
  let pressed = null;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  new MutationObserver(() => {
    const start = pressed;
    if (start === null || !document.querySelector("#card .row")) return;
    pressed = null;
    requestAnimationFrame(() => setTimeout(() => times.push(performance.now() - start)));
  }).observe(document.getElementById("card"), { childList: true });
}"""


def spread(milliseconds):
    median, high, most = np.percentile(milliseconds, [50, 95, 100])
    return f"median {median:.0f} ms, 95th percentile {high:.0f} ms, slowest {most:.0f} ms"


def query(project, sql):
    with closing(sqlite3.connect(project / "ledger.sqlite")) as db:
        return db.execute(sql).fetchall()


def press_keys(page, names, truth):
    page.evaluate("times.length = 0")
    for _ in range(KEYS):
        key = truth[int(page.text_content("#card .id").split()[1])]
        if len(names) > 10:
            page.keyboard.insert_text(names[key])
        page.keyboard.press("Enter" if len(names) > 10 else str((key + 1) % 10))
        page.wait_for_timeout(PAUSE_MS)
    return spread(page.evaluate("times"))


def person(server, name, truth):
    """Takes a row and answers it, with no time to read."""
    rows, times = [], []
    with server.client() as http:
        for at in range(EACH):
            start = time.perf_counter()
            row = http.post("hand", json={"who": name}).raise_for_status().json()[0]["row"]
            given = {"key": f"{name}-{at}", "who": name, "row": row, "value": truth[row]}
            http.post("answers", json=given).raise_for_status()
            times.append(1000 * (time.perf_counter() - start))
            rows.append(row)
    return rows, times


def team(server, project, truth):
    start = time.perf_counter()
    with ThreadPoolExecutor(PEOPLE) as people:
        done = list(people.map(lambda at: person(server, f"p{at}", truth), range(PEOPLE)))
    seconds, rows = time.perf_counter() - start, [row for rows, _ in done for row in rows]
    stored = query(project, "SELECT row, value FROM answers WHERE who IS NOT NULL")
    lost = {(row, truth[row]) for row in rows} - {(row, json.loads(v)) for row, v in stored}
    print(
        f"{PEOPLE} people: {len(rows):,} answers at {len(rows) / seconds:.0f} a second; "
        f"{len(rows) - len(set(rows))} rows doubled, {len(lost)} answers lost"
    )
    print("  to take a row and save its answer:", spread([t for _, times in done for t in times]))


def benchmark(source, folder, options):
    frame = pl.read_parquet(source)
    first, second = np.random.default_rng(0).integers(len(frame), size=(2, ROWS))
    texts = frame["text"].gather(first) + " " + frame["text"].gather(second)
    texts.to_frame().write_csv(file := folder / "rows.csv")
    labels, project = frame["label"].cast(pl.String).gather(first), folder / "rows.nextlabel"
    names = labels.unique().sort().to_list()
    truth = [names.index(label) for label in labels]
    with chromium() as browser:
        page, start = browser.new_page(), time.perf_counter()
        server = Server("label", file, "--classes", ",".join(names), *options)
        try:
            page.goto(server.link)
            page.wait_for_selector("#card .row")
            print(f"First row: {time.perf_counter() - start:.1f} s after the command")
            page.evaluate(STOPWATCH)
            print("Key to next row, at the start:", press_keys(page, names, truth))
            server.wait_for_the_model()
            print(f"Model ready: {time.perf_counter() - start:.0f} s after the command, at most")
            ((before,),) = query(project, "SELECT count(*) FROM fits")
            timed = press_keys(page, names, truth)
            ((after,),) = query(project, "SELECT count(*) FROM fits")
            print(f"Key to next row, through {after - before} refits:", timed)
            team(server, project, truth)
        finally:
            server.stop()


with tempfile.TemporaryDirectory() as scratch:
    benchmark(Path(sys.argv[1]), Path(scratch), sys.argv[2:])

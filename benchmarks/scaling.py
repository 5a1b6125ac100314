"""Time every command, public call and page action at a usual size and at ten times that.

python benchmarks/scaling.py [WORKLOAD...] [--through cli|library|page]...     on Linux

Each is timed once, with no encoder. Memory is the peak resident size of the process that did the
work; the page's is that of its server and worker together. A step that takes over twelve times as
long, and over a second, is marked.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from workloads import WORKLOADS

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from page_server import Server

PLAIN = ["--encoder", "none"]
JUDGE = ["--url", "http://127.0.0.1/v1", "--model", "m", "--max-cost", 1, "--dry-run", "-k", 500]
PRICES = ["--price-in", 1, "--price-out", 1]


class Stopwatch(dict):
    """Seconds and megabytes, by step. `watched` are the processes whose memory counts."""

    watched = ("self",)

    def __call__(self, step, work, *arguments, repeats=1, **options):
        for process in self.watched:
            Path(f"/proc/{process}/clear_refs").write_text("5")  # starts the peak afresh
        start = time.perf_counter()
        for _ in range(repeats):
            found = work(*arguments, **options)
        seconds = (time.perf_counter() - start) / repeats
        states = "".join(Path(f"/proc/{process}/status").read_text() for process in self.watched)
        self[step] = seconds, sum(map(int, re.findall(r"VmHWM:\s+(\d+)", states))) / 1024
        return found

    def command(self, step, *arguments):
        """GNU time, as a child of this process would start with its memory."""
        command = ["time", "-f", "%e %M", sys.executable, "-m", "nextlabel", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        seconds, kilobytes = done.stderr.split()[-2:]
        self[step] = float(seconds), int(kilobytes) / 1024


def fill_in(job, sheet):
    ids = pl.read_csv(sheet, infer_schema=False)["nl_id"]
    asked = ids.str.split(" vs ").to_list() if job.task == "preference" else ids.to_list()
    pl.DataFrame({"nl_id": ids, "nl_label": job.answer(asked)}).write_csv("answers.csv")
    return "answers.csv"


def start_project(job, timed):
    job.rows.write_csv("rows.csv")
    names = ["--classes", ",".join(np.unique(job.truth))] if job.task == "classes" else []
    timed("init", "init", "rows.csv", "-p", "p", "--task", job.task, *names, *PLAIN)
    at_random = ["-k", job.answers, "--strategy", "random"]
    timed("ask, all at random", "ask", "p", *at_random, "-o", "all.csv")
    timed("tell them", "tell", "p", fill_in(job, "all.csv"))


def cli(job, watch):
    timed, tenth = watch.command, job.rows[: len(job.rows) // 10]
    start_project(job, timed)
    timed("ask", "ask", "p", "-k", 50, "-o", "sheet.xlsx")
    timed("ask --pending", "ask", "p", "--pending", "-o", "sheet.csv")
    timed("tell", "tell", "p", fill_in(job, "sheet.csv"))
    timed("status", "status", "p")
    timed("report", "report", "p")
    timed("export", "export", "p", "-o", "out.csv")
    timed("export again", "export", "p", "-o", "out.csv")
    timed("columns", "columns", "p")
    Path("rules.txt").write_text("Go by the words.")
    timed("guidelines", "guidelines", "p", "rules.txt")
    timed("judge --dry-run", "judge", "p", *JUDGE, *PRICES)
    if job.task == "preference":
        return timed("export --ranking", "export", "p", "--ranking", "-o", "ranks.csv")
    timed("tell an export", "tell", "p", "out.csv")
    tenth.write_csv("new.csv")
    timed("predict", "predict", "p", "new.csv", "-o", "new.parquet")
    job.rows.with_columns(label=job.truth).write_csv("known.csv")
    quick = ["--task", job.task, "--budget", 60, "--batch", 20, "--runs", 2, *PLAIN]
    timed("simulate", "simulate", "known.csv", "--label", "label", *quick)
    if job.task == "classes":
        timed("recheck", "recheck", "p")
        timed("certify", "certify", "p", "--accuracy", 0.5, "--yes")
        timed("classes merge", "classes", "p", "merge", "class 0", "class 1")
        scores = np.random.default_rng(0).random(len(job.rows))
        job.rows.with_columns(proba=scores).write_ndjson("live.jsonl")
        timed("stream", "stream", "live.jsonl", "--rate", 0.01, "-p", "live")
    tenth.with_columns(pl.nth(0).reverse()).write_csv("new.csv")
    return timed("add", "add", "p", "new.csv")


def library(job, timed):
    import nextlabel as nl

    options = {"task": job.task, "encoder": "none", "audit": 0.15, "path": "p"}
    learner = timed("Learner", nl.Learner, job.rows, strategy="random", **options)
    ids = timed("ask, all at random", learner.ask, job.answers)
    timed("tell them", learner.tell, ids, job.answer(ids))
    learner.strategy = "auto"
    for step in ("first ask", "ask"):
        some = timed(step, learner.ask, 50)
        timed("tell", learner.tell, some[2:], job.answer(some[2:]))
    timed("rows", learner.rows, some)
    timed("skip", learner.skip, some[:1])
    timed("retract", learner.retract, some[:1])
    timed("give_back", learner.give_back, some[1:2])
    for name in ("labels", "pending", "conflicts", "history"):
        timed(name, getattr, learner, name)
    for name in ("status", "estimate", "figures"):
        timed(name, getattr(learner, name))
    timed("report", learner.report, "report.html")
    timed("open", lambda: nl.open("p").status())
    timed("Learner, resuming", nl.Learner, job.rows, **options)
    if job.task == "preference":
        return timed("ranking", learner.ranking)
    timed("predict", learner.predict)
    known = {"X_labelled": learner.rows(ids), "y_labelled": job.answer(ids), "exclude": ids}
    if job.task == "number":
        return None
    timed("predict_proba", learner.predict_proba)
    if not isinstance(job.rows, pl.DataFrame):
        from sklearn.linear_model import LogisticRegression

        own = LogisticRegression().fit(known["X_labelled"], known["y_labelled"])
        timed("select", nl.select, job.rows, 100, **known)
        for name in ("auto", "margin", "margin+facility", "badge", "coreset", "dpp", "d-optimal"):
            step = f"select, own model, {name}"
            timed(step, nl.select, job.rows, 100, model=own, strategy=name, **known)
    elif pl.String in job.rows.dtypes:
        timed("search", learner.search, "to")
    timed("doubts", learner.doubts)
    timed("certify", learner.certify, 0.5)
    return timed("merge_classes", learner.merge_classes, ["class 0"], "class 1")


def page(job, timed):
    start_project(job, Stopwatch().command)
    server, keys = timed("start", Server, "label", "p", "--overlap", 0.1), itertools.count()
    value = 1.0 if job.task == "number" else 1

    def answer():
        row = server.post("hand", who="one")[0]["row"]
        server.post("answers", key=(key := str(next(keys))), who="one", row=row, value=value)
        return {"row": row, "undone": key, "key": f"undo-{key}"}

    try:
        timed("the model is ready", server.wait_for_the_model)
        children = "".join(
            map(Path.read_text, Path(f"/proc/{server.process.pid}").glob("task/*/children"))
        )
        timed.watched = [server.process.pid, *children.split()]
        last = timed("take a row and answer", answer, repeats=20)
        timed("undo", server.post, "undo", **last)
        for view in ("project", "progress", "history", f"rows/{last['row']}"):
            timed(view.partition("/")[0], server.get, view)
        if job.task != "preference":
            timed("search", server.get, "search", words="to")
            timed("rows like this", server.get, "search", like=last["row"])
        if job.task == "classes":
            key = timed("add a class", server.post, "classes", name="new")
            timed("merge it", server.post, f"classes/{key}/merge", into=0)
        for slow in ("report", "export"):
            timed(slow, lambda path: server.http.post(path, json={}).raise_for_status(), slow)
    finally:
        server.stop()


def measure(workload, interface, times):
    from nextlabel.notes import hushed

    job, watch = WORKLOADS[workload](np.random.default_rng(0), times), Stopwatch()
    if interface == "library" or isinstance(job.rows, pl.DataFrame):
        with tempfile.TemporaryDirectory() as folder, hushed():
            os.chdir(folder)
            globals()[interface](job, watch)
    return json.dumps(watch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=", ".join(WORKLOADS))
    parser.add_argument("--through", action="append", choices=["cli", "library", "page"])
    given = parser.parse_args()
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    for workload in given.workloads or WORKLOADS:
        for interface in given.through or ("cli", "library", "page"):
            usual, large = (
                json.loads(fresh.submit(measure, workload, interface, times).result())
                for times in (1, 10)
            )
            for step, (seconds, memory) in large.items():
                before, mark = usual[step][0], "  <<" * (seconds > max(12 * usual[step][0], 1))
                print(
                    f"{workload:12} {interface:8} {step:34} {before:7.3f} s {usual[step][1]:6.0f} MB"
                    f" {seconds:8.3f} s {memory:6.0f} MB{mark}",
                    flush=True,
                )

"""Label a file through the command line in ten rounds, timing each command.

python benchmarks/commands.py FILE.parquet...     each with a `label` column

The export is scored on the rows that the model labelled, beside as many random labels.
"""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import polars as pl

ROUNDS, K = 10, 50


def benchmark(path, folder):
    times = defaultdict(list)

    def nextlabel(*arguments):
        start = time.perf_counter()
        command = [sys.executable, "-m", "nextlabel", *map(str, arguments)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        times[arguments[0]].append(time.perf_counter() - start)

    def label(project, *options):
        nextlabel("ask", project, "-o", "sheet.csv", "--force", *options)
        ids = pl.read_csv(folder / "sheet.csv", columns=["nl_id"])["nl_id"]
        pl.DataFrame({"nl_id": ids, "nl_label": truth.gather(ids)}).write_csv(
            folder / "answers.csv"
        )
        nextlabel("tell", project, "answers.csv")

    def accuracy(project):
        nextlabel("export", project, "-o", "out.csv", "--force")
        out = pl.read_csv(folder / "out.csv", infer_schema=False)
        return (out["nl_label"] == truth).filter(out["nl_source"] == "model").mean()

    frame = pl.read_parquet(path)
    truth = frame["label"].cast(pl.String)
    frame.drop("label").write_csv(folder / "rows.csv")
    nextlabel("init", "rows.csv", "--classes", ",".join(truth.unique().sort()))
    for _ in range(ROUNDS):
        label("rows.nextlabel", "-k", K)
        nextlabel("status", "rows.nextlabel")
        nextlabel("--help")
    ours = accuracy("rows.nextlabel")
    print(
        f"{path.stem}, {len(frame):,} rows:",
        ", ".join(f"{c} {median(t):.2f} s" for c, t in times.items()),
    )
    randoms = []
    for seed in range(3):  # with no audit, so that every random label trains
        nextlabel(
            "init",
            "rows.csv",
            "-p",
            seed,
            "--audit",
            0,
            "--seed",
            seed,
            "--classes",
            ",".join(truth.unique().sort()),
        )
        label(seed, "-k", ROUNDS * K, "--strategy", "random")
        randoms.append(f"{accuracy(str(seed)):.3f}")
    print(
        f"  accuracy after {ROUNDS * K} labels: {ours:.3f}; after as many random ones: {', '.join(randoms)}"
    )


for name in sys.argv[1:]:
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(Path(name), Path(scratch))

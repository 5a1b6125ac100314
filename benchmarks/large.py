"""Selection from 20,000,000 x 64 float32 rows on disk, and a project of 5,000,000 table rows.

python benchmarks/large.py select FOLDER          needs 12 GB there
python benchmarks/large.py project FOLDER FILE.parquet     a table with a `label` column, drawn from again

Each measurement is a process of its own; memory is its peak resident size. Selection is timed with
the files in the system's cache, and then with them dropped from it, which needs Linux.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

WIDTH, CLASSES, PART, SIZES, TABLE_ROWS = 64, 10, 500_000, (2_000_000, 20_000_000), 5_000_000
STRATEGIES = ("margin", "margin+facility", "badge")


def rows_of(part, size=PART):
    centres = np.random.default_rng(0).standard_normal((CLASSES, WIDTH), np.float32) / 3
    random = np.random.default_rng([1, part])
    y = random.integers(CLASSES, size=size)
    return centres[y] + random.standard_normal((size, WIDTH), np.float32), y


def measured(*command):
    """A process's output, seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE)
    output = process.stdout.read().decode().strip()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return output, time.perf_counter() - start, usage.ru_maxrss / 1024


def write_pools(folder):
    for size in SIZES:
        if not (parts := Path(folder, str(size))).exists():
            parts.mkdir(parents=True)
            array = np.lib.format.open_memmap(f"{parts}.npy", "w+", np.float32, (size, WIDTH))
            for part in range(size // PART):
                array[part * PART : (part + 1) * PART] = rows = rows_of(part)[0]
                pl.DataFrame(rows).write_parquet(parts / f"part-{part}.parquet")


def read(pool):
    """The quickest plain read: raw bytes into one buffer, or Polars a file at a time."""
    start = time.perf_counter()
    if pool.endswith(".npy"):
        with Path(pool).open("rb", buffering=0) as file:
            buffer = bytearray(2**23)
            while file.readinto(buffer):
                pass
    else:
        for path in Path(pool).iterdir():
            pl.read_parquet(path)
    print(time.perf_counter() - start)


def pick(pool, strategy):
    from sklearn.linear_model import LogisticRegression

    import nextlabel as nl

    X, y = rows_of(10**6, 500)
    known = {"model": LogisticRegression().fit(X, y), "X_labelled": X, "y_labelled": y}
    nl.select(rows_of(10**6, 5000)[0], 10, strategy=strategy, **known)  # imports
    start = time.perf_counter()
    assert len(nl.select(pool, 100, strategy=strategy, **known)) == 100
    print(time.perf_counter() - start)


def uncached(job, pool, *arguments):
    for path in [pool] if pool.is_file() else pool.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return float(measured(__file__, job, pool, *arguments)[0])


def select(folder):
    measured(__file__, "write_pools", folder)
    for pool in (Path(folder, f"{size}{kind}") for kind in (".npy", "") for size in SIZES):
        reading = min(float(measured(__file__, "read", pool)[0]) for _ in range(3))
        print(f"{pool.name}: read in {reading:.2f} s")
        for strategy in STRATEGIES:
            runs = [measured(__file__, "pick", pool, strategy) for _ in range(2)]
            seconds, memory = min(float(run[0]) for run in runs), max(run[2] for run in runs)
            print(f"  {strategy}: {seconds:.2f} s ({seconds / reading:.1f} reads), {memory:.0f} MB")
        runs = [(uncached("read", pool), uncached("pick", pool, "margin")) for _ in range(3)]
        reading, seconds = np.median(runs, axis=0)
        print(f"  from the disk: read in {reading:.2f} s, margin {seconds:.2f} s")


def write_table(folder, source):
    frame = pl.read_parquet(source)
    frame = frame[np.random.default_rng(0).integers(len(frame), size=TABLE_ROWS)]
    frame.select("label").write_parquet(Path(folder, "truth.parquet"))
    frame = frame.drop("label").with_columns(key=pl.format("r{}", pl.int_range(TABLE_ROWS)))
    frame.write_csv(Path(folder, "table.csv"))
    Path(folder, "table").mkdir(exist_ok=True)
    for at, part in enumerate(frame.iter_slices(PART)):
        part.write_parquet(Path(folder, "table", f"part-{at}.parquet"))


def project(folder, source):
    def nextlabel(*arguments):
        _, seconds, memory = measured("-m", "nextlabel", *arguments)
        print(f"  {arguments[0]}: {seconds:.1f} s, {memory:.0f} MB")

    Path(folder).mkdir(exist_ok=True)
    measured(__file__, "write_table", folder, source)
    os.chdir(folder)
    truth = pl.read_parquet("truth.parquet")["label"]
    for table in ("table", "table.csv"):
        print(table)
        shutil.rmtree("p", ignore_errors=True)
        nextlabel("init", table, "-p", "p", "--id", "key")
        for _ in range(2):
            nextlabel("ask", "p", "-k", 200, "-o", "sheet.csv", "--force")
            sheet = pl.read_csv("sheet.csv", infer_schema=False)
            labels = truth.gather(sheet["nl_id"].str.slice(1).cast(int))
            sheet.with_columns(nl_label=labels).write_csv("sheet.csv")
            nextlabel("tell", "p", "sheet.csv")
        nextlabel("status", "p")
        nextlabel("export", "p", "-o", "out.csv", "--force")


globals()[sys.argv[1]](*sys.argv[2:])

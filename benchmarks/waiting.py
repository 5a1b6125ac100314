"""How long people wait, beside another version of nextlabel.

python benchmarks/waiting.py OTHER/src TEXTS.parquet TABLE.parquet [--size 0.1] [--only JOB]...

Both files have a `label` column, and TEXTS a `text` column. `--size` scales the large jobs.
Each step is a process of its own. The versions take turns, and the best of `--runs` counts; of
asks, the mean, since only some of them refit.
With `--folder`, the files and projects are kept there for the next run. It needs Linux.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from page_server import Server

SOURCE = Path(__file__).resolve().parent.parent / "src"
MARGIN = """
import sys, time, numpy as np, nextlabel as nl
from sklearn.linear_model import LogisticRegression
def read():
    with open(sys.argv[1], "rb", buffering=0) as file:
        buffer = bytearray(2**23)
        while file.readinto(buffer): pass
rows = np.load(sys.argv[1], "r")
model = LogisticRegression().fit(rows[:500], np.arange(500) % 10)
pick = lambda: nl.select(sys.argv[1], 100, model=model, strategy="margin")
def timed(work):
    start = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - start[0], time.process_time() - start[1]
print(*np.min([[*timed(read), *timed(pick)] for _ in range(5)], axis=0))
"""


class Version:
    def __init__(self, name, source):
        """It runs from a compiled copy, as an installed package does."""
        copy = shutil.copytree(source, Path(name).resolve(), dirs_exist_ok=True)
        compileall.compile_dir(copy, quiet=1)
        self.name, self.env = name, os.environ | {"PYTHONPATH": str(copy)}

    def python(self, *arguments):
        """Its output, and its seconds on the clock and on the cores."""
        start, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
        with tempfile.TemporaryFile("w+") as said:
            process = subprocess.Popen(command, env=self.env, stdout=said, stderr=said)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            said.seek(0)
            assert status == 0, said.read()
            return said.read(), np.array([seconds, usage.ru_utime + usage.ru_stime])

    def __call__(self, *arguments):
        return self.python("-m", "nextlabel", *arguments)[1]

    def ask(self, project, *options):
        return self("ask", project, "-o", f"{project}.csv", "--force", *options)

    def tell(self, project, truth):
        ids = pl.read_csv(f"{project}.csv", infer_schema=False)["nl_id"]
        labels = truth.gather(ids.str.strip_chars("r").cast(int))
        pl.DataFrame({"nl_id": ids, "nl_label": labels}).write_csv("answers.csv")
        self("tell", project, "answers.csv")

    def labelled(self, file, truth, answers, *options):
        """A project with so many answers to random rows, and one round of the model's picks."""
        if not Path(project := f"{Path(file).stem}-{answers}-{self.name}").exists():
            self("init", file, "-p", project, "--classes", classes_of(truth), *options)
            for how in (["-k", answers, "--strategy", "random"], []):
                self.ask(project, *how)
                self.tell(project, truth)
        return project


def classes_of(truth):
    return ",".join(truth.unique().sort())


def compare(title, step, runs=None, summary=np.min):
    found = [[step(version) for version in VERSIONS] for _ in range(runs or OPTIONS.runs)]
    theirs, ours = summary(found, axis=0)
    print(
        f"{title}: {theirs[0]:.2f} s to {ours[0]:.2f} s ({ours[0] / theirs[0]:.2f}); "
        f"on the cores {theirs[1]:.2f} s to {ours[1]:.2f} s ({ours[1] / theirs[1]:.2f})",
        flush=True,
    )


def drawn(source, size):
    frame = pl.read_parquet(source)
    frame = frame[np.random.default_rng(0).integers(len(frame), size=size)]
    return frame.drop("label"), frame["label"].cast(pl.String)


def first_picks():
    """Each row joins two of the file's texts, so that all differ."""
    size = int(100_000 * OPTIONS.size)
    rows, truth = drawn(OPTIONS.texts, size)
    rows.select(pl.col("text") + " " + pl.col("text").shuffle(0)).write_csv("many.csv")
    new = "many.csv", "-p", "new", "--classes", classes_of(truth)

    def page(version):
        shutil.rmtree("new", ignore_errors=True)
        os.environ["PYTHONPATH"], start = version.env["PYTHONPATH"], time.perf_counter()
        (server := Server("label", *new)).wait_for_the_model()
        seconds, own = time.perf_counter() - start, server.process.pid
        children = Path(f"/proc/{own}/task").glob("*/children")
        pids = [own, *(pid for path in children for pid in path.read_text().split())]
        stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
        ticks = sum(int(stat[11]) + int(stat[12]) for stat in stats)
        server.stop()
        return seconds, ticks / os.sysconf("SC_CLK_TCK")

    def sheet(version):
        shutil.rmtree("new", ignore_errors=True)
        return version("init", *new) + version.ask("new")

    compare(f"label on {size:,} texts, until the model picks", page, 1)
    compare("init, and the first ask", sheet, 1)


def rounds(title, file, truth, answers, *options):
    def ask(version):
        seconds = version.ask(project := version.labelled(file, truth, answers, *options))
        version.tell(project, truth)
        return seconds

    def predict(version):
        command = "predict", version.labelled(file, truth, answers), "few.csv"
        if version not in fitted:
            fitted.append(version)
            version(*command)
        return version(*command)

    fitted = []
    pl.read_csv(file, n_rows=5).write_csv("few.csv")
    compare(f"ask after new answers, {title}", ask, summary=np.mean)
    compare(f"predict on 5 rows, {title}", predict)


def text_labels():
    frame = pl.read_parquet(OPTIONS.texts)
    frame.select("text").write_csv("texts.csv")
    rounds("3,000 text labels", "texts.csv", frame["label"].cast(pl.String), 3000)


def table_labels():
    """With no audit, since 0.2.0 would be catching up with it, and fit nothing."""
    for answers in (int(100_000 * OPTIONS.size), 300):
        rows, truth = drawn(OPTIONS.table, max(2 * answers, 20_000))
        rows.write_csv(file := f"table{len(rows)}.csv")
        rounds(f"{answers:,} answers on a table", file, truth, answers, "--audit", 0)


def export():
    """Rows that are drawn again repeat, which spares work. So it is also timed with noise added."""
    rows, truth = drawn(OPTIONS.table, size := int(5_000_000 * OPTIONS.size))
    finest = max(rows.select(pl.selectors.numeric()), key=pl.Series.n_unique)
    noise = np.random.default_rng(0).normal(0, finest.std() / 100, size).round(4)
    for name, table in (("repeated", rows), ("distinct", rows.with_columns(finest + noise))):
        if not (folder := Path(f"{name}{size}")).exists():
            folder.mkdir()
            table = table.with_columns(key=pl.format("r{}", pl.int_range(size)))
            for at, part in enumerate(table.iter_slices(500_000)):
                part.write_parquet(folder / f"part-{at}.parquet")
        compare(f"export of {size:,} {name} rows", partial(exported, folder, truth), 1)


def exported(folder, truth, version):
    project = version.labelled(folder, truth, 350, "--id", "key")
    for kept in Path(project).glob("cache/predicted-*"):
        shutil.rmtree(kept)
    return version("export", project, "-o", "out.csv", "--force")


def margin():
    size, random = int(20_000_000 * OPTIONS.size), np.random.default_rng(0)
    if not (path := Path(f"pool{size}.npy")).exists():
        pool = np.lib.format.open_memmap(path, "w+", np.float32, (size, 64))
        for start in range(0, size, 100_000):
            random.standard_normal(dtype=np.float32, out=pool[start : start + 100_000])
        pool.flush()
    for version in VERSIONS:
        read, pick = np.array(version.python("-c", MARGIN, path)[0].split(), float).reshape(2, 2)
        print(
            f"margin on {size:,} mapped rows, {version.name}: {pick[0]:.2f} s, which is "
            f"{pick[0] / read[0]:.2f} plain reads; on the cores {pick[1] / read[1]:.2f}"
        )


JOBS = {job.__name__: job for job in (first_picks, text_labels, table_labels, export, margin)}
parser = argparse.ArgumentParser(description=__doc__)
for name in ("other", "texts", "table"):
    parser.add_argument(name, type=lambda path: Path(path).resolve())
parser.add_argument("--size", type=float, default=1)
parser.add_argument("--runs", type=int, default=3)
parser.add_argument("--only", action="append", choices=JOBS)
parser.add_argument("--folder", type=Path)
OPTIONS = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    (folder := OPTIONS.folder or Path(scratch)).mkdir(exist_ok=True)
    os.chdir(folder)
    VERSIONS = Version("other", OPTIONS.other), Version("this", SOURCE)
    for name in OPTIONS.only or JOBS:
        JOBS[name]()

"""Measure every strategy against random, and write the tables of docs/strategies.md.

python benchmarks/strategies.py FILE.parquet...     measure, then write
python benchmarks/strategies.py                     write, from the figures last measured
"""

import json
import sys
from pathlib import Path

import polars as pl
from sklearn.linear_model import LogisticRegression

import nextlabel as nl
from nextlabel.features.corpus import Corpus
from nextlabel.tasks.catalogue import catalogue

FIGURES = Path(__file__).with_suffix(".json")
PAGE = Path(__file__).parent.parent / "docs" / "strategies.md"
START, END = "<!-- from the registry -->\n", "<!-- end -->\n"
ROWS, RUNS = 2000, 8


def measured_as(entry):
    return entry["name"] if entry["stands_alone"] else f"margin+{entry['name']}"


def measure(path):
    frame = pl.read_parquet(path).head(ROWS)
    X = Corpus.of(frame.drop("label")).space.take()
    strategies = [
        name for name in map(measured_as, catalogue()) if name not in ("margin+top", "relevance")
    ]
    model = LogisticRegression(C=20 if "text" in frame else 1, max_iter=300)
    result = nl.simulate(
        X, frame["label"], strategies=strategies, model=model, batch=20, budget=200, runs=RUNS
    )
    return {name: [round(s.value), round(s.low), round(s.high)] for name, s in result.saved.items()}


def tables():
    figures = json.loads(FIGURES.read_text())
    lines = ["| Name | Kind | What it does | Needs | Cost |", "|---|---|---|---|---|"]
    for entry in catalogue():
        kind = entry["kind"] + ", or alone" * (
            entry["kind"] == "batch rule" and entry["stands_alone"]
        )
        needs = ", ".join(entry["needs"]) or "nothing"
        lines.append(
            f"| `{entry['name']}` | {kind} | {entry['summary']} | {needs} | {entry['cost']} |"
        )
    lines += [
        "",
        "## When each helped or hurt",
        "",
        f"| Strategy | {' | '.join(figures)} |",
        "|---" + "|--:" * len(figures) + "|",
    ]
    for name in next(iter(figures.values())):
        cells = [
            f"**{v:+}**" if low > 0 or high < 0 else f"{v:+}"
            for v, low, high in (f[name] for f in figures.values())
        ]
        lines.append(f"| `{name}` | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def page():
    before, _, rest = PAGE.read_text().partition(START)
    return before + START + tables() + END + rest.partition(END)[2]


if __name__ == "__main__":
    if paths := list(map(Path, sys.argv[1:])):
        found = {}
        for path in paths:
            found[path.stem] = measure(path)
            print(path.stem, found[path.stem], flush=True)
        FIGURES.write_text(
            "{\n"
            + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in found.items())
            + "\n}\n"
        )
    PAGE.write_text(page())

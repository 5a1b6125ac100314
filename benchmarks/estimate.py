"""How wide the intervals of `--estimate` are, and how often they hold the truth.

python benchmarks/estimate.py DATA [--runs 160] [--only WORD]

DATA is a folder with hinted/, crowd/, multilabel/ and regression/ in it. Each run is a new project
with another seed. "Width" is the mean over the classes, over that of Clopper-Pearson's interval on
the same answers; for numbers, over Student's. "Covers" is over all classes, and then for the worst.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import nextlabel as nl
from nextlabel.notes import hushed


def start(frame, seed, **options):
    hints = {name: None for name in frame.columns if name in ("hint", "other_hint")}
    if "hint_confidence" in frame:
        hints["hint"] = "hint_confidence"
    if options.get("task") != "number":
        labels = frame["label"]
        labels = labels.explode().drop_nulls() if labels.dtype == pl.List else labels
        options["classes"] = labels.unique().sort().to_list()
    rows = frame.drop("label").with_row_index("id")
    return nl.Learner(rows, id="id", hints=hints or None, audit=1, seed=seed, **options)


def answer(learner, frame, k):
    ids = learner.ask(k)
    learner.tell(ids, frame["label"].gather(ids).to_list())


def amounts(frame, classes):
    """A line for each row and a column for each class, or one for the number."""
    labels = frame["label"]
    if not classes:
        return labels.to_numpy()[:, None]
    has = labels.list.contains if labels.dtype == pl.List else labels.eq
    return np.column_stack([has(name).to_numpy() for name in classes])


def plain_width(sample):
    size, hits = len(sample), sample.sum(axis=0)
    if sample.dtype != bool:
        return 2 * stats.t.ppf(0.975, size - 1) * sample.std(ddof=1) / size**0.5
    high = np.nan_to_num(stats.beta.ppf(0.975, hits + 1, size - hits), nan=1)
    return np.mean(high - np.nan_to_num(stats.beta.ppf(0.025, hits, size - hits + 1)))


def measure(name, frame, answers, runs, play=None, **options):
    widths, plain, covers, truth = [], [], [], None
    for seed in range(runs):
        if play:
            learner = play(frame, seed)
        else:
            answer(learner := start(frame, seed, **options), frame, answers)
        found = learner.estimate()
        truth = amounts(frame, list(found.shares)) if truth is None else truth
        ends = np.array([(one.low, one.high) for one in found.shares.values() or [found.mean]]).T
        covers.append(
            (ends[0] - 1e-9 <= truth.mean(axis=0)) & (truth.mean(axis=0) <= ends[1] + 1e-9)
        )
        widths.append((ends[1] - ends[0]).mean())
        plain.append(plain_width(truth[list(learner.labels)]))
    by_class, width = np.mean(covers, axis=0), np.mean(widths)
    print(
        f"| {name} | {answers} | {runs} | {width:.4g} | {width / np.mean(plain):.2f} | "
        f"{by_class.mean():.1%} | {by_class.min():.1%} |",
        flush=True,
    )
    return truth


def until_the_margin(frame, seed):
    learner = start(frame, seed)
    answer(learner, frame, 50)
    while learner.estimate().margin > 0.07:
        answer(learner, frame, 20)
    return learner


def with_rows_added(frame, seed):
    """The frame is sorted by its label, so the added rows are unlike the first."""
    rows, half = frame.drop("label").with_row_index("id"), len(frame) // 2
    classes = frame["label"].unique().sort().to_list()
    learner = nl.Learner(rows[:half], id="id", classes=classes, hints=["hint"], audit=1, seed=seed)
    answer(learner, frame, 100)
    learner.add(rows[half:])
    answer(learner, frame, 100)
    return learner


def slices(frame, answers, runs, count):
    """Each slice is drawn from the file's rows. In the last, the commonest class is twice as likely."""
    classes, random = frame["label"].unique().sort().to_list(), np.random.default_rng(0)
    has, held, seen = amounts(frame, classes), [], []
    weights = [np.ones(len(frame))] * (count - 1) + [1.0 + has[:, has.mean(axis=0).argmax()]]
    weights = [one / one.sum() for one in weights]
    for seed in range(runs):
        rows = np.concatenate([random.choice(len(frame), 500, p=one) for one in weights])
        some = frame[rows].with_columns(slice=pl.Series(np.repeat(range(count), 500)))
        answer(learner := start(some, seed), some, answers)
        found = learner.estimate(by="slice").differences
        true = [
            (weights[int(d.first)] - weights[int(d.second)]) @ has[:, classes.index(d.of)]
            for d in found
        ]
        held.append(
            all(
                d.difference.low <= at <= d.difference.high
                for d, at in zip(found, true, strict=True)
            )
        )
        seen.append(any(d.is_clear and at for d, at in zip(found, true, strict=True)))
    print(
        f"{count} slices, {answers} answers, {runs} runs: all differences are covered in "
        f"{np.mean(held):.1%}, and a true one is clear in {np.mean(seen):.1%}."
    )


def forecasts(frame, runs, margin=0.04):
    """After 100 answers, against the answers that it then takes, in steps of 20."""
    ratios, held = [], []
    for seed in range(runs):
        answer(learner := start(frame, seed), frame, 100)
        left, given = learner.estimate().answers_for(margin), 0
        while learner.estimate().margin > margin:
            answer(learner, frame, 20)
            given += 20
        ratios.append(left / (given - 10))
        held.append(left.low <= given < left.high + 20)
    print(
        f"Forecasts, {runs} runs: a median {np.median(ratios):.2f} of the answers that were needed. "
        f"Their range held in {np.mean(held):.0%}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=160)
    parser.add_argument("--only", default="")
    given = parser.parse_args()
    runs = given.runs

    def read(name):
        return pl.read_parquet(given.data / f"{name}.parquet")

    def case(name, *arguments, **options):
        return measure(name, *arguments, **options) if given.only in name else None

    print("| Set | Answers | Runs | Width | Against plain | Covers | Worst class |")
    stance, trec = read("hinted/stance").drop("text"), read("hinted/trec_rules").drop("text")
    if (truth := case("stance", stance, 300, 2 * runs)) is not None:
        random = np.random.default_rng(0)
        wider = [plain_width(truth[random.choice(len(truth), 450, False)]) for _ in range(500)]
        print(f"Clopper-Pearson's width on 450 answers: {np.mean(wider):.4g}")
    case("trec_rules", trec, 300, runs)
    case("trec_rules, tiny sample", trec, 15, runs)
    case("trec_rules, shuffled hints", trec.with_columns(pl.col("hint").shuffle(0)), 100, runs)
    names = trec["label"].unique().sort()
    renamed = pl.col("hint").replace(names, names.shift(1, fill_value=names[-1]))
    case("trec_rules, always the wrong class", trec.with_columns(renamed), 300, runs)
    case("trec_rules, 400 rows", trec[:400], 390, runs)
    case("trec_rules, rows added", trec.sort("label"), 200, runs, with_rows_added)
    case("trec_rules, until a margin", trec, "about 150", runs // 2, until_the_margin)
    case("imagenet_v2", read("hinted/imagenet_v2"), 1000, max(runs // 50, 1))
    for name in ("dog", "duck"):
        votes = read(f"crowd/{name}").group_by("item", maintain_order=True)
        two = votes.agg(
            hint=pl.first("label"), other_hint=pl.last("label"), label=pl.first("truth")
        )
        case(f"{name}, two raters as hints", two.drop("item"), 50, runs)
    case("nlupp_banking", read("multilabel/nlupp_banking"), 200, runs // 4, task="multilabel")
    homes = read("regression/california_housing")[:5000]
    homes = homes.select(hint=40_000 * pl.col("medianIncome"), label="label")
    case("california_housing", homes, 100, runs, task="number")
    shells = read("regression/abalone").select("shell_weight", "label")
    case("abalone", shells, 20, runs, task="number")
    case("abalone, 200 rows", shells[:200], 197, runs, task="number")
    if given.only in "forecasts":
        forecasts(stance, runs // 4)
    if given.only in "slices":
        slices(trec, 400, runs // 2, 4)
        slices(stance, 400, runs // 2, 2)


if __name__ == "__main__":
    with hushed():
        main()

"""Whether the figures keep their promises.

python benchmarks/figures.py FILE.parquet... [--only PART]...     each with a column `label`

Most parts replay audits on the predictions of the default learner at 40, 150 and 400 labels,
through the functions that give a project its figures. `projects` runs whole learners as a check.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from fitted import fits, load
from scipy import sparse, stats

import nextlabel as nl
from nextlabel.evaluation.drift import find_shifts
from nextlabel.evaluation.label_issues import rank_label_issues
from nextlabel.evaluation.rows import ROWS_RISK
from nextlabel.evaluation.statistics.sequential import REFUTED, SHOWN, Bet
from nextlabel.evaluation.statistics.shifts import samples_differ
from nextlabel.features.corpus import Corpus
from nextlabel.notes import hushed
from nextlabel.tasks.classification import metrics
from nextlabel.tasks.classification.metrics import ClassSample
from nextlabel.tasks.classification.prevalence import Guesses, sample_shares

SIZES, RARE = (30, 100, 300), 0.05


def exact_width(hits, n):
    low = stats.beta.ppf(0.025, hits, n - hits + 1) if hits else 0
    return (stats.beta.ppf(0.975, hits + 1, n - hits) if hits < n else 1) - low


def counted_guesses(predicted, rows, among=None):
    larger = predicted if among is None else predicted[among]
    return Guesses("model", predicted[rows], Counter(larger.tolist()), len(predicted))


class Coverage(defaultdict):
    def __init__(self):
        super().__init__(lambda: defaultdict(list))

    def add(self, what, n, where, found, truth):
        if found is not None:
            self[what, n][where].append(found.low - 1e-12 <= truth <= found.high + 1e-12)

    def show(self):
        for (what, n), places in sorted(self.items()):
            rates = {where: np.mean(hits) for where, hits in places.items()}
            hits, worst = np.concatenate(list(places.values())), min(rates, key=rates.get)
            print(
                f"  {what:28} n={n:<4} covers {hits.mean():.1%} of {len(hits):>7,}; "
                f"least {rates[worst]:.1%} of {len(places[worst]):,} ({worst})"
            )


def intervals(paths, replays, random):
    covered, widest = Coverage(), 0
    for path in paths:
        models = fits(path)
        for model in models:
            y, predicted = model.y, model.proba.argmax(axis=1)
            keys, right = np.unique(y).tolist(), y == predicted
            shares, rival = (
                np.bincount(y) / len(y),
                np.where(random.random(len(y)) < 0.1, 0, predicted),
            )
            watched = sorted(keys, key=lambda key: shares[key])[:: len(keys) // 6 + 1]
            for n in np.repeat(SIZES, replays // len(models) + 1):
                head = random.choice(len(y), min(n + 500, len(y)), replace=False)
                sample, said = ClassSample(rows := head[:n], y[rows]), predicted[rows]
                found = metrics.accuracy(sample, said)
                covered.add("accuracy", n, model.name, found, right.mean())
                widest = max(widest, (found.high - found.low) / exact_width(right[rows].sum(), n))
                lead = metrics.difference(sample, said, rival[rows])
                covered.add("difference", n, model.name, lead, right.mean() - np.mean(rival == y))
                for how, among in (("all rows", None), ("500 more", head)):
                    estimates = sample_shares(
                        sample, watched, counted_guesses(predicted, rows, among)
                    )
                    for key, share in zip(watched, estimates, strict=True):
                        rare = " rare" * bool(shares[key] < RARE)
                        covered.add(f"share{rare}, {how}", n, model.name, share, shares[key])
                for key in watched:
                    rare = " rare" * bool(shares[key] < RARE)
                    found = metrics.recall(sample, said, key)
                    covered.add(f"recall{rare}", n, model.name, found, right[y == key].mean())
                    if found := metrics.precision(sample, said, key):
                        truth = right[predicted == key].mean()
                        covered.add(f"precision{rare}", n, model.name, found, truth)
    covered.show()
    print(f"  The accuracy interval is at most {widest:.3f} times as wide as Clopper-Pearson's.")


def groups(paths, replays, random):
    """Groups of uneven size, in which rows are unrelated, partly alike or all alike."""
    covered = Coverage()
    for path in paths:
        model = fits(path)[1]
        for alike in (0, 0.5, 1):
            sizes = random.lognormal(2, 1, 400).astype(int) + 1
            group = np.repeat(np.arange(len(sizes)), sizes)
            own, shared = (
                random.integers(len(model.y), size=size) for size in (len(group), len(sizes))
            )
            source = np.where(random.random(len(group)) < alike, shared[group], own)
            y, predicted = model.y[source], model.proba.argmax(axis=1)[source]
            key = int(np.bincount(y).argmax())
            for n in np.repeat(SIZES, replays // 3 + 1):
                reserve = random.permutation(
                    np.flatnonzero((random.random(len(sizes)) < 0.15)[group])
                )
                rows, head, where = reserve[:n], reserve[: n + 500], f"{alike:.0%} alike"
                sample, truth = ClassSample(rows, y[rows], group[rows]), np.mean(y == predicted)
                covered.add("accuracy", n, where, metrics.accuracy(sample, predicted[rows]), truth)
                blind = metrics.accuracy(ClassSample(rows, y[rows]), predicted[rows])
                covered.add("accuracy, groups ignored", n, where, blind, truth)
                larger = ClassSample(head, predicted[head], group[head])
                guesses = Guesses(
                    "model", predicted[rows], Counter(larger.truth.tolist()), len(y), larger
                )
                covered.add(
                    "share", n, where, sample_shares(sample, [key], guesses)[0], np.mean(y == key)
                )
    covered.show()


def shares(paths, replays, random):
    """The audit labels that give a width, over those that plain counting needs for it."""

    def show(name, y, predicted):
        keys, ratios = np.unique(y).tolist(), []
        for n in SIZES:
            widths = [
                share.high - share.low
                for rows in (random.choice(len(y), n, replace=False) for _ in range(replays))
                for share in sample_shares(
                    ClassSample(rows, y[rows]), keys, counted_guesses(predicted, rows)
                )
            ]
            sizes, ours = np.arange(n // 2, 20 * n), np.mean(widths)
            hits = sizes / len(keys)
            exact = stats.beta.ppf(0.975, hits + 1, sizes - hits) - stats.beta.ppf(
                0.025, hits, sizes - hits + 1
            )
            wilson = 2 * 1.96 * np.sqrt(hits * (1 - 1 / len(keys)) + 0.96) / (sizes + 3.84)
            ratios.append(
                " / ".join(
                    f"{n / sizes[(plain > ours).sum() - 1]:.2f}" for plain in (exact, wilson)
                )
            )
        print(f"  {name:32} {np.mean(y == predicted):.1%}  " + "   ".join(ratios))

    print(f"  against Clopper-Pearson / Wilson, at {SIZES} labels")
    for classes in (2, 3, 5, 10):
        y = np.arange(20_000) % classes
        slip = (random.random(len(y)) < 0.1) * random.integers(1, classes, len(y))
        show(f"{classes} even classes", y, (y + slip) % classes)
    for model in (model for path in paths for model in fits(path)):
        counts, predicted = np.bincount(model.y), model.proba.argmax(axis=1)
        if counts.max() < 1.7 * counts.min() and 0.86 < np.mean(predicted == model.y) < 0.93:
            show(f"{model.name}, {model.labels} labels", model.y, predicted)


def certify(paths, replays, random):
    def attempt(wrong, target, number):
        bet = Bet(len(wrong), int(len(wrong) * (1 - target) + 1e-9), 0.05 / (number * (number + 1)))
        return bet.play(random.permutation(wrong))

    # The target is one row beyond the truth, every answer is a look, and a failure is tried again.
    first, ever = [], []
    for model in (model for path in paths for model in fits(path)):
        wrong = model.proba.argmax(axis=1) != model.y
        for _ in range(replays // 3 + 1):
            target = 1 - (wrong.sum() - 1) / len(wrong)
            shown = [attempt(wrong, target, number)[0] == SHOWN for number in range(1, 6)]
            first.append(shown[0])
            ever.append(any(shown))
    print(
        f"  False success in {len(ever):,} runs: {np.mean(first):.1%} at once, "
        f"{np.mean(ever):.1%} in five tries."
    )
    for size in (2000, 100_000):
        for truth, wanted in (
            (0.99, SHOWN),
            (0.95, SHOWN),
            (0.93, SHOWN),
            (0.85, REFUTED),
            (0.8, REFUTED),
        ):
            wrong = np.arange(size) < round(size * (1 - truth))
            verdicts, labels = zip(*(attempt(wrong, 0.9, 1) for _ in range(1000)), strict=True)
            print(
                f"  0.90 at a true {truth} of {size:,} rows: {wanted} in {verdicts.count(wanted) / 10}%, "
                f"after a median of {np.median(labels):.0f} labels"
            )


def doubts(paths, replays, random):
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    totals = []
    for path in paths:
        rows, y = load(path, 600)
        found = []
        for _ in range(3):
            classes, flipped = y.max() + 1, random.permutation(len(y)) < len(y) // 10
            told = (y + flipped * random.integers(1, classes, len(y))) % classes
            learner = nl.Learner(rows, classes=range(classes), encoder="none")
            learner.tell(range(len(y)), told)
            _, proba = learner.trainer.diagnostics(learner.trainer.fit()).held_out
            proba, top = proba.astype(float), len(y) // 10
            queue = [doubt["id"] for doubt in learner.doubts()]
            rankings = [
                np.array(queue, int),
                rank_label_issues(proba, told),
                get_label_quality_scores(told, proba).argsort(kind="stable"),
                find_label_issues(
                    told, proba, return_indices_ranked_by="self_confidence", n_jobs=1
                ),
            ]
            found.append([flipped[ranking[:top]].sum() for ranking in rankings])
        totals.append(np.sum(found, axis=0))
        print(f"  {path.stem:24} {totals[-1]} of {3 * top}")
    print(f"  {'all':24} {np.sum(totals, axis=0)}: queue, ranking, cleanlab's scores, its issues")


def drift(paths, replays, random):
    """150 answers a side. One class gains 20 points: as raters move, or as other rows arrive."""
    fired, numbers = defaultdict(lambda: defaultdict(list)), np.arange(300)
    later, none = (numbers >= 150).astype(int), np.zeros(300, int)
    kinds = {"over time": (none, none), "guidelines": (later, none), "added rows": (none, later)}
    for path in paths:
        model = fits(path)[1]
        y, predicted = model.y, model.proba.argmax(axis=1)
        shares = np.bincount(y) / len(y)
        for _ in range(replays):
            key = random.choice(np.flatnonzero((shares > 0) & (shares < 0.8)))
            for kind, marks in kinds.items():
                rows = random.integers(len(y), size=300)
                calm = find_shifts(ClassSample(rows, y[rows]), predicted[rows], numbers, *marks)
                moved = (later * random.random(300) > 1 - 0.2 / (1 - shares[key])) & (
                    y[rows] != key
                )
                if kind == "added rows":
                    rows[moved] = random.choice(np.flatnonzero(y == key), moved.sum())
                sample = ClassSample(rows, np.where(moved, key, y[rows]))
                fired[kind, "no drift"][path.stem].append(bool(calm))
                fired[kind, "shift"][path.stem].append(
                    bool(find_shifts(sample, predicted[rows], numbers, *marks))
                )
            rows = random.integers(len(y), size=300)
            fired["watched every 10", "no drift"][path.stem].append(
                any(
                    find_shifts(
                        ClassSample(rows[:n], y[rows[:n]]),
                        predicted[rows[:n]],
                        numbers[:n],
                        none[:n],
                        none[:n],
                    )
                    for n in range(40, 301, 10)
                )
            )
    for (kind, case), by_file in fired.items():
        rates = {name: np.mean(hits) for name, hits in by_file.items()}
        worst = (min if case == "shift" else max)(rates, key=rates.get)
        print(
            f"  {kind:16} {case:8} fires in {np.mean(list(rates.values())):.1%}; "
            f"{rates[worst]:.1%} on {worst}"
        )


def features(paths, replays, random):
    """The test of added rows, on 400 a side: of the same kind, or with 20 points more of a class."""
    fired = []
    for path in paths:
        rows, y = load(path, 3000)
        space = Corpus.of(rows, encoder="none").space.take()
        for _ in range(replays // 16 + 1):
            key = random.choice(np.flatnonzero(np.bincount(y) < 0.8 * len(y)))
            same = random.choice(len(y), 800, replace=len(y) < 800)
            shifted, moved = same.copy(), 400 + np.flatnonzero(y[same[400:]] != key)[:80]
            shifted[moved] = random.choice(np.flatnonzero(y == key), len(moved))
            grams = (sparse.csr_array(space[at] @ space[at].T).toarray() for at in (same, shifted))
            chances = [samples_differ(gram, np.arange(800) >= 400, random) for gram in grams]
            fired.append(np.array(chances) <= ROWS_RISK)
    calm, shift = np.mean(fired, axis=0)
    print(
        f"  Of {len(fired)} runs, it fires in {calm:.1%} with no drift and {shift:.1%} with the shift."
    )


def looks(rows, y, seed, random):
    """A learner's figures at 200 and 400 answers, the true shares, and its accuracy then and later."""
    pool, test = np.split(random.permutation(len(y)), [2 * len(y) // 3])
    options = {"classes": range(y.max() + 1), "encoder": "none", "audit": 0.2, "seed": seed}
    learner = nl.Learner(rows.iloc[pool].reset_index(drop=True), **options)

    def label(budget):
        for _ in range(budget // 25):
            learner.tell(ids := learner.ask(25), y[pool][ids])
        return np.mean(learner.predict(rows.iloc[test]) == y[test])

    for budget in (200, 75):
        accuracy, found = label(budget), learner.figures()
        yield found, np.bincount(y[pool], minlength=y.max() + 1) / len(pool), accuracy, label(125)


def projects(paths, replays, random):
    """Whole learners on 2,000 rows. 1,000 more give the true accuracy, with some noise."""
    covered, verdicts, gains = Coverage(), Counter(), []
    for path in paths:
        rows, y = load(path, 3000)
        for seed in range(replays // 200 + 1):
            for at, (found, true_shares, accuracy, later) in enumerate(
                looks(rows, y, seed, random)
            ):
                if found.estimate is None:
                    verdicts["no estimate"] += 1
                    continue
                covered.add("accuracy", 40 * (at + 1), path.stem, found.estimate.accuracy, accuracy)
                for key, share in found.estimate.shares.items():
                    covered.add("share", 40 * (at + 1), path.stem, share, true_shares[key])
                verdicts.update([found.baseline and found.baseline.verdict, found.advice.action])
                verdicts.update(shift.kind for shift in found.shifts)
                gain, stops = found.advice.gain, found.advice.action == "stop"
                gains.append((100 * gain.value, 100 * gain.high, 100 * (later - accuracy), stops))
    covered.show()
    forecast, most, real, stops = np.array(gains).T
    print(f"  Of {len(gains)} looks: {dict(verdicts)}")
    print(
        f"  The next 100 labels: forecast {forecast.mean():.1f} points, real {real.mean():.1f}, "
        f"mean error {np.abs(forecast - real).mean():.1f}, correlation "
        f"{np.corrcoef(forecast, real)[0, 1]:.2f}, under its limit {np.mean(real <= most):.1%}; "
        f"real after advice to stop {real @ stops / max(stops.sum(), 1):.1f}"
    )


PARTS = {
    part.__name__: part
    for part in (intervals, groups, shares, certify, doubts, drift, features, projects)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--replays", type=int, default=500, help="for each file and audit size")
    arguments = parser.parse_args()
    for name in arguments.only or PARTS:
        print(name, flush=True)
        with hushed():
            PARTS[name](arguments.files, arguments.replays, np.random.default_rng(0))

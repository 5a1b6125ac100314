"""How often a stream notices a fall in accuracy from 87% to 76%, and how often it cries wolf.

python benchmarks/stream_drift.py [--runs 500] [--earlier 1000] [--explore 0.2]

The sampler asks about 5% of the rows. The accuracy falls after about `--earlier` answers, and the
figures are read once, 300 answers later. Calm streams are also read after every 100 answers.
"""

import argparse

import numpy as np

import nextlabel as nl

RATE, BEFORE, AFTER, LATER_ANSWERS, LOOK = 0.05, 0.13, 0.24, 300, 100


def calibrated(random, rows, errors, shape=0.3):
    p = random.beta(shape, shape, rows)
    doubt = np.minimum(p, 1 - p)
    return p, doubt * errors / doubt.mean()


def labels_change(random, rows, errors):
    p, chances = calibrated(random, rows, BEFORE)
    return p, chances + (1 - 2 * chances) * (errors - BEFORE) / (1 - 2 * BEFORE)


def rows_get_harder(random, rows, errors):
    return calibrated(random, rows, errors, 0.3 if errors == BEFORE else 0.95)


def doubt_tells_nothing(random, rows, errors):
    return random.random(rows), np.full(rows, errors)


def run(kind, seed, earlier, later_errors, settings):
    """The figures at each look, and the share of asks that were the model's mistakes."""
    random, sampler = np.random.default_rng(seed), nl.StreamSampler(RATE, seed=seed, **settings)
    looks, found = [], []
    for errors in [BEFORE] * (earlier // LOOK) + [later_errors] * (LATER_ANSWERS // LOOK):
        p, chances = kind(random, round(LOOK / RATE), errors)
        wrong, decisions = random.random(len(p)) < chances, sampler.offer_many(p)
        for row in np.flatnonzero(decisions.ask):
            sampler.tell(decisions.id[row], int((p[row] > 0.5) ^ wrong[row]))
        looks.append(sampler.estimate())
        found.append(wrong[decisions.ask].mean())
    return looks, np.mean(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--earlier", type=int, default=1000)
    parser.add_argument("--explore", type=float)
    given = parser.parse_args()
    settings = {} if given.explore is None else {"explore": given.explore}
    for number, kind in enumerate((labels_change, rows_get_harder, doubt_tells_nothing)):
        results = []
        for seed in range(number * given.runs, (number + 1) * given.runs):
            fallen, _ = run(kind, seed, given.earlier, AFTER, settings)
            calm, mistakes = run(kind, seed, given.earlier, BEFORE, settings)
            results.append(
                {
                    "noticed": any("accuracy fell" in notice for notice in fallen[-1].drift),
                    "false notice, at one look": bool(calm[-1].drift),
                    f"at any of {len(calm)}": any(look.drift for look in calm),
                    "covered": calm[-1].accuracy.low < 1 - BEFORE < calm[-1].accuracy.high,
                    "asks that are mistakes": mistakes,
                }
            )
        means = (f"{name} {np.mean([one[name] for one in results]):.1%}" for name in results[0])
        print(f"{kind.__name__:20}", "; ".join(means), flush=True)

"""How many times fewer labels `auto` needs than random, for numbers and for preferences.

python benchmarks/kinds.py FILE.parquet[:COLUMN]...     a table with a number in `label`, or COLUMN
python benchmarks/kinds.py --pairs FILE.parquet...      `topic`, texts `a` and `b`, and `label`
python benchmarks/kinds.py --time

Both sides use the same model, and the saving is that of labels.py. Numbers are scored by R squared
on a third of the rows, and preferences by accuracy on a third of the topics; a topic's two stances,
after its last underscore, stay together. With --pairs, a table gives noisy comparisons of its rows.
"""

import argparse
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from labels import CACHE, mean_curve, saving, steps
from scipy.stats import gmean
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score

from nextlabel.features.corpus import Corpus
from nextlabel.models.default.setup import default_regressor
from nextlabel.models.preferences.model import Items, Preferences
from nextlabel.models.training import View, train
from nextlabel.notes import hushed
from nextlabel.query.choose import choose
from nextlabel.query.round import Context, Round, Surrogate
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.preference.query import choose_pairs
from nextlabel.tasks.regression.target import NumberTarget

BATCH = 20
MODELS = {"default": None, "forest": RandomForestRegressor(40), "ridge": RidgeCV()}


@cache
def table(name, most):
    path, _, column = name.partition(":")
    rows = pd.read_parquet(path)
    rows = rows.sample(min(most, len(rows)), random_state=0).reset_index(drop=True)
    y = rows.pop(column or "label").to_numpy(float)
    return Corpus.of(rows, cache=CACHE / f"{Path(path).stem}-{column}-{most}"), y


def ask_numbers(corpus, trained, labelled, left, strategy, seed, is_default=True):
    def surrogate():
        model = trained.model.estimator if trained else default_regressor(corpus)
        rows = View(True, model.preprocessor).of(corpus)
        return Surrogate(rows, rows.subset(labelled), *model.guide())

    known = Context(
        corpus.identity,
        lambda: (corpus.space, corpus.space.take(labelled)),
        NumberTarget(),
        trained and trained.model,
        labels=len(labelled),
        surrogate=surrogate if is_default else None,
    )
    return choose(Strategy(strategy), Round(known, left, seed, len(labelled)), BATCH).rows


@hushed()
def numbers_curve(name, seed, budget, strategy, model):
    corpus, y = table(name, 6000)
    test, left = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 3])
    labelled, trained, scores, own = np.arange(0), None, [], MODELS[model]
    for _ in steps(BATCH, budget):
        left = np.setdiff1d(left, labelled)
        picks = ask_numbers(corpus, trained, labelled, left, strategy, seed, own is None)
        labelled = np.r_[labelled, picks]
        estimator = default_regressor(corpus) if own is None else own
        trained = train(estimator, corpus, labelled, y[labelled], None, seed)
        predicted = trained.model.numbers(trained.view.of(corpus).take(test))
        scores.append(r2_score(y[test], predicted))
    return scores


@cache
def comparisons(name):
    """Items, pairs, outcomes, and each pair's topic."""
    if ":" not in name and "topic" in (rows := pd.read_parquet(name)):
        texts, pairs = np.unique(rows[["a", "b"]].to_numpy(str), return_inverse=True)
        corpus = Corpus.of(pd.DataFrame({"text": texts}), cache=CACHE / Path(name).stem)
        topics = pd.factorize(rows.topic.str.rpartition("_")[0])[0]
        return Items.of(corpus), pairs, (rows.label == "a").to_numpy(float), topics
    (corpus, y), random = table(name, 1020), np.random.default_rng(0)
    pairs = np.argwhere(np.triu(np.equal.outer(*[np.arange(len(y)) % 6] * 2), 1))
    pairs = random.permutation(pairs)[:9000]
    gaps = 3 * np.subtract(*y[pairs.T]) / y.std() + random.logistic(size=len(pairs))
    return Items.of(corpus), pairs, (gaps > 0).astype(float), pairs[:, 0] % 6


@hushed()
def pairs_curve(name, seed, budget, strategy, _):
    items, pairs, outcomes, topics = comparisons(name)
    count = topics.max() + 1
    is_test = np.isin(topics, np.random.default_rng(seed).permutation(count)[: count // 3])
    answers = np.zeros((len(items), len(items)))
    answers[*pairs.T], answers[*pairs.T[::-1]] = outcomes, 1 - outcomes
    model, asked, scores = Preferences(items), pairs[:0], []
    for spent in steps(BATCH, budget):
        options = {"asked": asked, "strategy": strategy, "seed": seed, "number": spent}
        asked = np.r_[asked, choose_pairs(model, BATCH, given=pairs[~is_test], **options)]
        model = Preferences(items, asked, answers[*asked.T], seed)
        scores.append(((model.probability(pairs[is_test]) > 0.5) == outcomes[is_test]).mean())
    return scores


def time_rounds():
    """A fit on 1,000 answers and a batch of 20, among 100,000 rows."""
    random = np.random.default_rng(0)
    for kind, width in ("table", 20), ("embeddings", 384):
        rows = random.standard_normal((100_000, width), np.float32)
        corpus = Corpus.of(rows, rows if kind == "embeddings" else None)
        items, y = Items.of(corpus), rows[:, :5].sum(axis=1)
        given = random.integers(len(rows), size=(100_000, 2))
        for source in "items", "pairs", "numbers":
            start, asked = time.perf_counter(), given[:1000]
            if source == "numbers":
                labelled, left = np.split(np.arange(len(y)), [1000])
                trained = train(default_regressor(corpus), corpus, labelled, y[labelled], None, 0)
                ask_numbers(corpus, trained, labelled, left, "auto", 0)
            else:
                model = Preferences(items, asked, np.greater(*y[asked.T]))
                choose_pairs(model, BATCH, given=given if source == "pairs" else None, asked=asked)
            print(f"{kind:12} {source:8} {time.perf_counter() - start:.2f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--budget", type=int, default=400)
    parser.add_argument("--model", choices=MODELS, default="default")
    parser.add_argument("--pairs", action="store_true")
    parser.add_argument("--time", action="store_true")
    options, savings = parser.parse_args(), []
    if options.time:
        time_rounds()
    for name in options.files:
        settings = (
            pairs_curve if options.pairs else numbers_curve,
            name,
            options.seeds,
            options.budget,
        )
        ours, theirs = (mean_curve(*settings, s, options.model) for s in ("auto", "random"))
        savings.append(saving(steps(BATCH, options.budget), ours, theirs))
        print(
            f"{Path(name).name:36} auto {ours[-1]:.3f}  random {theirs[-1]:.3f}  saving {savings[-1]:.2f}",
            flush=True,
        )
    if savings:
        print(f"geometric mean {gmean(savings):.2f}")


if __name__ == "__main__":
    __import__("kinds").main()  # by name, so that the workers can import it

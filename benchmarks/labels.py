"""How many times fewer labels the default learner needs than an expert's recipe.

python benchmarks/labels.py FILE.parquet...     each with `label`, and `text`, `image` or a table

The rival starts with a random batch and goes on by margin, with a random forest on tables and
logistic regression on the same embeddings otherwise. Of up to 6,000 rows, a third are for testing.
The score is accuracy, or macro F1 where one class holds over 85%. At a quarter, half and all of the
budget, the saving is the rival's labels over ours to reach the lower of the two mean scores, held
within 1/8 and 8; the three are averaged geometrically. With --tolerance, scores that close count as
equal, which steadies the saving where the curves are flat.
"""

import argparse
import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from scipy.optimize import isotonic_regression
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score

import nextlabel as nl
from nextlabel.evaluation.statistics.curves import labels_needed
from nextlabel.features import embeddings
from nextlabel.features.corpus import Corpus
from nextlabel.features.encoders.text import load_text_model
from nextlabel.features.images import load_image_model
from nextlabel.features.strong import answers_before_strong, with_strong
from nextlabel.notes import hushed

CACHE = Path(tempfile.gettempdir()) / "nextlabel-benchmarks"


@cache
def load(path):
    """Rows for us, a matrix for the rival, and labels. The rival gets the small encoder's embeddings."""
    rows = pd.read_parquet(path)
    rows = rows.sample(min(6000, len(rows)), random_state=0).reset_index(drop=True)
    y = rows.pop("label").astype(str).to_numpy(str)
    if not (embedded := [name for name in ("text", "image") if name in rows]):
        return rows, pd.get_dummies(rows).to_numpy("f4"), y
    return rows[embedded], embedded_once(rows[embedded], path), y


def embedded_once(rows, path):
    """The rival's matrix. Every learner in this process then finds the embeddings ready."""
    corpus = Corpus.of(rows, cache=CACHE / path.stem)
    if answers_before_strong(corpus) is not None:
        corpus.recipe = with_strong(corpus) or corpus.recipe
    matrix = np.array(corpus.features.take().vectors)
    recipe = corpus.recipe
    for encoder, load in (
        (recipe.encoder, load_text_model),
        (recipe.strong_encoder, load_text_model),
        (recipe.image_encoder, load_image_model),
    ):
        if encoder:
            load(encoder).embedded.update(embeddings.stored(corpus.cache, encoder))
    return matrix


class Rival:
    def __init__(self, pool, is_table, seed):
        self.model = (
            RandomForestClassifier(random_state=seed)
            if is_table
            else LogisticRegression(C=20, max_iter=300)
        )
        self.pool, self.random, self.labels = pool, np.random.default_rng(seed), {}

    def ask(self, k):
        left = self.random.permutation(np.setdiff1d(range(len(self.pool)), list(self.labels)))
        if len(set(self.labels.values())) < 2:
            return left[:k]
        second, first = np.sort(self.model.predict_proba(self.pool[left]))[:, -2:].T
        return left[np.argsort(first - second, kind="stable")[:k]]

    def tell(self, ids, labels):
        self.labels.update(zip(ids, labels, strict=True))
        if len(set(self.labels.values())) > 1:
            self.model.fit(self.pool[list(self.labels)], list(self.labels.values()))

    def predict(self, rows):
        seen = set(self.labels.values())
        return self.model.predict(rows) if len(seen) > 1 else np.full(len(rows), seen.pop())


def steps(batch, budget):
    return np.arange(max(batch, 20), budget + 1, max(batch, 20))


def curve(path, seed, batch, budget, noise, ours=None):
    warnings.filterwarnings("ignore", "The number of unique classes")
    rows, matrix, y = load(path)
    names, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    random = np.random.default_rng([seed, 1])
    if ours and ours["nameless"]:  # real words, so that the learner must find them useless
        names = np.array(
            [
                f"group {''.join(random.choice(list('bcdfgklmnpstvz'), 3))}{at}"
                for at in range(len(names))
            ]
        )
    wrong = np.random.default_rng(seed).random((2, len(y)))
    answers = names[
        (codes + (wrong[0] < noise) * (1 + (wrong[1] * (len(names) - 1)).astype(int))) % len(names)
    ]
    is_test = np.arange(len(y)) % 3 == 0
    if ours:
        pool, test = rows[~is_test].reset_index(drop=True), rows[is_test]
        learner = nl.Learner(pool, classes=names, seed=seed, audit=ours["audit"])
    else:
        test, learner = (
            matrix[is_test],
            Rival(matrix[~is_test], not {"text", "image"} & set(rows), seed),
        )
    scores = []
    for _ in steps(batch, budget):
        with hushed():
            for _ in range(max(20 // batch, 1)):
                ids = learner.ask(batch)
                learner.tell(ids, answers[~is_test][ids])
            pair = names[codes[is_test]], learner.predict(test)
        scores.append(
            f1_score(*pair, average="macro")
            if counts.max() > 0.85 * len(y)
            else accuracy_score(*pair)
        )
    return scores


def mean_curve(make_curve, path, seeds, *settings):
    runs = Parallel(-1)(delayed(make_curve)(path, seed, *settings) for seed in range(seeds))
    return isotonic_regression(np.mean(runs, axis=0)).x


def saving(labels, ours, theirs, tolerance=0.0):
    ratios = []
    for spent in labels[-1] / np.array([4, 2, 1]):
        ours_then, theirs_then = np.interp(spent, labels, ours), np.interp(spent, labels, theirs)
        if ours_then < theirs_then - tolerance:
            ratios.append(labels_needed(labels, theirs, ours_then) / spent)
        else:
            level = min(ours_then, theirs_then) - tolerance
            ratios.append(labels_needed(labels, theirs, level) / labels_needed(labels, ours, level))
    return gmean(np.clip(ratios, 1 / 8, 8))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    for name, default in {
        "seeds": 6,
        "batch": 20,
        "budget": 400,
        "noise": 0.0,
        "audit": 0.0,
        "tolerance": 0.0,
    }.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument(
        "--nameless", action="store_true", help="give the classes meaningless names"
    )
    options, savings = parser.parse_args(), []
    for path in map(Path.resolve, options.files):
        budget = min(options.budget, len(load(path)[2]) * 2 // 3 // 100 * 100)
        settings = path, options.seeds, options.batch, budget, options.noise
        theirs = mean_curve(Memory(CACHE, verbose=0).cache(curve), *settings)
        ours = mean_curve(curve, *settings, {"audit": options.audit, "nameless": options.nameless})
        savings.append(saving(steps(options.batch, budget), ours, theirs, options.tolerance))
        print(
            f"{path.stem:16} ours {ours[-1]:.3f}  rival {theirs[-1]:.3f}  saving {savings[-1]:.2f}",
            flush=True,
        )
    print(f"geometric mean {gmean(savings):.2f}")


if __name__ == "__main__":
    __import__("labels").main()  # by name, so that the workers can import it

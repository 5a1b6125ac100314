"""How many times fewer words must be marked than for a CRF, and how long a round takes.

python benchmarks/spans.py FILE.parquet...          `text`, and its spans in `label`
python benchmarks/spans.py --time FILE.parquet...

The rival is CRFsuite on words, their ends and their shapes. It starts with a random batch, and then
asks for the rows whose best tagging is least probable for their length. A row costs its words, and
400 mean rows are paid for. The score is micro F1 of exact spans on a third of the rows, and the
saving is that of labels.py. "Off by" is the mean gap between the confidence and the share of whole
answers that are right, over eight bands of confidence.
"""

import argparse
import re
import resource
import tempfile
import time
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pycrfsuite
from labels import CACHE, saving, steps
from sklearn.isotonic import isotonic_regression

import nextlabel as nl
from nextlabel.features.corpus import Corpus
from nextlabel.features.words import Words
from nextlabel.notes import hushed
from nextlabel.tasks.spans.texts import Texts

BATCH, BUDGET = 20, 400


@cache
def load(path):
    """The pool's texts and spans, and then the test's."""
    rows = pd.read_parquet(path)
    rows = rows.sample(min(6000, len(rows)), random_state=0)
    parts = (rows[(np.arange(len(rows)) % 3 == 0) == is_test] for is_test in (False, True))
    return [one for part in parts for one in (part.text.tolist(), list(map(list, part.label)))]


def triples(spans):
    return {(span["start"], span["end"], span["label"]) for span in spans}


def f1(truth, guessed):
    hits = sum(len(triples(one) & other) for one, other in zip(truth, guessed, strict=True))
    return 2 * hits / sum(map(len, [*truth, *guessed]))


def for_the_crf(text):
    """Each word's start, end and features."""
    words = Words.of([text])
    spelt = words.spelt.to_list()
    shapes = ["".join(kind for kind, _ in groupby(map(shape_of, word))) for word in spelt]
    features = [
        {"head": word[:3].lower(), "tail": word[-3:].lower(), "tip": word[-2:].lower(), "one": 1}
        | {
            f"{name} {other - at}": each[other].lower() if name == "word" else each[other]
            for name, each in (("word", spelt), ("shape", shapes))
            for other in range(max(at - 2, 0), min(at + 3, len(spelt)))
        }
        for at, word in enumerate(spelt)
    ]
    return words.starts.tolist(), words.ends.tolist(), pycrfsuite.ItemSequence(features)


def shape_of(letter):
    return "A" if letter.isupper() else "a" if letter.isalpha() else re.sub(r"\d", "0", letter)


def rival(path, seed):
    """For each round, the rows that were asked and the score."""
    texts, answers, test, truth = load(path)
    pool, test = list(map(for_the_crf, texts)), list(map(for_the_crf, test))
    left, doubt = np.random.default_rng(seed).permutation(len(pool)), np.zeros(len(pool))
    trainer = pycrfsuite.Trainer("lbfgs", {"c1": 0.02, "c2": 0.05, "max_iterations": 60}, False)
    while True:
        asked, left = np.split(left[np.argsort(-doubt[left], kind="stable")], [BATCH])
        for row in asked:
            tags = dict.fromkeys(pool[row][0], "O")
            for start, end, label in triples(answers[row]):
                tags |= {at: "IB"[at == start] + label for at in tags if start <= at < end}
            trainer.append(pool[row][2], list(tags.values()))
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(f"{folder}/crf")
            (crf := pycrfsuite.Tagger()).open(f"{folder}/crf")
        for row in left:
            doubt[row] = -np.log(crf.probability(crf.tag(pool[row][2]))) / len(pool[row][0])
        yield asked, f1(truth, [decoded(*row[:2], crf.tag(row[2])) for row in test])


def decoded(starts, ends, tags):
    spans, last = [], "O"
    for start, end, tag in zip(starts, ends, tags, strict=True):
        if tag != "O":
            goes_on = tag == f"I{last[1:]}"
            spans.append((spans.pop()[0] if goes_on else start, end, tag[1:]))
        last = tag
    return set(spans)


def ours(path, seed, nameless=False):
    texts, answers, test, truth = load(path)
    names = sorted({span["label"] for spans in answers for span in spans})
    shown = {name: f"x{at}" if nameless else name for at, name in enumerate(names)}
    learner = nl.Learner(texts, classes=list(shown.values()), task="spans", seed=seed)
    while True:
        asked = learner.ask(BATCH)
        said = [[(s, e, shown[label]) for s, e, label in triples(answers[row])] for row in asked]
        learner.tell(asked, said)
        values, sure = learner.trainer.fit().model.predict(Texts.of(test))
        guessed = [{(start, end, names[key]) for start, end, key in value} for value in values]
        gaps = np.equal(guessed, list(map(triples, truth))) - sure
        bands = np.array_split(gaps[np.argsort(sure)], 8)
        yield asked, f1(truth, guessed), np.mean([abs(band.mean()) for band in bands])


def curves(path, rounds):
    """Each figure of some rounds, by what was spent."""
    costs, spent, figures = np.array([len(text.split()) for text in load(path)[0]]), [0], []
    while spent[-1] < BUDGET:
        asked, *found = next(rounds)
        spent.append(spent[-1] + costs[asked].sum() / costs.mean())
        figures.append(found)
    return [np.interp(steps(BATCH, BUDGET), spent, [0, *one]) for one in np.transpose(figures)]


def compare(path, seeds, nameless):
    scores, gaps = np.mean([curves(path, ours(path, seed, nameless)) for seed in range(seeds)], 0)
    if not (kept := CACHE / f"{path.stem}-spans-rival-{seeds}.npy").exists():
        CACHE.mkdir(exist_ok=True)
        np.save(kept, np.mean([curves(path, rival(path, seed))[0] for seed in range(seeds)], 0))
    scores, theirs = map(isotonic_regression, (scores, np.load(kept)))
    print(
        f"{path.stem:16} F1 {scores[-1]:.3f} against {theirs[-1]:.3f}, saving "
        f"{saving(steps(BATCH, BUDGET), scores, theirs):.2f}; off by {gaps[4]:.3f} at 100 and "
        f"{gaps[-1]:.3f} at 400",
        flush=True,
    )


def time_rounds(path):
    """The rows are repeated, each with a number of its own, and their embeddings are given."""
    texts, answers, *_ = load(path)
    vectors = Corpus.of(texts).features.take().vectors
    for size, labels in ((10_000, 400), (100_000, 4000)):
        some = np.arange(size) % len(texts)
        pool = [f"{texts[row]} {at}" for at, row in enumerate(some)]
        features = vectors[some] + np.linspace(0, 0.01, size, dtype="f4")[:, None]
        learner, times = nl.Learner(pool, features=features, task="spans"), []
        ids = np.arange(labels - 4 * BATCH)
        for _ in range(6):
            start = time.process_time()
            learner.tell(ids, [answers[row] for row in some[ids]])
            ids = learner.ask(BATCH)
            times.append(time.process_time() - start)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{path.stem:16} {size:>8,} rows, {labels:,} labels: {np.median(times[1:]):.2f} s of CPU "
            f"(the first, which encodes the labelled rows: {times[0]:.1f} s), {peak:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--nameless", action="store_true", help="Give the classes codes for names.")
    parser.add_argument("--time", action="store_true")
    given = parser.parse_args()
    with hushed():
        for file in given.files:
            time_rounds(file) if given.time else compare(file, given.seeds, given.nameless)

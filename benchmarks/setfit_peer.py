"""SetFit beside the default model, on the same random labels.

    python benchmarks/setfit_peer.py FILE... [--labels 100] [--seed 0]

SetFit fine-tunes the small encoder for one epoch on 20 pairs of each kind for each label, and fits
a logistic regression. The rows and the test are those of labels.py. Times are CPU seconds to learn
from the labels once the pool is encoded, which is what each round of labelling would cost.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from datasets import Dataset
from labels import load
from setfit import SetFitModel, Trainer, TrainingArguments

import nextlabel as nl
from nextlabel.features.encoders.encoder import ENGLISH


def setfit(pool, y, rows, seed):
    model = SetFitModel.from_pretrained(ENGLISH.name, device="cpu")
    known = Dataset.from_dict({"text": pool["text"][rows].tolist(), "label": y[rows].tolist()})
    with tempfile.TemporaryDirectory() as folder:
        options = TrainingArguments(
            folder, num_iterations=20, seed=seed, save_strategy="no", report_to="none"
        )
        trainer, start = Trainer(model, options, train_dataset=known), time.process_time()
        trainer.train()
    return lambda test: model.predict(test["text"].tolist()), time.process_time() - start


def ours(pool, y, rows, seed, encoder, is_named):
    """Unless `is_named`, it learns from the labels alone, as SetFit does."""
    names, codes = np.unique(y, return_inverse=True)
    said = names if is_named else np.arange(len(names))
    learner = nl.Learner(pool, classes=said.tolist(), encoder=encoder, seed=seed)
    learner.tell(rows[1:], said[codes[rows[1:]]])
    learner.predict(pool[:1])
    learner.tell(rows[:1], said[codes[rows[:1]]])
    start = time.process_time()
    learner.predict(pool[:1])
    spent = time.process_time() - start
    return lambda test: names[said.searchsorted(learner.predict(test).tolist())], spent


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--labels", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for path in args.files:
        frame, _, y = load(path)
        is_test = np.arange(len(y)) % 3 == 0
        pool = frame[~is_test].reset_index(drop=True)
        rows = np.random.default_rng(args.seed).choice(len(pool), args.labels, replace=False)
        given = pool, y[~is_test], rows, args.seed
        found = {
            "small, no class names": ours(*given, "small", is_named=False),
            "small": ours(*given, "small", is_named=True),
            "small and strong": ours(*given, "strong", is_named=True),
            "SetFit": setfit(*given),
        }
        for name, (predict, spent) in found.items():
            accuracy = np.mean(np.asarray(predict(frame[is_test])) == y[is_test])
            print(f"{path.stem:16}{name:24}{accuracy:.3f}{spent:8.2f} s", flush=True)


if __name__ == "__main__":
    main()

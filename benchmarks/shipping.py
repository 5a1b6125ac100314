"""A shipped folder beside the project's model: accuracy, size, speed, and rows of unseen classes.

python benchmarks/shipping.py fidelity FILE... [--seeds 2] [--strong] [--python OTHER_PYTHON]
python benchmarks/shipping.py unseen FILE     rows of classes that the file lacks
python benchmarks/shipping.py added FILE      whether such rows are asked for first after `add`
python benchmarks/shipping.py speed FILE [--setfit]
python benchmarks/shipping.py replays FILE    the promise, on a real folder's confidences
python benchmarks/shipping.py steered         the promise, where the sample's answers steer picks

A file is Parquet, with its answers in `label`. Times are CPU time, so set OMP_NUM_THREADS=1.
Projects have the small encoder alone. With --strong they have both, and are shipped in both sizes.
--setfit also times SetFit's `export_onnx` of the same encoder, with a head fitted on the same labels.
"""

import argparse
import json
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from tokenizers import Tokenizer

import nextlabel as nl
from nextlabel.evaluation.statistics import thresholds
from nextlabel.features.embeddings import stored
from nextlabel.features.encoders.encoder import ENGLISH
from nextlabel.features.encoders.text import load_text_model
from nextlabel.features.images import load_image_model
from nextlabel.features.recipes import TableRecipe
from nextlabel.notes import hushed
from nextlabel.shipping.folder import as_shipped, open_model
from nextlabel.shipping.holdout import draw_holdout
from nextlabel.shipping.teach import teach

SCRATCH = Path(tempfile.gettempdir()) / "nextlabel-benchmarks"
TASKS = {"regression": "number", "multilabel": "multilabel", "spans": "spans"}
HINTS = "hint", "hint_confidence"
RARE_ROWS = 2
RUN = """
import json, pickle, sys, time
sys.path.insert(0, sys.argv[1])
from predict import predict
rows = pickle.load(sys.stdin.buffer)
predict(rows[:1])
start = time.process_time()
said = predict(rows)
print(json.dumps([[one["label"] for one in said], len(rows) / (time.process_time() - start)]))
"""


def learner_of(rows, path, labels, is_strong=False, **options):
    """With any embeddings that other benchmarks have kept."""
    task = TASKS.get(path.parent.name, "classes")
    if task != "number":
        items = labels if task == "classes" else [item for one in labels for item in one]
        options["classes"] = sorted({i["label"] if isinstance(i, dict) else i for i in items})
    if "hint" in rows:
        options["hints"] = {"hint": "hint_confidence" if "hint_confidence" in rows else None}
    learner = nl.Learner(rows, task=task, encoder="strong" if is_strong else "small", **options)
    if isinstance(recipe := learner.store.corpus.recipe, TableRecipe) and task != "spans":
        for encoder, load in (
            (recipe.encoder, load_text_model),
            (recipe.image_encoder, load_image_model),
        ):
            if encoder:
                load(encoder).embedded.update(stored(SCRATCH / path.stem, encoder))
    return learner


def answer(learner, labels, count, batch):
    for start in range(0, count, batch):
        ids = learner.ask(min(batch, count - start))
        learner.tell(ids, [labels[at] for at in ids])


def score(said, labels):
    """In points: accuracy, F1 over the items of lists, or R². An abstention is wrong."""
    if isinstance(labels[0], list):
        a, b = (
            {(at, str(i)) for at, one in enumerate(x) for i in one or ()} for x in (said, labels)
        )
        return 200 * len(a & b) / (len(a) + len(b))
    if isinstance(labels[0], float):
        said = np.nan_to_num(np.array(said, float), nan=np.mean(labels))
        return 100 - 100 * np.mean((said - labels) ** 2) / np.var(labels)
    return 100 * np.mean([a == b for a, b in zip(said, labels, strict=True)])


def split(path, seed, most, tested):
    """Every seed deals out the same rows, so that each is encoded once."""
    rows = pl.read_parquet(path).sample(fraction=1, shuffle=True, seed=0)
    tested = min(tested, len(rows) // 3)
    rows = rows[: tested + most].sample(fraction=1, shuffle=True, seed=seed)
    if path.parent.name == "regression":
        rows = rows.cast({"label": pl.Float64})
    parts = rows[tested : tested + most], rows[:tested]
    return [(part.drop("label"), part["label"].to_list()) for part in parts]


def ran_folder(learner, size, test, truth, python):
    """Its score, megabytes and rows a second, and the seconds that it took to write."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        learner.save_model(folder, size=size)
        spent = time.process_time() - start
        megabytes = sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6
        command = [python, "-I", "-B", "-c", RUN, folder]
        ran = subprocess.check_output(command, input=pickle.dumps(test.to_dicts()))
    said, speed = json.loads(ran)
    return score(said, truth), megabytes, speed, spent


def fidelity(given):
    print("| File | Size | Project | Folder | MB | Rows a second | Seconds to write |")
    for path in given.files:
        found = {size: [] for size in (["small", "large"] if given.strong else ["small"])}
        for seed in range(given.seeds):
            (rows, labels), (test, truth) = split(path, seed, given.rows, given.tested)
            learner = learner_of(rows, path, labels, given.strong, seed=seed)
            answer(learner, labels, given.answers, given.answers // 3)
            blanks = (pl.lit(None, test[name].dtype).alias(name) for name in HINTS if name in test)
            own = learner.predict(test.with_columns(blanks)).tolist()  # as new rows have no hints
            for size, runs in found.items():
                theirs = ran_folder(learner, size, test, truth, given.python)
                runs.append([score(own, truth), *theirs])
        for size, runs in found.items():
            figures = "{:.1f} | {:.1f} | {:.1f} | {:,.0f} | {:.0f}".format(*np.mean(runs, axis=0))
            print(f"| {path.stem} | {size} | {figures} |", flush=True)


def without_a_fifth(given, seed):
    """A learner whose file lacks a fifth of the classes, its labels, and other rows of all classes."""
    (path,) = given.files
    (rows, labels), (test, truth) = split(path, seed, given.rows, given.tested)
    names = np.random.default_rng(seed).permutation(sorted({*labels}))
    new = names[: len(names) // 5]
    is_known = ~np.isin(labels, new)
    rows, labels = rows.filter(is_known), np.array(labels)[is_known].tolist()
    learner = learner_of(rows, path, labels, seed=seed, audit=0.15)
    answer(learner, labels, given.answers, given.answers // 5)
    return learner, labels, test, np.array(truth), np.isin(truth, new)


def unseen(given):
    for seed in range(given.seeds):
        learner, labels, test, truth, is_new = without_a_fifth(given, seed)
        with tempfile.TemporaryDirectory() as folder:
            while True:
                try:
                    learner.save_model(folder, precision=0.95)
                    break
                except nl.MoreAnswersNeeded as short:
                    answer(learner, labels, short.needed, short.needed)
            said = [one["label"] for one in open_model(Path(folder)).predict(test.to_dicts())]
        has_label = np.array([label is not None for label in said])
        right = (np.array(said) == truth)[has_label & ~is_new].mean()
        print(
            f"{len(learner.labels):,} answers. Labelled: {has_label[~is_new].mean():.1%} of known "
            f"classes ({right:.1%} right), {has_label[is_new].mean():.1%} of unseen ones.",
            flush=True,
        )


def added(given):
    """150 rows of new classes arrive among 850 of known ones."""
    for seed in range(given.seeds):
        learner, _, test, _, is_new = without_a_fifth(given, seed)
        rows = np.sort(np.r_[np.flatnonzero(is_new)[:150], np.flatnonzero(~is_new)[:850]])
        learner.add(test[rows])
        texts = {*test.filter(is_new)["text"]}
        asked = learner.store.corpus.rows["text"].gather(learner.ask(50)).is_in(texts)
        print(f"{asked.sum()} of the next 50 asks are of new classes.", flush=True)


def setfit(texts, labels):
    """As SetFit's docs run its export, but with each batch of 32 sorted by length, which is quicker.

    The encoder is not fine-tuned, as that would not change its speed.
    """
    import onnxruntime  # after nextlabel, which turns its usage reports off
    from setfit import SetFitModel
    from setfit.exporters.onnx import export_onnx

    model = SetFitModel.from_pretrained(ENGLISH.name, device="cpu")
    model.fit(texts, np.unique(labels, return_inverse=True)[1], num_epochs=1)
    tokenizer = Tokenizer.from_str(model.model_body.tokenizer.backend_tokenizer.to_str())
    tokenizer.enable_padding()
    with tempfile.TemporaryDirectory() as folder:
        export_onnx(model.model_body, model.model_head, 14, str(path := Path(folder, "model.onnx")))
        print(f"SetFit's export is {path.stat().st_size / 1e6:.0f} MB.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        graph = onnxruntime.InferenceSession(path, options)
    parts = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}

    def predict(texts):
        texts, found = sorted(texts, key=len), []
        for start in range(0, len(texts), 32):
            some = tokenizer.encode_batch(texts[start : start + 32])
            feed = {name: [getattr(one, part) for one in some] for name, part in parts.items()}
            found += list(graph.run(None, {name: np.array(feed[name]) for name in feed})[0])
        return found

    return predict


def speed(given):
    (path,) = given.files
    (rows, labels), (test, _) = split(path, 0, given.rows, given.tested)
    learner = learner_of(rows, path, labels)
    learner.tell(range(given.answers), labels[: given.answers])
    with tempfile.TemporaryDirectory() as folder:
        learner.save_model(folder)
        runs = [open_model(Path(folder)).predict]
    if given.setfit:
        runs.append(setfit(rows["text"][: given.answers].to_list(), labels[: given.answers]))
    rows = test["text"].to_list() if "text" in test else test.to_dicts()
    for name, calls in {"One row": [[row] for row in rows[:100]], "A batch": [rows]}.items():
        spent = [[] for _ in runs]
        for _ in range(3):
            for times, run in zip(spent, runs, strict=True):
                start = time.process_time()
                size = sum(len(run(some)) for some in calls)
                times.append(1000 * (time.process_time() - start) / size)
        print(f"| {name} |", *(f"{min(times):.3g} ms |" for times in spent), flush=True)


def attempts_on(path, given, precisions):
    """For each precision, a frozen folder's levels, and how it does at each on the test rows."""
    (rows, labels), (test, truth) = split(path, 0, given.rows, given.tested)
    learner = learner_of(rows, path, labels, audit=0.15)
    answer(learner, labels, given.answers, given.answers // 5)
    project = learner.project
    lesson = project.task.lesson_class(project.trainer)
    holdout = draw_holdout(learner.ledger.state, learner.store.corpus, 0.05)
    files, tried, guesses, _ = teach(lesson, holdout, has_promise=True)
    tried, said = map(as_shipped(files).predict, (tried, test.to_dicts()))
    truths = [project.task.find(label) for label in truth]
    for precision in precisions:
        levels = lesson.levels(tried, guesses, 1 - precision)
        yield precision, levels, *lesson.trials(said, truths, levels.values)


def replays(given):
    """The test rows stand for all rows, so each threshold's true precision is known.

    A user tries three precisions in turn, and tops up to 1,200 rows with a look after every answer.
    """
    print("| File | First precision | Replays with a promise | With a false one | Its coverage |")
    precisions = given.precisions
    for path in given.files:
        random, attempts = np.random.default_rng(0), [*attempts_on(path, given, precisions)]
        found = np.zeros((1000, len(attempts), 3))
        for replay in found:
            rows = random.integers(attempts[0][2].shape[1], size=1200)  # every attempt has the same
            for number, (precision, levels, labelled, wrong) in enumerate(attempts):
                risks = thresholds.risk_of(number + 1) * np.array(levels.shares)
                # What passes at any top-up still passes at the end, so the end shows them all.
                terms = labelled[:, rows], wrong[:, rows], risks, 1 - precision
                if (at := thresholds.loosest_passed(*terms)) is not None:
                    errors = wrong[: at + 1].sum(axis=1) / labelled[: at + 1].sum(axis=1).clip(1)
                    is_tried = np.cumsum(risks[: at + 1]) > 0
                    replay[number] = 1, errors[is_tried].max() > 1 - precision, labelled[at].mean()
        promised, failed, _ = found.any(axis=1).sum(axis=0)
        print(
            f"| {path.stem} | {precisions[0]} | {promised} | {failed} | {found[:, 0, 2].mean():.0%} |",
            flush=True,
        )


def steered(given):
    """The worst case: rare kinds of row, which the model gets right once it has learnt one of them.

    Some rows are picked by chance, and one of a rare kind draws picks to all the others like it.
    """
    print("| Picked by chance | True precision | Promised, by all rows | And by the unseen too |")
    random, size = np.random.default_rng(0), 6000
    for share in (0.1, 0.3, 0.5):
        found = []
        for _ in range(1000):
            is_rare = random.random(size) < (rare := 0.053 * np.exp(RARE_ROWS * share))
            kinds = round(rare * size / RARE_ROWS)
            kind = np.where(is_rare, random.integers(kinds, size=size), -1)
            is_picked = random.random(size) < share
            is_picked |= is_rare & np.isin(kind, kind[is_picked])
            known = np.unique(kind[1200:][(is_picked & is_rare)[1200:]])  # the rest are the sample
            wrong = (is_rare & ~np.isin(kind, known))[None, :1200]
            terms = np.ones_like(wrong), wrong, np.array([0.04]), 0.05
            precision = 1 - rare * (1 - len(known) / kinds)
            passed = (
                thresholds.loosest_passed(*terms, parts) is not None and precision < 0.95
                for parts in ([True], [True, ~is_picked[:1200]])
            )
            found.append([precision / 1000, *passed])
        print("| {:.0%} | {:.1%} | {:.0f} | {:.0f} |".format(share, *np.sum(found, axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "measure", choices=["fidelity", "unseen", "added", "speed", "replays", "steered"]
    )
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--setfit", action="store_true")
    parser.add_argument("--strong", action="store_true")
    parser.add_argument("--precisions", type=float, nargs="+", default=[0.95, 0.97, 0.9])
    for option, usual in {"seeds": 2, "rows": 4000, "tested": 2000, "answers": 450}.items():
        parser.add_argument(f"--{option}", type=int, default=usual)
    with hushed():
        globals()[(arguments := parser.parse_args()).measure](arguments)

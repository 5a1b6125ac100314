"""Fit the project's model without some rows, and distil it into the files of a folder."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nextlabel.data.containers import Rows, is_matrix
from nextlabel.data.sampling import derive_seed, sample_besides, shuffled
from nextlabel.errors import NextlabelError
from nextlabel.features.columns import IMAGE, TEXT, VECTOR
from nextlabel.features.corpus import Corpus
from nextlabel.features.recipes import TableRecipe
from nextlabel.notes import counted, hushed, progress
from nextlabel.runner.encoders import IMAGE_GRAPH
from nextlabel.runner.model import FORMAT, ROWS_AT_ONCE, STUDENT
from nextlabel.runner.reader import EFFECTS, Read, Reader
from nextlabel.shipping.blends import (
    as_corpus,
    blends,
    blends_wanted,
    can_stand_in,
    squared_distances,
)
from nextlabel.shipping.bundle import program
from nextlabel.shipping.folder import (
    PROGRAM,
    REQUIREMENTS,
    Files,
    about_of,
    requirements,
    unpacked,
    with_about,
)
from nextlabel.shipping.holdout import Holdout, without_copies
from nextlabel.shipping.inputs import described, learnt_terms, raw_rows
from nextlabel.shipping.keywords import effects_file, probes, words_to_probe
from nextlabel.shipping.sizes import loss
from nextlabel.shipping.student import centres_of, distil, outputs_of
from nextlabel.tasks.lesson import SMALL, Lesson
from nextlabel.tasks.trainer import Snapshot

MOST_ROWS, MOST_ENCODED, MOST_TRIED = 20_000, 10_000, 1000
DROPPED = 0.2
"""The share of its inputs that a student goes without at each step, where it might overfit."""
STRANGE, STRANGE_IN_A_TABLE = 0.08, 0.01
"""With a promise, the share of rows like the file's that lie too far out to be given a label."""
LEEWAY_IN_A_TABLE = 2
"""Without one, a row must lie further out than any of the file's. It is a squared distance."""


class Taught(NamedTuple):
    files: Files
    tried: list[Any]
    """Some raw rows outside the sample, from which to forecast."""
    guesses: np.ndarray
    """The teacher's predictions for them."""
    teacher: Snapshot


def teach(lesson: Lesson, holdout: Holdout, has_promise: bool) -> Taught:
    from nextlabel.shipping.graphs import student_graph

    whole = lesson.trainer.snapshot()
    recipe = lesson.recipe(whole.corpus)
    is_table = not recipe.of_kind(TEXT, IMAGE, VECTOR)
    teacher = _teacher(lesson, whole, holdout, MOST_ROWS if is_table else MOST_ENCODED)
    corpus, random = teacher.corpus, np.random.default_rng(derive_seed(whole.seed, "student"))
    files = _encoders(lesson, recipe, corpus)
    rows = rows_for(files, corpus, corpus.rows)
    files = with_about(files, columns=described(recipe.columns, rows))
    can_make_up = lesson.takes_made_up_rows and (
        lesson.trainer.estimator is None or can_stand_in(corpus.rows)
    )
    with unpacked(files) as folder:
        reader = Reader(folder, about := about_of(files))
    files = with_about(files, **learnt_terms(reader, rows))
    if can_make_up and recipe.of_kind(TEXT):
        files = _with_keywords(files, lesson, teacher, reader.texts(rows), random)
    with unpacked(files) as folder:
        reader = lesson.runner.reader_class(folder, about_of(files))
    read = _read(reader, rows)
    # Some rows are kept back, to show how the student does on new ones, and how far out those lie.
    order = random.permutation(len(rows))
    order = order[np.isin(order, teacher.rows).argsort(kind="stable")]
    tried, known = np.split(order, [min(MOST_TRIED, len(rows) // 8 + 1)])
    is_lesser = recipe.strong_encoder and lesson.trainer.can_use_strong and lesson.size == SMALL
    compared = np.setdiff1d(tried, teacher.rows) if is_lesser else tried[:0]
    is_taught = ~np.isin(np.arange(len(rows)), tried if has_promise else compared)
    lines = is_taught.repeat(read.sizes) if len(read.sizes) else is_taught
    inputs, targets = read.inputs[lines], lesson.targets(teacher, corpus, read)[lines]
    width, noise = reader.plain_inputs(rows[:1]).shape[1], np.zeros(inputs.shape[1])
    if can_make_up and (size := blends_wanted(recipe, reader, rows, read)):
        made = blends(corpus, recipe, read.places, np.flatnonzero(is_taught), size, random)
        plain = reader.plain_inputs(rows_for(files, corpus, made.rows))
        inputs = np.vstack([inputs, np.hstack([plain, made.mixing @ read.inputs[:, width:]])])
        with hushed():
            targets = np.vstack([targets, lesson.targets(teacher, as_corpus(made, corpus))])
    else:
        noise[width:] = DROPPED
    if is_lesser:  # what the teacher reads in the strong encoder, it could only learn by heart
        noise[:] = DROPPED
    with progress("Training the folder's model", 1) as advance:
        layers = distil(inputs, targets, lesson.link, noise, is_table, random)
        advance(1)
    centres = centres_of(read.places[known], whole.seed % 2**32)
    distances = squared_distances(read.places, centres).min(axis=1)
    farthest = distances.max() * (LEEWAY_IN_A_TABLE if is_table else 1)
    # New rows pass the furthest of a few kept-back ones too often, so their tail is drawn out.
    tail = distances[tried].max() - np.quantile(distances[tried], 0.9)
    farthest += tail * (1 - len(tried) / MOST_TRIED) / 2
    if has_promise:
        share = STRANGE_IN_A_TABLE if is_table else STRANGE
        farthest = np.quantile(distances[tried], 1 - share, method="higher")
    files = with_about(
        files,
        farthest=1.001 * float(farthest) + 1e-4,
        usual_gaps=read.gaps.any(axis=0).tolist(),
        labels=len(teacher.rows),
        distilled_on=int(is_taught.sum()),
        **lesson.terms(teacher, outputs_of(layers, read.inputs)),
    )
    files[STUDENT], files[PROGRAM] = student_graph(layers, centres), program(lesson.runner).encode()
    files[REQUIREMENTS] = requirements(about)
    predictions, tried = lesson.trainer.predictions(teacher, corpus), np.sort(tried)
    guesses = predictions.subset(tried).map(np.asarray)
    if is_lesser:
        values = guesses["value"][np.isin(tried, compared)].tolist()
        files = with_about(files, loss=loss(lesson, files, [rows[at] for at in compared], values))
    return Taught(files, [rows[at] for at in tried.tolist()], guesses, teacher)


def rows_for(files: Files, corpus: Corpus, rows: Rows) -> list[Any]:
    """Rows like the corpus's, as the folder takes them."""
    return raw_rows(corpus, rows, about_of(files)["columns"])


def _teacher(lesson: Lesson, whole: Snapshot, holdout: Holdout, most: int) -> Snapshot:
    """Its corpus lacks the holdout altogether, so that not even an unlabelled row of it is seen."""
    corpus, trainer = whole.corpus, lesson.trainer
    labelled = np.setdiff1d(whole.rows, holdout.barred)
    closed = np.union1d(holdout.barred, labelled)
    others = shuffled(sample_besides(closed, len(corpus), most, whole.seed, "pool"), whole.seed)
    kept = np.append(labelled, lesson.affordable(others))
    _ = corpus.features  # which a subset shares, once they are made
    kept = np.sort(without_copies(corpus, kept, holdout.sample))
    teacher = whole.within(kept)
    if len(teacher.rows) or corpus.roles.hints:
        teacher = replace(teacher, model=trainer.fit_model(teacher) if len(kept) else None)
    if teacher.model is None:
        aside = " That is without the rows kept aside to measure it." * bool(len(holdout.barred))
        raise NextlabelError(trainer.no_model + aside)
    return teacher


def _with_keywords(
    files: Files, lesson: Lesson, teacher: Snapshot, texts: list[str], random: np.random.Generator
) -> Files:
    if not (words := words_to_probe(texts, len(teacher.names) or 1)):
        return files
    columns = [column["name"] for column in about_of(files)["columns"] if column["kind"] == TEXT]
    with hushed():
        made = as_corpus(probes(teacher.corpus, columns, words, random), teacher.corpus)
        effects = effects_file(lesson.unbounded(lesson.targets(teacher, made)))
    return with_about(files, words=words) | {EFFECTS: effects}


def _encoders(lesson: Lesson, recipe: TableRecipe, corpus: Corpus) -> Files:
    """And the settings of a model that has learnt nothing yet."""
    from nextlabel.shipping.encoders import image_graph, text_files

    chosen = lesson.text_encoder(recipe)
    files, encoder = text_files(chosen) if chosen else ({}, None)
    sides = sorted({one.width for one in recipe.of_kind(IMAGE)}) if recipe.image_encoder else []
    for side in sides:
        assert recipe.image_encoder
        files[IMAGE_GRAPH.format(side)] = image_graph(recipe.image_encoder, side)
    return with_about(
        files,
        format=FORMAT,
        task=lesson.task.settings.task,
        is_matrix=is_matrix(corpus.rows),
        columns=[{"name": column.name, "kind": column.kind} for column in recipe.columns],
        encoder=encoder,
        sides=sides,
        image_encoder=recipe.image_encoder and recipe.image_encoder.name,
        words=[],
        terms=[],
        rarity=[],
        knots=[],
        threshold=None,
        precision=None,
        **lesson.settings(),
    )


def _read(reader: Reader, rows: list[Any]) -> Read:
    starts, parts = range(0, len(rows), ROWS_AT_ONCE), []
    is_slow = bool(reader.encoder or reader.graphs)
    with progress(f"Encoding {counted(len(rows), 'row')}", len(starts), shown=is_slow) as advance:
        for start in starts:
            parts.append(reader(rows[start : start + ROWS_AT_ONCE]))
            advance(1)
    return Read(*map(np.concatenate, zip(*parts, strict=True)))

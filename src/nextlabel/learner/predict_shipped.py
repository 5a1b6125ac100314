"""Another file's rows with the labels of a shipped model, which may abstain."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, take
from nextlabel.data.pool import in_spans
from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.corpus import Corpus
from nextlabel.features.images import names_images
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.cells import as_text
from nextlabel.io.database import located
from nextlabel.io.folder import rebased, root_of
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions
from nextlabel.io.write import write_table
from nextlabel.learner import export as exporting
from nextlabel.learner.importing.incoming import incoming, read_large
from nextlabel.learner.sheets.write import check_replaceable, remember_written
from nextlabel.notes import counted, detail, hushed, note
from nextlabel.project import Settings
from nextlabel.project.frames import HIGH, LOW, MODEL, NONE, UNFAMILIAR
from nextlabel.runner.model import Model
from nextlabel.shipping.folder import as_shipped, open_model
from nextlabel.shipping.inputs import as_dicts, image_names, unread_cells
from nextlabel.shipping.ship import ship
from nextlabel.tasks.export import Labels, Output
from nextlabel.tasks.project import Project

MOST_NAMED = 5


def predict_with_folder(folder: Path, file: Any, path: Any, **options: Any) -> Any:
    """An empty project with the folder's classes stands in, so that labels are written as ever."""
    about = (model := open_model(folder)).about
    roles = ColumnRoles(use=[column["name"] for column in about["columns"]])
    settings = Settings(task=about["task"], scale=about.get("scale"), roles=roles)
    corpus = Corpus.of(pl.DataFrame({name: [""] for name in roles.use}))
    project = Project.in_memory(corpus, settings, about.get("classes", ()))
    return predict_shipped(project, model, file, path, **options)


def predict_shipped(
    project: Project,
    source: Model | float,
    file: Any,
    path: Any,
    *,
    abstained: Any = None,
    exact: bool = False,
    force: bool = False,
    **reading: Any,
) -> Any:
    """`source` is a model, or the precision at which to ship the project's."""
    file, options = located(file, ReadOptions(**reading))
    left = None if abstained is None else exporting.output_path(project, abstained, force=True)
    taken = file.resolve(), Path(path or "").resolve()
    if abstained is not None and (left is None or left.resolve() in taken):
        raise NextlabelError("The rows on which it abstains need a file of their own.")

    def make(name: str) -> Output:
        rows = incoming(file, table := read_large(file, options), project.columns)
        if left and not force:
            _check_nothing_is_lost(project, left, rows.frame, file)
        if isinstance(model := source, Model):
            found, others = _labels(project, model, rows.frame, file)
        else:
            files, measured = ship(project, source)
            detail(str(measured))
            found, others = _labels(project, model := as_shipped(files), rows.frame, file)
            exporting.remember_guesses(project, rows, found, name)
        if left:
            _write_rows(model, rows.frame, found.sources == NONE, root_of(file), left, exact)
            remember_written(project.store, left)
        exporter = project.task.exporter_class(project.trainer, project.columns)
        output = exporter.output(found, rows.frame, lambda span: take(rows.frame, span))
        return replace(output, frames=_beside(output, others), null_keys=table.null_keys)

    return exporting.deliver(project, make, path, exact, force)


def _labels(project: Project, model: Model, rows: Rows, file: Path) -> tuple[Labels, pl.DataFrame]:
    """And the columns that only a shipped model has."""
    task, size, parts, end = project.task, len(rows), [], 0
    found = Labels(np.zeros(size, task.dtype), np.full(size, np.nan), np.zeros(size, np.int8))
    schema: dict[str, Any] = {LOW: float, HIGH: float} if model.about.get("width") else {}
    schema[UNFAMILIAR] = bool
    unread = Counter[str]()
    for some in in_spans(rows):
        said = model.predict(given := as_dicts(some, model.about["columns"], str(root_of(file))))
        if strange := [row for row, one in zip(given, said, strict=True) if one["unfamiliar"]]:
            unread += unread_cells(model.read, strange)
        for at, one in enumerate(said, end):
            if one["label"] is not None:
                found.values[at], found.sources[at] = task.parse(one["label"]), MODEL
                found.certainty[at] = one.get("deviation", one["confidence"])
        parts.append(
            pl.DataFrame({n: [one[n.removeprefix("nl_")] for one in said] for n in schema}, schema)
        )
        end += len(said)
    for name, count in unread.most_common(MOST_NAMED):
        note(
            f"No label for {counted(count, 'row')} whose {quoted(name)} the model cannot read. "
            "It is a new category, is written in another way, or is blank where the file's never was."
        )
    return found, pl.concat([pl.DataFrame(schema=schema), *parts])


def _beside(output: Output, others: pl.DataFrame) -> Iterator[pl.DataFrame]:
    end = 0
    for frame in output.frames:
        yield frame.hstack(others[end : (end := end + len(frame))])


def _check_nothing_is_lost(project: Project, path: Path, rows: Rows, file: Path) -> None:
    """An earlier file of abstained rows may go if `file` has them all, as when a command is repeated."""
    try:
        check_replaceable(project, path)
    except NextlabelError:
        if project.store.folder and project.store.folder.resolve() in path.resolve().parents:
            raise
        with hushed(), suppress(NextlabelError):
            old = read_table(path, ReadOptions(), may_be_empty=True).frame
            old = old.with_columns(
                rebased(cells, root_of(path), root_of(file)) for cells in old if names_images(cells)
            )
            if {*old.columns} == {*rows.columns}:
                lost = _lines(old)
                for some in in_spans(rows):
                    lost -= _lines(some.select(old.columns))
                if not lost:
                    return
        raise NextlabelError(
            f"{path} exists, and holds something that {file} does not. If those are rows from an "
            "earlier run, `add` them first. Choose another name, or replace it with --force."
        ) from None


def _lines(frame: pl.DataFrame) -> set[tuple[str, ...]]:
    """As any format would give them back."""
    texts = (as_text(cells).fill_null("").str.strip_chars_start("'") for cells in frame)
    return {*pl.DataFrame(texts).iter_rows()}


def _write_rows(
    model: Model, rows: Rows, is_kept: np.ndarray, root: Path, path: Path, exact: bool
) -> None:
    """As they came, but for the paths of images, which start at the new file."""
    kept = take(rows, np.flatnonzero(is_kept))
    images = image_names(model.about["columns"], kept.columns)
    moved = (rebased(kept[name], root, root_of(path)) for name in images)
    write_table(kept.with_columns(moved), path, exact=exact)
    detail(f"Wrote the {counted(len(kept), 'row')} without a label to {path}, ready for `add`.")

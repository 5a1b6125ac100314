"""An export or a sheet in another tool's format: Label Studio's tasks, or RIS."""

import base64
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.errors import NextlabelError
from nextlabel.features.images import as_jpeg, sources_of
from nextlabel.io.cells import as_text, match_column
from nextlabel.io.layout import DECIDED, TICKET, WITHHELD, Shape
from nextlabel.io.references import ris_lines
from nextlabel.io.write import json_lines, write_bytes
from nextlabel.io.write_label_studio import Interface, can_be_named, json_array
from nextlabel.learner.importing.layouts import yes_and_no
from nextlabel.notes import detail, note
from nextlabel.project.frames import CONFIDENCE, ID, SOURCE, STAMP, image_columns
from nextlabel.tasks.project import Project

LABEL_STUDIO, RIS = "label-studio", "ris"
SUFFIXES = {LABEL_STUDIO: (".json",), RIS: (".ris", ".txt")}
PICTURE_SIDE = 512


def format_of(path: Any) -> str | None:
    suffix = Path(path or "").suffix.lower()
    return next((name for name, suffixes in SUFFIXES.items() if suffix == suffixes[0]), None)


def check_format(project: Project, format: str) -> None:
    shape = project.columns.shape
    if shape is None or (format == RIS and not shape.suits(Shape.CLASS)):
        holds = "classes" if format == RIS else "classes, spans or numbers"
        raise NextlabelError(
            f"The format {format} can hold only {holds}, not this project's labels."
        )
    if (
        format == LABEL_STUDIO
        and shape is not Shape.NUMBER
        and not project.ledger.state.classes.names
    ):
        raise NextlabelError("Label Studio needs the classes. Add them with `nextlabel classes`.")


def in_order_of_work(frame: pl.DataFrame, first: Sequence[int], certainty: str) -> pl.DataFrame:
    """Label Studio hands tasks out in order: some `first`, then the least sure, then the labelled."""
    is_decided = frame[SOURCE].is_in(DECIDED).fill_null(False).to_numpy()
    sure = frame[certainty].fill_null(0).to_numpy()
    places = np.full(len(frame), len(first))
    places[list(first)] = np.arange(len(first))
    return frame[np.lexsort((-sure if certainty != CONFIDENCE else sure, is_decided, places))]


def for_tool(
    project: Project,
    frame: pl.DataFrame,
    stamp: str,
    format: str,
    file: Path | None,
    *,
    returns: bool,
) -> Any:
    """Write it to a file or to standard output. If it `returns`, give the tasks or the text."""
    frame = frame.drop(STAMP, strict=False).with_columns(pl.lit(stamp).alias(TICKET))
    if format == RIS:
        blocks = _references(project, frame)
        return b"".join(blocks).decode() if returns else write_bytes(blocks, file)
    roles = project.store.corpus.roles
    if withheld := [name for name in (*roles.label_columns, *roles.hidden) if name in frame]:
        frame = frame.with_columns(pl.lit(withheld).alias(WITHHELD))
    frame, interface = _with_interface(project, frame)
    tasks = map(interface.task, _records(frame))
    if not returns:
        write_bytes(json_array(tasks), file)
    if file is None:
        detail(f"Give Label Studio this labelling interface:\n{interface.xml()}")
    else:
        write_bytes([interface.xml().encode()], beside := file.with_suffix(".label-studio.xml"))
        detail(f"In Label Studio, paste {beside} as the labelling interface, and import {file}.")
    return list(tasks) if returns else None


def _records(frame: pl.DataFrame) -> Iterator[dict[str, Any]]:
    return map(json.loads, json_lines([frame]))


def _references(project: Project, frame: pl.DataFrame) -> Iterator[bytes]:
    if not any(match_column(name, frame.columns) for name in ("title", "abstract")):
        raise NextlabelError("RIS holds references, and no column is named title or abstract.")
    state = project.ledger.state
    yes_no = yes_and_no(state.classes.listed, state.sought)
    if project.columns.shape is not Shape.CLASS:
        yes_no = None, None
    elif yes_no == (None, None):
        note(
            "No class is known to mean relevant, so ASReview will see no decisions. Zotero shows them "
            "as tags. For ASReview, rename the classes to include and exclude."
        )
    return ris_lines(_records(frame), yes_no)


def _with_interface(project: Project, frame: pl.DataFrame) -> tuple[pl.DataFrame, Interface]:
    """An interface shows only text, under a plain name, so other columns get a copy that is so."""
    corpus, state = project.store.corpus, project.ledger.state
    numbers = np.array(project.questions.find_written(as_text(frame[ID]).to_list()), np.int64)
    images, marked = image_columns(corpus), project.task.verbatim_columns
    columns = project.questions.sheet_columns(numbers)
    columns += [
        project.questions.frame(numbers)[n] for n in images if n not in [c.name for c in columns]
    ]
    columns = [column for column in columns if column.name != corpus.roles.id] or [frame[ID]]
    shown: dict[str, str] = {}
    for column in sorted(columns, key=lambda column: column.name not in marked):
        name, cells = column.name, as_text(column).fill_null("")
        if name in images:
            cells = pl.Series(list(map(_picture, sources_of(column, corpus.root))), dtype=pl.String)
        is_plain = (
            can_be_named(name) and name in frame and frame[name].equals(cells, check_dtypes=True)
        )
        shown[name] = name if is_plain else f"nl_shown_{len(shown) + 1}"
        if not is_plain:
            frame = frame.with_columns(cells.alias(shown[name]))
    assert project.columns.shape
    about = state.classes.listed, frame.columns, shown, images, state.settings.scale
    return frame, Interface(project.columns.shape, *about)


def _picture(source: Any) -> str:
    """Within the task, since Label Studio cannot open this machine's files."""
    return (
        f"data:image/jpeg;base64,{base64.b64encode(as_jpeg(source, PICTURE_SIDE) or b'').decode()}"
    )

"""Hugging Face data sets: their Parquet, the folders of `save_to_disk`, and the objects themselves."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from nextlabel.errors import NextlabelError
from nextlabel.io import conll
from nextlabel.io.cells import join_frames
from nextlabel.io.layout import Field, Layout, Shape, Vote, free_name, names_in
from nextlabel.io.table import ReadOptions, Table

STATE, SPLITS = "state.json", "dataset_dict.json"


def is_saved(path: Path) -> bool:
    return (path / SPLITS).is_file() or (
        (path / STATE).is_file() and (path / "dataset_info.json").is_file()
    )


def is_dataset(given: Any) -> bool:
    return type(given).__module__.startswith("datasets.") and hasattr(given, "with_format")


def read_saved(path: Path, options: ReadOptions) -> Table:
    """Several splits are one table, with the column `split`."""
    try:
        names = _json(path / SPLITS)["splits"] if (path / SPLITS).is_file() else [""]
        parts = {
            name: pl.concat(
                _read_arrow(path / name / file["filename"])
                for file in _json(path / name / STATE)["_data_files"]
            )
            for name in names
        }
        features = _json(path / names[0] / "dataset_info.json")["features"]
    except (LookupError, TypeError, ValueError, OSError, pl.exceptions.PolarsError) as error:
        raise NextlabelError(f"it is not a whole Hugging Face data set ({error!r}).") from None
    return _joined(parts, features)


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _read_arrow(path: Path) -> pl.DataFrame:
    with path.open("rb") as file:
        return pl.read_ipc_stream(file)


def table_of(given: Any) -> Table:
    """From a `Dataset` or a `DatasetDict`."""
    splits = given if isinstance(given, Mapping) else {"": given}
    if not all(hasattr(one, "num_rows") for one in splits.values()):
        raise NextlabelError(
            "A streamed data set has no end. Use Dataset.from_list(list(ds.take(n)))."
        )
    parts = {str(name): pl.DataFrame(one.with_format("arrow")[:]) for name, one in splits.items()}
    return _joined(parts, next(iter(splits.values())).features.to_dict())


def _joined(parts: dict[str, pl.DataFrame], features: Any) -> Table:
    frame, withheld = join_frames(list(parts.values())), []
    if any(parts):
        withheld = [free_name("split", frame.columns)]
        splits = [name for name, part in parts.items() for _ in range(len(part))]
        frame = frame.with_columns(pl.Series(withheld[0], splits, pl.String))
    table = Table(frame, range(1, len(frame) + 1), ["Hugging Face"], Layout(withheld=withheld))
    return with_features(table, features)


def with_parquets_features(table: Table, file: Path) -> Table:
    with suppress(LookupError, TypeError, ValueError):
        about = json.loads(pl.read_parquet_metadata(file)["huggingface"])
        return with_features(table, about["info"]["features"])
    return table


def with_features(table: Table, features: Any) -> Table:
    """Each column of class labels is a field, whose cells are its classes' numbers, or -1."""
    frame, fields, withheld = table.frame, {}, list(table.layout.withheld)
    for name, feature in features.items() if isinstance(features, dict) else ():
        if isinstance(feature, dict) and feature.get("_type") == "Image":
            withheld.append(f"{name}.path")  # which often names the class
        inner = feature[0] if isinstance(feature, list) and feature else feature
        inner = inner.get("feature", inner) if isinstance(inner, dict) else None
        if (
            name in frame.columns
            and isinstance(inner, dict)
            and isinstance(inner.get("names"), list)
        ):
            shape = Shape.CLASS if inner is feature else Shape.CLASSES
            fields[name] = Field(shape, None, list(map(str, inner["names"])))
    layout = replace(table.layout, fields=fields, withheld=withheld)
    if tokens := _tokens(frame, fields):
        return _with_spans(replace(table, frame=frame[:], layout=layout), tokens)
    return replace(table, layout=layout)


def _tokens(frame: Any, fields: dict[str, Field]) -> str | None:
    """The column of words, if the lists of classes have one for each word."""
    lists = [name for name, field in fields.items() if field.shape is Shape.CLASSES]
    head = frame[: min(len(frame), 100)]
    for column in head if lists and len(head) else ():
        is_alike = column.dtype == pl.List(pl.String) and head[lists[0]].dtype == pl.List
        is_likely = column.name in ("tokens", "words") or "O" in fields[lists[0]].classes
        if is_alike and is_likely and column.list.len().equals(head[lists[0]].list.len()):
            return str(column.name)
    return None


def _with_spans(table: Table, tokens: str) -> Table:
    """The words become a text, and tags such as B-PER its spans. Other tags are set aside."""
    frame, fields, withheld = table.frame, {}, [*table.layout.withheld, tokens]
    words = [[word or "" for word in some or ()] for some in frame[tokens].to_list()]
    text = free_name("text", frame.columns)
    for name, field in sorted(table.layout.fields.items(), key=lambda one: "ner" not in one[0]):
        if field.shape is Shape.CLASS:
            fields[name] = field
        elif "O" in field.classes:
            tags = dict(enumerate(field.classes))
            rows = enumerate(zip(words, frame[name].to_list(), strict=True))
            votes = [
                Vote(row, conll.tagged_text(some, [tags[one] for one in numbers])[1])
                for row, (some, numbers) in rows
                if some and len(numbers or ()) == len(some) and all(one in tags for one in numbers)
            ]
            classes = names_in(conll.label_of(tag) for tag in field.classes)
            fields[name] = Field(Shape.SPANS, votes, classes, text)
        else:
            withheld.append(name)
    texts = [conll.tagged_text(some, ["O"] * len(some))[0] if some else None for some in words]
    frame = frame.with_columns(pl.Series(text, texts, pl.String))
    return replace(table, frame=frame, layout=Layout(fields, withheld=withheld))

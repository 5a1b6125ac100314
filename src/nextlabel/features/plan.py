"""Decide what each column of a table is, and whether to learn from it."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.sampling import sample_rows, shuffled
from nextlabel.data.validation import refuse_infinity
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.features import dates, leaks
from nextlabel.features.boilerplate import find_boilerplate
from nextlabel.features.bylines import bylines
from nextlabel.features.columns import (
    CATEGORY,
    DATE,
    IMAGE,
    KINDS,
    NUMBER,
    TEXT,
    UNUSED,
    VECTOR,
    Column,
    category_texts,
    to_numeric,
    vectors,
)
from nextlabel.features.fields import Fields
from nextlabel.features.frames import whole_column
from nextlabel.features.images import image_side, names_images
from nextlabel.features.numbers import decimal_votes, parse_numbers, usual_unit, without_missing
from nextlabel.features.roles import ColumnRoles
from nextlabel.features.texts import prompt_and_rest
from nextlabel.io.cells import MIXED, as_text, evenly_spaced
from nextlabel.io.nested import fields_of, may_nest, paths_within, pruned
from nextlabel.notes import counted, detail, note

MOST_CATEGORIES = 50
READABLE_SHARE = 0.8
SAMPLE, FEW_TEXTS = 2000, 100
NO_IMAGES = "it names images that cannot be found or read"
COUNTER, CODE, LABEL_COPY = "it counts the rows", "it looks like an id", "it may copy the label"


def plan_columns(
    frame: pl.DataFrame,
    roles: ColumnRoles,
    id_of: Callable[[int], Any],
    classes: Sequence[Any] = (),
    labels: pl.Series | None = None,
    root: str | None = None,
) -> list[Column]:
    plan = {
        name: Column(name, UNUSED, why) for name in frame.columns if (why := roles.why_unused(name))
    }
    candidates = [column for column in frame.iter_columns() if column.name not in plan]
    votes = {cells.name: _decimal_votes(cells) for cells in candidates}
    in_file = "," if sum(comma - point for point, comma in votes.values()) > 0 else "."
    for cells in candidates:
        point, comma = votes[cells.name]
        decimal = in_file if point == comma else "," if comma > point else "."
        forced = bool(roles.use) or len(candidates) == 1
        if not forced and leaks.copies_label(cells, labels, classes):
            plan[cells.name] = Column(cells.name, UNUSED, LABEL_COPY)
        elif cells.count() and (side := image_side(cells, root)):
            plan[cells.name] = Column(cells.name, IMAGE, width=side)
        elif names_images(cells.head(SAMPLE)) and not cells.str.contains("://").any():
            plan[cells.name] = Column(cells.name, UNUSED, NO_IMAGES)
        else:
            plan[cells.name] = _plan_column(cells, decimal, roles.dates, id_of, forced)
    return [plan[name] for name in frame.columns]


def plan_fields(
    rows: pl.DataFrame,
    roles: ColumnRoles,
    earlier: Sequence[Column],
    *others: Any,
    are_dicts: bool = False,
) -> list[Column]:
    """`plan_columns`, with objects taken apart. One that an `earlier` plan read whole stays so.

    If the rows were given as dicts, some may lack a column's key too.
    """
    whole = [column.name for column in earlier if column.kind != UNUSED]
    fields = Fields.of(rows, replace(roles, show=[]), whole)
    if fields.is_flat and not are_dicts:
        frame, plan = rows, plan_columns(rows, roles, *others)
    else:
        unread, found = [*fields.answers, *roles.ignore], fields_of(rows, fields.names)
        inner = {name: paths_within(name, unread) * may_nest(found[name]) for name in found}
        frame = pl.DataFrame([pruned(found[name], inner[name]) for name in found])
        optional = {name for name in found if found[name].has_nulls()}
        optional -= set() if are_dicts else set(rows.columns)
        plan = [
            replace(column, without=inner[column.name], is_optional=column.name in optional)
            for column in plan_columns(frame, roles, *others)
        ]
    # A project that reads only the start of its texts goes on so, or all would be encoded again.
    if any(column.kind == TEXT and not column.is_read_whole for column in earlier):
        return plan
    return _plan_texts(plan, frame, are_named=bool(roles.use))


def _plan_texts(plan: list[Column], frame: pl.DataFrame, *, are_named: bool) -> list[Column]:
    """What of the text columns is worth reading."""
    if not (names := [column.name for column in plan if column.kind == TEXT]):
        return plan
    some = shuffled(sample_rows(len(frame), SAMPLE, "texts"), 0)
    cells = {name: as_text(frame[name][some]).fill_null("").to_list() for name in names}
    left_out = {}
    if len(names) > 1 and not are_named:
        read = {name: islice(filter(None, cells[name]), FEW_TEXTS) for name in names}
        left_out = bylines({name: [prompt_and_rest(c)[1] for c in read[name]] for name in names})
    names = [name for name in names if name not in left_out]
    found = find_boilerplate(list(zip(*(cells[name] for name in names), strict=True)))
    boilerplate = dict(zip(names, found, strict=True))

    def planned(column: Column) -> Column:
        if column.name in left_out:
            return Column(column.name, UNUSED, left_out[column.name])
        if column.name not in boilerplate:
            return column
        return replace(column, is_read_whole=True, boilerplate=boilerplate[column.name])

    return list(map(planned, plan))


def without_counters(plan: list[Column], head: pl.DataFrame) -> list[Column]:
    """A random sample hides a row counter, which the first rows show."""

    def counts(column: Column) -> bool:
        values = to_numeric(whole_column(head, column.name), NUMBER, column.spelling)[:, 0]
        return len(np.unique(values)) == len(values) and leaks.is_counter(values)

    return [Column(c.name, UNUSED, COUNTER) if c.kind == NUMBER and counts(c) else c for c in plan]


def _decimal_votes(cells: pl.Series) -> tuple[int, int]:
    if cells.dtype not in (pl.String, MIXED):
        return 0, 0
    sample = as_text(evenly_spaced(cells.drop_nulls(), SAMPLE)).str.strip_chars()
    return decimal_votes(sample) if sample.str.contains(r"\d[.,]\d").any() else (0, 0)


def _plan_column(
    cells: pl.Series, decimal: str, order: str | None, id_of: Callable[[int], Any], forced: bool
) -> Column:
    name, kind = cells.name, cells.dtype
    if cells.null_count() == len(cells):
        return Column(name, UNUSED, "it is empty")
    if kind == pl.Binary:
        return Column(name, UNUSED, "it holds bytes")
    if (lists := vectors(cells)) is not None and lists.list.len().drop_nulls().n_unique() == 1:
        column = Column(name, VECTOR, width=len(lists.drop_nulls()[0]))
        refuse_infinity(column.encode(cells), name, id_of)
        return column
    if kind.is_numeric() or kind.is_temporal():
        read_as, spelling = (DATE, order) if kind in (pl.Date, pl.Datetime) else (NUMBER, decimal)
        return _plan_numeric(
            Column(name, read_as, spelling=spelling, unit=""), cells, id_of, forced
        )
    texts = without_missing(as_text(cells)).drop_nulls()
    sample = evenly_spaced(texts, SAMPLE)

    def mostly(parsed: pl.Series) -> bool:
        return parsed.count() >= min(READABLE_SHARE * len(sample), max(len(sample) - 1, 2)) > 0

    if dates.looks_like_dates(sample):
        order = dates.date_order(texts, order)
        if mostly(dates.parse_dates(sample, order)):
            return _plan_numeric(Column(name, DATE, order or "", order), cells, id_of, forced)
    padded = 10 * sample.str.contains(r"^0\d+$").sum() > len(sample)  # 007 is a code, not a size
    are_codes = padded or kind in (pl.Categorical, pl.Enum)
    if not are_codes and mostly(parse_numbers(sample, decimal)):
        said = "decimal comma" if decimal == "," and sample.str.contains("[.,]").any() else ""
        column = Column(name, NUMBER, said, decimal, unit=usual_unit(sample))
        return _plan_numeric(column, cells, id_of, forced, len(texts))
    return _plan_words(cells, forced)


def _plan_numeric(
    column: Column, cells: pl.Series, id_of: Callable[[int], Any], forced: bool, written: int = 0
) -> Column:
    values = to_numeric(cells, column.kind, column.spelling, column.unit)
    refuse_infinity(values, column.name, id_of)
    known = values[~np.isnan(values[:, 0])]
    if column.kind == NUMBER and dates.looks_like_serials(column.name, known):
        as_dates = Column(column.name, DATE, "spreadsheet day numbers", dates.SERIAL)
        return _plan_numeric(as_dates, cells, id_of, forced, written)
    has_gaps, distinct = len(known) < len(values), len(np.unique(known[:, 0]))
    if distinct + has_gaps < 2:
        return Column(column.name, UNUSED, "it never varies" if distinct else "it is empty")
    if column.kind == NUMBER and distinct == len(values) and not forced:
        if leaks.ID_NAME.search(column.name) and not (known % 1).any():
            return Column(column.name, UNUSED, CODE)
        if leaks.is_counter(known[:, 0]):
            return Column(column.name, UNUSED, COUNTER)
    centre, scale = known.mean(axis=0), known.std(axis=0)
    if column.kind == NUMBER and distinct <= 2:
        centre, scale = known.min(axis=0), np.ptp(known, axis=0)  # a 0/1 flag, like a category
    remarks = [column.remark]
    if (unread := written - len(known)) > 0:
        remarks.append(f"{counted(unread, 'unreadable cell')} taken as missing")
    return replace(
        column,
        remark=", ".join(filter(None, remarks)),
        centre=centre.tolist(),
        scale=np.where(scale > 1e-9 * np.abs(centre) + 1e-12, scale, 1).tolist(),
        has_gaps=has_gaps,
    )


def _plan_words(cells: pl.Series, forced: bool) -> Column:
    name, texts = cells.name, category_texts(cells)
    counts = texts.alias("value").value_counts().sort("count", "value", descending=[True, False])
    values = counts["value"].drop_nulls()
    if values.is_empty() or (len(counts) < 2 and not forced):
        return Column(name, UNUSED, "it never varies" if len(values) else "it is empty")
    sample = evenly_spaced(values, SAMPLE)
    words = sample.str.count_matches(r"\p{Han}|\p{Hiragana}|\p{Katakana}|\p{Thai}|[\w'-]+")
    repeats = 2 * len(values) <= texts.count()
    is_short = words.sum() < (5 if len(values) <= MOST_CATEGORIES else 3) * len(sample)
    if not repeats and not forced and leaks.is_code(sample):
        return Column(name, UNUSED, CODE)
    if repeats and is_short:
        common = counts["value"].head(MOST_CATEGORIES).to_list()
        rare = len(counts) - len(common)
        remark = f"its {counted(rare, 'rarest value')} count as one" if rare > 1 else ""
        return Column(name, CATEGORY, remark, categories=common[:1] if len(counts) == 2 else common)
    empty = texts.null_count()
    return Column(name, TEXT, f"{empty:,} empty" if empty else "")


def describe_plan(plan: Sequence[Column]) -> None:
    """Say which columns are used, and why any is not."""

    def some(columns: list[str]) -> str:
        return ", ".join(columns[:30]) + (f" and {len(columns) - 30} more" * (len(columns) > 30))

    for kind in KINDS:
        used = [quoted(c.name) + f" ({c.remark})" * bool(c.remark) for c in plan if c.kind == kind]
        if used:
            detail(f"Learning from {counted(len(used), f'{kind} column')}: {some(used)}.")
    for column in plan:
        if column.boilerplate:
            detail(
                f"In {quoted(column.name)}, the model ignores text that many rows share: "
                f"{quoted(next(iter(column.boilerplate)).lstrip('.?! ')[:40] + '...')}."
            )
    for reason in dict.fromkeys(column.remark for column in plan if column.kind == UNUSED):
        names = [quoted(c.name) for c in plan if c.kind == UNUSED and c.remark == reason]
        say = note if reason in (COUNTER, CODE, LABEL_COPY, NO_IMAGES) else detail
        say(f"Leaving out {some(names)}: {reason}.")


def offer_hints(plan: Sequence[Column], likely: Mapping[str, str | None]) -> None:
    """Say how to use the columns that look like hints, and those that may copy the label."""
    copies = (column.name for column in plan if column.remark == LABEL_COPY)
    if offered := {**dict.fromkeys(copies), **likely}:
        pairs = (":".join(filter(None, pair)) for pair in offered.items())
        options = " ".join(f"--hint {shlex.quote(pair)}" for pair in pairs)
        note(
            f"If {listed(offered)} may hold wrong labels, such as a language model's or old ones, "
            f"give {options} (hints=). That saves answers, and hides the labels from labellers."
        )


def require_some(plan: Sequence[Column], roles: ColumnRoles) -> None:
    if not roles.hints and all(column.kind == UNUSED for column in plan):
        reasons = "; ".join(f"{quoted(column.name)}: {column.remark}" for column in plan[:8])
        raise NextlabelError(
            f"No column is left to learn from ({reasons}). Name one with --use (use=)."
        )

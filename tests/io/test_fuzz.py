"""Whatever a parser is given, it gives a result or a NextlabelError."""

import json
import math
from contextlib import ExitStack, suppress
from functools import cache
from io import BytesIO

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

import nextlabel as nl
from nextlabel.data.ids import Ids, id_text
from nextlabel.data.labels import loose
from nextlabel.features.columns import DATE, NUMBER, UNUSED, to_numeric
from nextlabel.features.dates import DAY_FIRST, MONTH_FIRST, SERIAL
from nextlabel.features.images import as_png
from nextlabel.features.plan import plan_columns
from nextlabel.features.recipes import TableRecipe
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions
from nextlabel.io.write import write_table
from nextlabel.stream.piping import Printer, pipe
from nextlabel.stream.records import Fields
from nextlabel.tasks.base import new_task
from nextlabel.tasks.preference.pairs import Pairs
from nextlabel.tasks.regression.answers import with_decimal_points


def joined(pieces, most=12):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=most).map("".join)


GRID = [
    *',,,;\t|""\n\n\n\r \0\x1f\ufeff',
    "a",
    "text",
    "1",
    "2.5",
    "Total",
    "kg",
    "x:",
    "```",
    "sep=",
]
FIGURES = [
    *"0119,.-+() '$%:e/T",
    "12",
    "31",
    "2024",
    "000",
    "kg",
    "inf",
    "nan",
    "Jan",
    "٣",
    "²",
    "e999",
]
DATES = st.builds(
    format,
    st.datetimes(),
    st.sampled_from(["%F", "%d/%m/%y", "%m/%d/%Y %R", "%FT%T.%fZ", "%d %b %Y", "%F %H:%M:60"]),
)
CELLS = joined(FIGURES, 6) | DATES | st.sampled_from(["45000", "[1, 2]", "a.png", None])
ATOMS = st.one_of(
    st.sampled_from(
        [None, True, 0, -1, 0.5, 2**63, 10**400, 1e308, "", "a", "\ud800", "\0", "0.5"]
    ),
    st.integers(),
    st.floats(),
    st.text(max_size=4),
)
KEYS = st.sampled_from(["a", "b", "", "*", "^a$", "nl_json", "\0", "\ud800"])
JSON = st.recursive(
    ATOMS,
    lambda one: st.lists(one, max_size=3) | st.dictionaries(KEYS, one, max_size=3),
    max_leaves=6,
)


def learn_from(frame):
    recipe = TableRecipe(plan_columns(frame, ColumnRoles(), int), None, None)
    if any(column.kind != UNUSED for column in recipe.columns):
        features = recipe.apply(frame)
        assert len(features) == len(frame)
        assert np.isfinite(features.table).all()


def go_through(path, content, **options):
    path.write_bytes(content)
    with suppress(nl.NextlabelError):
        table = read_table(path, ReadOptions(**options))
        assert len(table.frame) == len(table.lines) > 0
        for suffix in (".csv", ".jsonl"):
            write_table(table.frame, path.with_name(f"out{suffix}"))
        learn_from(table.frame)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@given(
    joined(GRID, 40).map(str.encode) | st.binary(max_size=30),
    st.sampled_from(["f.csv", "f.txt"]),
    st.fixed_dictionaries(
        {},
        optional={
            "header_row": st.integers(0, 3),
            "sep": st.sampled_from(["tab", "none", " ", ",", "\0", "ab"]),
            "encoding": st.sampled_from(["utf-8", "utf-16", "utf-7", "hex", "undefined"]),
            "key_column": st.just("a"),
        },
    ),
)
def test_delimited_text(folder, content, name, options):
    go_through(folder / name, content, **options)


@given(st.lists(st.dictionaries(KEYS, JSON, max_size=3) | JSON, max_size=4), st.booleans())
def test_json(folder, records, as_array):
    text = json.dumps(records) if as_array else "\n".join(map(json.dumps, records))
    go_through(folder / "f.jsonl", text.encode())


SHEET_CELLS = st.one_of(
    st.sampled_from([None, "a", "Total", " ", "#N/A", True, 1, 2.5, 1e300]),
    *(st.dates(), st.datetimes(), st.times(), st.timedeltas()),
)


@settings(max_examples=settings().max_examples // 4)
@given(st.lists(st.lists(SHEET_CELLS, max_size=3), max_size=5), st.sampled_from([None, 0]))
def test_workbooks(folder, rows, header_row):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(content := BytesIO())
    go_through(folder / "f.xlsx", content.getvalue(), header_row=header_row)


@given(
    st.sampled_from(["PNG", "JPEG", "GIF", "TIFF", "WEBP"]), st.integers(8, 120), st.integers(0, 12)
)
@example("JPEG", 65, 2)
def test_damaged_images(kind, place, byte):
    exif = Image.Exif()
    exif.update({271: "maker", 274: 6, 282: 72.0})
    Image.new("RGB", (4, 4)).save(saved := BytesIO(), kind, exif=exif)
    content = bytearray(saved.getvalue())
    content[place % len(content)] = byte
    png = as_png(bytes(content), 8)
    assert png is None or Image.open(BytesIO(png)).size == (8, 8)


@given(st.lists(CELLS, min_size=1, max_size=5))
def test_numbers_and_dates(cells):
    column = pl.Series("date", cells, pl.String)
    spellings = [
        (NUMBER, "."),
        (NUMBER, ","),
        *((DATE, s) for s in (DAY_FIRST, MONTH_FIRST, SERIAL)),
    ]
    for kind, spelling in spellings:
        assert len(to_numeric(column, kind, spelling)) == len(cells)
    with suppress(nl.NextlabelError):
        learn_from(column.to_frame())


@given(st.lists(CELLS, max_size=4))
def test_answers(answers):
    for answer in with_decimal_points(answers):
        assert math.isfinite(new_task("number").find(answer) or 0)
        assert isinstance(loose(answer), str)


@given(st.lists(joined([" vs ", "vs", " ", '"', "\\", "a", "1"], 4), min_size=3, max_size=3))
def test_a_pairs_id_names_that_pair(texts):
    *names, other = map(id_text, texts)
    if all(names) and names[0] != names[1]:
        pairs = Pairs(Ids.checked(names), 0, None, None, 2)
        assert pairs.parsed(pairs.texts(np.array([[0, 1]]))[0]).tolist() == [[0, 1]]
        assert (found := pairs.parsed(other)) is None or sorted(found[0]) == [0, 1]


OPTIONS = ["explore", "members", "candidates", "refit", "find", "loss", "density", "calibrate", ""]


@given(
    st.sampled_from(["margin", "auto", "dpp", "bald+facility", "+", "margin+", "+top", "a+b+c"]),
    st.dictionaries(
        st.sampled_from(OPTIONS), joined([*FIGURES, "true", "9" * 5000], 2), max_size=2
    ),
)
def test_strategies(head, options):
    with suppress(nl.NextlabelError):
        strategy = nl.Strategy.of(",".join([head, *map("=".join, options.items())]))
        assert nl.Strategy.of(strategy.name) == strategy


PROBA = st.sampled_from([[0.4, 0.6], {"a": 0.5, "b": 0.5}, {"a": 0.9}, 0.3]) | JSON
FIELDS = {
    "id": JSON,
    "at": st.just(1e9) | DATES | JSON,
    "score": JSON,
    "guess": JSON,
    "proba": PROBA,
}
ANSWER = st.fixed_dictionaries({"nl_id": st.just(0) | JSON, "nl_label": JSON})


@given(
    st.lists(st.fixed_dictionaries(FIELDS) | ANSWER | JSON, max_size=5),
    st.sets(st.sampled_from(["id", "score", "guess", "time"]), max_size=2),
    st.sampled_from(["margin", "entropy", "bald", "relevance,find=a"]),
)
def test_stream_lines(folder, records, used, strategy):
    fields = Fields(**{name: "at" if name == "time" else name for name in used})
    terms = {"rate": 1.0, "budget": 9, "period": "day", "strategy": strategy}
    sampler = (printer := Printer(None, terms, fields, ExitStack())).sampler
    lines = [(at, json.dumps(record).encode()) for at, record in enumerate(records)]
    counts = pipe([lines], printer)
    assert counts.rows + counts.answers + counts.bad == len(records)
    again = nl.StreamSampler.from_json(json.loads(json.dumps(sampler.to_json())))
    assert str(again.estimate()) == str(sampler.estimate())


@cache
def saved_state():
    sampler = nl.StreamSampler(budget=20, period="hour", classes=["a", "b"], window=2)
    for row in range(8):
        if sampler.offer([0.4, 0.6], at=200.0 * row).ask and row % 3:
            sampler.tell(row, "a")
    return json.dumps(sampler.to_json())


@given(st.data(), JSON)
def test_a_streams_state(data, value):
    state = holder = json.loads(saved_state())
    while True:
        key = data.draw(st.sampled_from([*holder] if type(holder) is dict else range(len(holder))))
        if not (type(holder[key]) in (list, dict) and holder[key] and data.draw(st.integers(0, 5))):
            break
        holder = holder[key]
    holder[key] = value
    with suppress(nl.NextlabelError):
        sampler = nl.StreamSampler.from_json(state)
        before = sampler.seen
        for row in range(3):
            sampler.offer([0.5, 0.5], at=2000.0 * row)
        assert sampler.seen == before + 3
        assert str(sampler.estimate())

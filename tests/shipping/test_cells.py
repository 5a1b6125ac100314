"""A folder reads a number or a date as the project does, or else gives no label."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextlabel.features.corpus import Corpus
from nextlabel.features.dates import DAY_FIRST, MS_A_DAY, parse_dates, read_moment
from nextlabel.features.numbers import read_number, readings
from nextlabel.runner.measures import MISSPELT, read_measures
from nextlabel.shipping.inputs import described

NO, BLANK = MISSPELT, np.nan
FILES = {
    "typed": [1200, 3500, 70, 4],
    "point": ["1.5", "20.25", "3", "400.5"],
    "long point": ["1.125", "20.25", "3", "400.5"],
    "comma": ["1,5", "20,25", "3", "400,5"],
    "grouped comma": ["1.200,5", "20,25", "3", "400,5"],
    "dollars": ["$1,200.50", "$20.25", "$3", "$400"],
    "kg": ["1.5 kg", "20 kg", "3 kg", "40 kg"],
    "percent": ["1%", "20%", "3%", "45%"],
    "gaps": [*map(str, range(0, 90, 3)), None, *["unknown"] * 5],
    "iso": ["2024-01-31", "2024-02-01", "2024-03-05"],
    "day first": ["31/01/2024", "01/02/2024", "05/03/2024"],
}


def day(month, number):
    return (dt.date(2024, month, number) - dt.date(1970, 1, 1)).days


def columns_of(**cells):
    frame = pl.DataFrame(cells)
    return described(Corpus.of(frame).recipe.columns, frame.to_dicts())


@pytest.mark.parametrize(
    ("file", "cells", "expected"),
    [
        ("typed", ["3.500"], [NO]),
        ("typed", ["3,500"], [NO]),
        ("typed", ["3500", 2, None, "n/a", "$7"], [3500, 2, BLANK, BLANK, 7]),
        ("point", ["3.5k", "14:05", "12%", "4 kg", "inf", "3.5"], [NO, NO, NO, NO, NO, 3.5]),
        ("point", ["3.500", "2,5"], [3500, 2.5]),
        ("point", ["3.500", "2,5", "2.5"], [NO, 2.5, 2.5]),
        ("long point", ["3.500"], [3.5]),
        ("long point", ["3.500", "2,5"], [3500, 2.5]),
        ("comma", ["3.500", 3.5], [NO, 3.5]),
        ("comma", ["3.500", "2,5"], [3500, 2.5]),
        ("comma", ["3.500", "2.5"], [3.5, 2.5]),
        ("grouped comma", ["3.500"], [3500]),
        ("dollars", ["$3,500", "¥3500", 12], [3500, NO, 12]),
        ("kg", ["4 kg", "4 lb", "4", 4], [4, NO, 4, 4]),
        ("percent", ["12%", 0.12, "0.12", None], [12, NO, NO, BLANK]),
        ("gaps", ["unknown", "", "lots", "3.5k"], [BLANK, BLANK, NO, NO]),
        ("iso", ["03/04/2024", "3 April 2024", "soon", None], [NO, day(4, 3), NO, BLANK]),
        ("iso", [dt.date(2024, 4, 3), dt.datetime(2024, 4, 3, 6)], [day(4, 3), day(4, 3) + 0.25]),
        ("iso", ["Paid 3 May 2024", "May 2024", "1 2 3"], [NO, NO, NO]),
        ("day first", ["03/04/2024"], [day(4, 3)]),
        ("day first", ["03/04/2024", "03/25/2024"], [day(3, 4), day(3, 25)]),
    ],
)
def test_a_cell_is_read_rightly_or_not_at_all(file, cells, expected):
    (found,) = read_measures([{"x": cell} for cell in cells], columns_of(x=FILES[file]))
    np.testing.assert_array_equal(np.where(np.isinf(found), NO, found), expected)


def test_another_column_can_show_that_the_rows_are_spelt_otherwise():
    columns = columns_of(a=FILES["point"], b=FILES["long point"])
    assert read_measures([{"a": "2.5", "b": "3.500"}], columns).tolist() == [[2.5], [3.5]]
    assert read_measures([{"a": "2,5", "b": "3.500"}], columns).tolist() == [[2.5], [NO]]


def test_the_project_too_goes_by_the_other_columns():
    corpus = Corpus.of(pl.DataFrame({"a": FILES["point"], "b": FILES["typed"]}))
    later = ({"a": ["2,5"], "b": ["3.500"]}, {"a": ["2.5"], "b": ["3,500"]}, {"a": 2.5, "b": 3500})
    found = [corpus.like(pl.DataFrame(cells)).features.take().table.tolist() for cells in later]
    assert found[0] == found[1] == found[2]


def test_the_project_keeps_a_columns_unit():
    corpus = Corpus.of(pl.DataFrame({"x": [*FILES["gaps"], "3.5k"]}))
    assert corpus.recipe.columns[0].unit == ""
    later = corpus.like(pl.DataFrame({"x": ["3.5k", "12k", None]})).features.take().table
    assert later.tolist() == [[0, 1]] * 3


@given(
    st.lists(st.from_regex(r"\(?-?\$?[0-9.,' \uff13]{1,22}(e-?\d|:\d\d| kg)?\)?", fullmatch=True))
)
def test_a_column_of_numbers_is_read_as_its_cells_are(cells):
    found = np.column_stack(readings(pl.Series(cells, dtype=pl.String))[:2])
    np.testing.assert_array_equal(found, np.reshape([read_number(c)[:2] for c in cells], (-1, 2)))


def test_a_column_of_dates_is_read_as_its_cells_are():
    cells = ["2024-03-01T10:20:30.25Z", "01/02/2024", "1.2.24", "03/Sep/25 1:10 PM", "45000", ""]
    cells += ["12:05 am, March 5th, 2021", "5 Mar 2021 5pm", "2021/3/5 23:59:01+02:00", "soon"]
    found = parse_dates(pl.Series(cells), DAY_FIRST)
    assert found.null_count() == 2
    expected = [read_moment(cell, DAY_FIRST) for cell in cells]
    np.testing.assert_allclose(found.dt.epoch("ms").to_numpy() / MS_A_DAY, expected, rtol=1e-14)

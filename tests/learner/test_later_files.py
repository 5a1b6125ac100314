"""A file that comes after a project's first may spell the same values another way."""

import datetime as dt
import unicodedata
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nextlabel as nl
from nextlabel.features.plan import plan_columns
from nextlabel.features.recipes import TableRecipe
from nextlabel.features.roles import ColumnRoles

DAYS = [dt.date(2024, 1 + at % 12, 1 + 3 * at) for at in range(10)]
DATES = {
    "iso": [day.isoformat() for day in DAYS],
    "day-first": [f"{day:%d/%m/%Y}" for day in DAYS],
    "month-first": [f"{day:%m/%d/%Y}" for day in DAYS],
    "serial": [str((day - dt.date(1899, 12, 30)).days) for day in DAYS],
    "typed": DAYS,
}


def features(first, later):
    recipe = TableRecipe(
        plan_columns(pl.DataFrame({"opened": first}), ColumnRoles(), int), None, None
    )
    return recipe.apply(pl.DataFrame({"opened": later})).table


@pytest.mark.parametrize("later", DATES)
@pytest.mark.parametrize("first", DATES)
def test_dates(first, later):
    assert np.allclose(features(DATES[first], DATES[later]), features(DAYS, DAYS), atol=1e-5)


@pytest.mark.parametrize("serials", [1, 5, 9])
def test_added_day_numbers_are_dates_like_the_rest(serials):
    both = DATES["serial"][:serials] + DATES["iso"][serials:]
    assert np.allclose(features(both, both), features(DAYS, DAYS), atol=1e-5)


def test_dates_that_could_be_either_way_round_are_refused():
    with pytest.raises(nl.NextlabelError, match="--dates day-first"):
        features(DATES["iso"], ["01/02/2024"])
    (column,) = plan_columns(pl.DataFrame({"opened": DAYS}), ColumnRoles(dates="month-first"), int)
    assert column.spelling == "month-first"


@pytest.mark.parametrize(
    ("first", "later"),
    [(["2.5", "1.25", "7"], ["2,5", "1,250", "7"]), (["Pro", "Free"] * 2, ["PRO", "free"] * 2)],
)
def test_numbers_and_categories(first, later):
    assert np.array_equal(features(first, later), features(first, first))


def test_a_column_that_cannot_be_read_is_reported(caplog):
    features(["2.5", "1.25", "7"], ["high", "low"])
    assert "2 cells such as 'high' as missing" in caplog.text


@pytest.mark.parametrize(
    "answers",
    [
        ["1,234.5", "(12.25)", "$2500"],
        ["1.234,5", "12,25-", "2.500"],
        ["1\u00a0234,5", "-12,250", "2'500 €"],
    ],
)
def test_numbers_as_answers(cli, write_csv, answers):
    rows = [{"nl_id": at, "text": f"row w{at}", "nl_label": one} for at, one in enumerate(answers)]
    write_csv("f.csv", [row | {"nl_source": "person"} for row in rows])
    cli("init", "f.csv", "-p", "imported", "--task", "number", "--label", "nl_label")
    cli("init", "f.csv", "-p", "told", "--task", "number")
    cli("tell", "told", "f.csv")
    assert nl.open("imported").labels == nl.open("told").labels == {0: 1234.5, 1: -12.25, 2: 2500}


def test_a_sheet_whose_accents_were_taken_apart_is_still_ours(cli):
    Path("f.txt").write_text("écran gelé\nfacture payée\n", "utf-8")
    cli("init", "f.txt")
    sheet = cli("ask", "f.nextlabel").out.replace(",,", ",bug,")
    Path("sheet.csv").write_text(unicodedata.normalize("NFD", sheet), "utf-8")
    assert "2 new labels" in cli("tell", "f.nextlabel", "sheet.csv").out


@pytest.mark.parametrize("name", ["", "*", "^a$"])
def test_any_key_can_name_a_column(cli, name):
    Path("f.jsonl").write_text(f'{{"{name}": ["a b"]}}\n{{"{name}": "c d"}}\n')
    cli("init", "f.jsonl")
    assert [row[next(iter(row))] for row in cli("export", "f.nextlabel").rows] == ['["a b"]', "c d"]


@pytest.mark.parametrize("spelling", DATES)
def test_rows_that_a_spreadsheet_respelt_are_not_added_again(cli, spelling):
    def write(name, days, amounts, accounts):
        frame = pl.DataFrame({"opened": days, "amount": amounts, "account": accounts})
        frame.write_parquet(name)

    accounts = [str(10**17 + at**9) for at in range(10)]
    write("f.parquet", DATES["iso"], [f"{1000 + at}.5" for at in range(10)], accounts)
    accounts[0] = str(10**17 + 2)  # another row, though the same as a float
    write("again.parquet", DATES[spelling], [f"1.00{at},50" for at in range(10)], accounts)
    cli("init", "f.parquet")
    assert cli("add", "f.nextlabel", "again.parquet").out == "1 new, 0 changed, 9 known.\n"

"""Files as people save them give the clean file's rows, or an error that names the cause."""

import csv
import datetime as dt
import io
import json
import tempfile
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nextlabel import NextlabelError
from nextlabel.io.cells import cells_of
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions
from nextlabel.io.write import ROWS_AT_ONCE, write_table

CLEAN = 'id,text,amount\n007,"Café, très cher à Genève",1.50\n#8,Où est ma facture d\'été,-2\n'
ROWS = [
    {"id": "007", "text": "Café, très cher à Genève", "amount": "1.50"},
    {"id": "#8", "text": "Où est ma facture d'été", "amount": "-2"},
]


def read(content, name="f.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(Path(name), ReadOptions(**options)).frame


def separated(sep):
    return CLEAN.replace(",", sep).replace(f"Café{sep}", "Café,")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", "\n,,\n")),
        *(separated(sep) for sep in (";", "\t", "|", ", ")),
        "sep=;\n" + separated(";"),
        "Report,,\n\n" + CLEAN,
        "Report, March\n" + separated(";"),
        "Exported:,2026-01-01\n" + CLEAN,
        CLEAN + "Total,,-0.50\n",
        CLEAN.replace("amount\n", "amount\n,,EUR\n"),
        "```csv\n" + CLEAN + "```\n",
    ],
)
def test_csv_as_people_save_it(content):
    assert read(content).to_dicts() == ROWS


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        (",text\n0,a\n1,b\n", ["column 1", "text"], 2),
        (",text,size\n0,a,1\n1,b,2\n", ["column 1", "text", "size"], 2),
        ("text\nHello, world\nno comma\nnor here\n", ["text"], 3),
        ("vendor,amount\nShell,50\nEsso,60\nTotal,70\n", ["vendor", "amount"], 3),
        ('a\tb\n3\t"open\n4\tplain\n5\tends 5"\n', ["a", "b"], 3),
        ("```csv\ntext\nHello\n```\n", ["text"], 1),
        ("a,a,b\nx,y,z\n", ["a", "a (2)", "b"], 1),
        ("0,1,2\n0.5,0.1,0.3\n", ["0", "1", "2"], 1),
        ("a,b,c\nx\ny\nz\n", ["a", "b", "c"], 3),
        ('a\tb\n"Hi" she said\t1\nplain\t2\n', ["a", "b"], 2),
    ],
)
def test_awkward_headers_lose_no_row(content, columns, rows):
    frame = read(content)
    assert (frame.columns, len(frame)) == (columns, rows)


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "f.csv", "empty"),
        ("a,b\n", "f.csv", "no rows"),
        ("a,b\nx,1\ny,2\nz,oops,3\n", "f.csv", "line 4 has 3 cells"),
        ('a,b\nx,1\n"never closed,2\nz,3\n', "f.csv", "line 3 has a quote"),
        ("5.1,3.5,1.4\n4.9,3.0,1.4\n", "f.csv", "--header-row 0"),
        ("Who,,What\nid,text,size\n1,a,2\n", "f.csv", "line 1 or line 2"),
        ('{"a": 1}\n\n{"a": \n', "f.jsonl", "line 3 is not JSON"),
        ("not a workbook", "f.xlsx", "not a readable workbook"),
        ("not parquet at all", "f.parquet", "not readable Parquet"),
        ("x", "f.docx", "must end in"),
    ],
)
def test_unreadable_files_name_the_cause(content, name, cause):
    with pytest.raises(NextlabelError, match=cause):
        read(content, name)


CELLS = {
    "lines": "Steps:\nsee [one{0}page{1}]\nsee [two{0}page2]\nsee [three{0}page3]\nthen it fails",
    "list": "red{0}green{0}blue{0}c{1}",
    "pair": "0{0}a{1}:",
    "prose": "Well{0} it failed{0} twice in {1} days",
    "json": '{{"a"{0}"b{1}"{0}"c"}}',
}


@pytest.mark.parametrize("sep", ",;\t|")
@pytest.mark.parametrize("inner", ",;\t|")
@pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
def test_separators_within_cells_split_nothing(sep, inner, cell):
    header = ["Summary", "Detail", "Price, EUR"]
    rows = [(f"Item {at}", cell.format(inner, at), f"{at},5") for at in range(3)]
    for title in ("", "Open items\n", "Report, March\n\n")[: 2 if sep == "," else 3]:
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL):
            csv.writer(text := io.StringIO(), delimiter=sep, quoting=quoting).writerows(
                [header, *rows]
            )
            frame = read(title + text.getvalue())
            assert (frame.columns, frame.rows()) == (header, rows)


@pytest.mark.parametrize(
    "cells",
    [
        ["Hello, world", "Bye, then", "Yes, please"],
        ["It fails; again", "Slow; very", "Fine"],
        ["Rain today | News", "Sun tomorrow | News"],
        ["1,5", "2,25", "3,75"],
        ["bug|ui", "db|api|mail", "pay|docs", "ui|db|bug|api"],
        ["a|b\nc|d\ne|f", "g;h\ni;j", "k\tl"],
    ],
)
def test_one_column_stays_whole(cells):
    quoted = [f'"{cell}"' if "\n" in cell else cell for cell in cells]
    assert read("\n".join(["text", *quoted])).to_dict(as_series=False) == {"text": cells}


@pytest.mark.parametrize(
    ("content", "cause", "options", "columns"),
    [
        ("a,b|c\nk,l|m\n", "commas or bars", {"sep": "|"}, ["a,b", "c"]),
        ("a,b|c\nk,l|m\n", "commas or bars", {"key_column": "a"}, ["a", "b|c"]),
        ("log\n1|INFO|up\n2|INFO|down\n", "one column, or a table", {"sep": "none"}, ["log"]),
        (
            "Mail\ntext,spam\nhi,spam\n",
            "one column, or a table",
            {"header_row": 2},
            ["text", "spam"],
        ),
    ],
)
def test_a_file_that_reads_two_ways_is_a_question(content, cause, options, columns):
    with pytest.raises(NextlabelError, match=cause):
        read(content)
    assert read(content, **options).columns == columns


def test_options_overrule_the_guesses():
    assert read("5.1,3.5\n4.9,3.0\n", header_row=0).shape == (2, 2)
    assert read("t\na, b\nc, d\n", sep="none")["t"].to_list() == ["a, b", "c, d"]
    with pytest.raises(NextlabelError, match="line 2 is not utf-8"):
        read(CLEAN.encode("cp1252"), encoding="utf-8")


def test_plain_text_is_an_item_a_line_and_blank_lines_are_reported(caplog):
    caplog.set_level("INFO", "nextlabel")
    assert read('a, "b"\n\nc\x0cd\n', "f.txt")["text"].to_list() == ['a, "b"', "c\x0cd"]
    assert "Read 2 rows" in caplog.text
    assert "1 blank line" in caplog.text


def test_workbook_cells_keep_their_types_on_the_way_out():
    table = [
        ("id", "mixed", "when", "size"),
        ("007", 5, dt.datetime(2026, 1, 2), 1.5),
        ("008", "n/a", dt.datetime(2026, 1, 2, 9, 30), 2),
    ]
    book = openpyxl.Workbook()
    book.active["A1"] = "Cover"
    sheet = book.create_sheet("data")
    for row in [("Title",), (), *table]:
        sheet.append(row)
    book.save("in.xlsx")
    write_table(read_table(Path("in.xlsx"), ReadOptions()).frame, Path("out.xlsx"))
    assert list(openpyxl.load_workbook("out.xlsx").active.values) == table

    book.copy_worksheet(sheet)
    book.save("in.xlsx")
    with pytest.raises(NextlabelError, match="--sheet"):
        read_table(Path("in.xlsx"), ReadOptions())
    assert len(read_table(Path("in.xlsx"), ReadOptions(sheet="DATA")).frame) == 2


def test_json_values_come_back_as_they_were():
    records = [
        {"a": 1, "b": {"x": [1]}, "c": 2**70, "d": ["p"], "e": [0.5, 1.5]},
        {"a": "1", "b": None, "c": 1, "d": [], "e": [2.5, 3.5]},
    ]
    write_table(read("\n".join(map(json.dumps, records)), "f.jsonl"), Path("out.jsonl"))
    assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == records


@given(
    st.lists(
        st.text(
            st.characters(exclude_categories=["Cs", "Cc", "Cn"]) | st.sampled_from('\n\t",;'),
            min_size=1,
        ),
        min_size=1,
    ),
    st.sampled_from(["csv", "tsv", "jsonl", "parquet", "xlsx"]),
)
def test_any_text_survives_a_round_trip(texts, suffix):
    frame = pl.DataFrame({"id": [f"r{at}" for at in range(len(texts))], "text": texts})
    with tempfile.TemporaryDirectory() as folder:
        write_table(frame, path := Path(folder, f"f.{suffix}"), exact=True)
        assert cells_of(read_table(path, ReadOptions()).frame["text"]) == texts


def test_text_never_becomes_a_formula():
    texts = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =A1", "{=A1}", "<r><t>x</t></r>", "-12.5"]
    frame = pl.DataFrame({"=name": texts})
    write_table(frame, Path("f.csv"))
    assert Path("f.csv").read_text().splitlines() == [
        "'=name",
        *(f"'{text}" for text in texts[:5]),
        *texts[5:],
    ]
    write_table(frame, Path("f.xlsx"))
    cells = openpyxl.load_workbook("f.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(t, "s") for t in ["=name", *texts]]


def read_back(frame, name):
    write_table(frame, Path(name))
    return read_table(Path(name), ReadOptions()).frame


def test_excel_counts_an_emoji_as_two_and_nothing_is_cut():
    fits = "x" * 31_767 + "😀" * 500
    assert read_back(pl.DataFrame({"t": [fits]}), "f.xlsx")["t"][0] == fits
    for cells, place in [
        ({"t": ["a", fits + "x"]}, "Row 2, column 't'"),
        ({"t": [[fits]]}, "Row 1, column 't'"),
        ({"t": ["a"], fits + "x": ["b"]}, "The name of column 2"),
    ]:
        with pytest.raises(NextlabelError, match=f"{place} is longer than"):
            write_table(pl.DataFrame(cells), Path("f.xlsx"))
    with pytest.raises(NextlabelError, match="16,384 columns"):
        write_table(pl.DataFrame({str(at): [1] for at in range(16_385)}), Path("f.xlsx"))


def test_a_sheet_shortens_only_what_cannot_fit_and_says_so(cli, write_csv):
    names = [f"{at} " + "é" * 300 for at in range(3)]
    write_csv("l.csv", [{"text": text} for text in ("x" * 32_767, "x" + "😀" * 16_384, "short")])
    cli("init", "l.csv", "--classes", ",".join(names), "--use", "text", "--audit", 0)
    assert "only the start of 1 text" in cli("ask", "l.nextlabel", "-o", "s.xlsx").err
    book = openpyxl.load_workbook("s.xlsx")
    shown = read_table(Path("s.xlsx"), ReadOptions()).frame["text"]
    assert set(shown) == {"x" * 32_767, "x" + "😀" * 16_382 + "…", "short"}
    assert [cell.value for cell in book["classes"]["A"]][:3] == names


@given(st.lists(st.sampled_from([*"_x\0\x01\r\n\x1b\uffff &", "_x0041", "_x005F", "<r>", "</r>"])))
@example(["_x0041", "_x0041", "_"])
@example(["<r>", "_x0041", "\x01", "</r>"])
def test_a_workbook_keeps_control_characters_and_their_codes(pieces):
    frame = pl.DataFrame({"id": ["a"], "text": ["".join(pieces) or "a"]})
    with tempfile.TemporaryDirectory() as folder:
        assert read_back(frame, Path(folder, "f.xlsx")).equals(frame)


@pytest.mark.parametrize("name", ["f.xlsx", "f.jsonl", "f.csv"])
def test_fine_times_and_infinity_are_kept(name):
    when = pl.Series([1_700_000_000_123_456_789], dtype=pl.Datetime("ns"))
    found = read_back(pl.DataFrame({"when": when, "size": [float("-inf")]}), name)
    assert found.rows() == [("2023-11-14 22:13:20.123456789", "-inf")]


@pytest.mark.parametrize("plain_rows", [0, ROWS_AT_ONCE + 1])
def test_csv_with_accents_has_the_mark_that_excel_needs(plain_rows):
    frame = pl.DataFrame({"id": "a", "text": ["plain"] * plain_rows + ["café"]})
    write_table(frame, Path("f.csv"))
    write_table(frame, Path("exact.csv"), exact=True)
    write_table(frame[:-1], Path("ascii.csv"))
    assert Path("f.csv").read_bytes() == b"\xef\xbb\xbf" + Path("exact.csv").read_bytes()
    assert Path("ascii.csv").read_bytes().startswith(b"id,")
    for found in (pl.read_csv("f.csv"), pl.from_pandas(pd.read_csv("f.csv"))):
        assert found.equals(frame)
    assert read_back(frame, "f.tsv").equals(frame)


def test_a_failed_write_leaves_the_old_file():
    Path("f.xlsx").write_text("old")
    with pytest.raises(NextlabelError, match="longer than"):
        write_table(pl.DataFrame({"t": ["x" * 40_000]}), Path("f.xlsx"))
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("under", "rows"),
    [
        (["Start,Seconds,Why?", '"{""ImportId"":""a""}","{""ImportId"":""b""}",'], 3),
        (["Start Date,Duration (in seconds),What should we change?"], 3),
        ([",,Open-Ended Response"], 3),
        (["unknown,not timed,a real answer"], 4),
    ],
)
def test_a_surveys_further_header_rows_are_no_data(under, rows):
    data = [f"2025-03-0{day} 10:00:00,{day}70,answer number {day}" for day in (1, 2, 3)]
    (path := Path("f.csv")).write_text("\n".join(["StartDate,Duration,Q1", *under, *data]))
    assert read_table(path, ReadOptions()).frame.shape == (rows, 3)

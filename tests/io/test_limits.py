"""A file past a limit in docs/limits.md is refused with its cause, and large ones within it work."""

import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import openpyxl
import polars as pl
import pytest
from PIL import Image

import nextlabel as nl
from nextlabel.data.labels import loose
from nextlabel.features.images import pixels
from nextlabel.io import excel, parquet, text
from nextlabel.learner.importing import incoming as large

NESTED = '{"text": "a b", "proba": [0.5, 0.5], "deep": ' + "[" * 900 + "]" * 900 + "}\n"


def labelled(labels):
    return "text,label\n" + "".join(f"some words {at},{one}\n" for at, one in enumerate(labels))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("deep.jsonl", NESTED, "line 1 nests more than 100 deep"),
        ("deeper.json", "[" * 100_000, "nests more than 100 deep"),
        ("keys.jsonl", "".join(f'{{"k{at}": 1}}\n' for at in range(4000)), "only 4,000 cells"),
        ("ragged.csv", "a," * 4000 + "\nx" * 4000, "only 4,000 cells"),
        ("wide.csv", "a," * 100_001 + "\nx", "the limit is 100,000"),
        ("name.csv", labelled(["a", "b" * 1001]), "at most 1,000 characters"),
        ("ids.csv", labelled(range(300)), "does not look like classes"),
        ("remarks.csv", labelled([f"a b c d e f {n}" for n in range(300)] + [""] * 900), "differ"),
        ("classes.csv", labelled([*range(10_001)] * 2), "over 10,000 classes"),
    ],
    ids=lambda value: value[:12],
)
def test_a_table_past_a_limit_is_refused(cli, name, content, cause):
    Path(name).write_text(content)
    cli("init", name, "-p", "p", "--label", "label", fails=cause)
    assert not Path("p").exists()


def test_one_example_of_each_of_thousands_of_classes_is_taken(cli):
    Path("f.csv").write_text(labelled([*range(3000), *[""] * 3000]))
    assert "3,000 classes" in cli("init", "f.csv", "--label", "label").out


def test_a_stream_passes_over_a_line_that_nests_too_deep(cli):
    Path("f.jsonl").write_text(NESTED)
    cli("stream", "f.jsonl", "--rate", 1, fails="nests more than 100 deep")


@pytest.mark.parametrize("name", ["f.txt", "f.jsonl", "f.csv"])
def test_an_enormous_line_is_refused(cli, monkeypatch, name):
    monkeypatch.setattr(text, "MOST_LINE_CHARACTERS", 1000)
    monkeypatch.setattr(large, "MOST_PARSED_BYTES", 1000)
    Path(name).write_text('"text"\n"' + "ab " * 2**21 + '"')
    cli("init", name, fails="is past the limit")


def test_a_file_that_must_fit_in_memory_is_refused_by_its_size(cli, monkeypatch):
    monkeypatch.setattr(text, "MOST_TEXT_BYTES", 10)
    Path("f.jsonl").write_text('{"text": "some words"}')
    cli("init", "f.jsonl", fails="the limit for a file that is read whole")


def test_a_stray_cell_in_a_workbooks_last_corner_is_named(cli):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "text"
    book.save("f.xlsx")
    cli("init", "f.xlsx", fails="stray cell")


def workbook_with(parts):
    openpyxl.Workbook().save("empty.xlsx")
    with ZipFile("empty.xlsx") as empty, ZipFile("f.xlsx", "w", ZIP_DEFLATED) as book:
        for name, content in (
            {name: empty.read(name) for name in empty.namelist()} | parts
        ).items():
            book.writestr(name, content)


def test_a_workbook_that_unpacks_hugely_is_refused(cli, monkeypatch):
    monkeypatch.setattr(excel, "WORKBOOK_UNPACKED", 0)
    workbook_with({"xl/worksheets/sheet1.xml": " " * 2**23})
    cli("init", "f.xlsx", fails="unpacks to 8 MiB")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to its limit")
def test_a_workbook_that_repeats_a_long_text_is_stopped(cli, monkeypatch):
    monkeypatch.setattr(excel, "WORKBOOK_MEMORY", 2**26)
    rows = '<row><c t="s"><v>0</v></c></row>' * 10_000
    workbook_with(
        {
            "xl/sharedStrings.xml": f"<sst><si><t>{'a' * 30_000}</t></si></sst>",
            "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        }
    )
    cli("init", "f.xlsx", fails="more cells than the limit")


def test_parquet_that_unpacks_hugely_is_refused(cli, monkeypatch):
    monkeypatch.setattr(parquet, "PARQUET_UNPACKED", 0)
    pl.select(text=pl.repeat("ab " * 1000, 10_000)).write_parquet("f.parquet")
    cli("init", "f.parquet", fails="10,000 rows unpack to")


@pytest.mark.parametrize(
    ("width", "cause"), [(10**9, "Cannot read"), (-2000, "Cannot read"), (0, "holds no features")]
)
def test_features_whose_header_lies_are_refused(cli, width, cause):
    Path("f.csv").write_text(labelled("ab"))
    with Path("f.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (2, width)}
        np.lib.format.write_array_header_1_0(file, header)
    cli("init", "f.csv", "--features", "f.npy", fails=cause)


@pytest.mark.parametrize("mode", ["1", "P", "I;16", "RGBA"])
def test_a_large_image_is_read_as_a_small_one(mode):
    for name, width in (("large.png", 9000), ("small.png", 90)):
        Image.new(mode, (width, 20), 1).save(name)
    large, small = pixels([Path("large.png"), Path("small.png")], 16)
    assert large.any()
    assert np.array_equal(large, small)


def test_a_long_run_of_zeros_is_spelt_in_one_pass():
    assert loose("0" * 10**6 + "x").endswith("0x")


def test_a_count_too_large_for_arithmetic_is_refused():
    with pytest.raises(nl.NextlabelError, match="budget is past the limit"):
        nl.StreamSampler(budget=10**400, period="day")


def test_counts_and_documents_have_limits(cli, project):
    Path("long.txt").write_text("word " * 2**18)
    cli("guidelines", project, "long.txt", fails="past the limit of 1 MiB")
    cli("ask", project, "--strategy", "bald,members=1001", fails="past the limit of 1,000")
    cli("demo", "--runs", 10**12, fails="past the limit of 10,000")
    assert len(cli("ask", project, "-k", 10**30, "--strategy", "random").rows) > 200

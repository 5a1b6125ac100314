"""RIS and PubMed's format in, RIS out, and what a .txt file or a folder of them holds."""

from pathlib import Path

import pytest
import rispy

import nextlabel as nl
from nextlabel.io.read import read_table
from nextlabel.io.table import ReadOptions

TWO = """TY  - JOUR
TI  - Sleep in shift workers
AB  - We followed forty nurses for a year.
ER  - 

TY  - JOUR
TI  - Moss on north walls
AB  - We counted moss on sixty walls.
ER  - 
"""  # noqa: W291
PUBMED = """
PMID- 101
OWN - NLM
DP  - 2019 Mar
TI  - Sleep in shift
      workers
LID - 10.1000/sleep [doi]
AB  - We followed forty nurses
      for a year.
FAU - First, A
AU  - First A
FAU - Second, B
AU  - Second B
MH  - Sleep
OT  - nurses

PMID- 102
TI  - Moss on north walls
AB  - We counted moss on sixty walls.
"""
TITLES = ["Sleep in shift workers", "Moss on north walls"]
ABSTRACTS = ["We followed forty nurses for a year.", "We counted moss on sixty walls."]


def read(name, text, encoding="utf-8", **options):
    Path(name).write_bytes(text.encode(encoding))
    return read_table(Path(name), ReadOptions(**options)).frame


@pytest.mark.parametrize("name", ["refs.ris", "refs.txt", "refs.nbib"])
@pytest.mark.parametrize(
    "text",
    [
        TWO,
        PUBMED,
        TWO.replace("\n", "\r\n").replace("ER  - ", "ER  -"),
        TWO.replace("TI  ", "T1  ").replace("AB  ", "N2  "),
        TWO.replace("  - ", " - "),
        TWO.replace("nurses for", "nurses\nfor"),
        TWO.replace("AB  - ", "AB\xa0\xa0\u2013\xa0"),
        "Provider: a publisher\nContent: text/plain\n\n" + TWO.replace("\nTY", "\n\ufeffTY"),
        "1.\n" + TWO.replace("ER  - \n", "ER  - \nNL  - J Sleep\n\nLink to the full text: x\n\n2."),
    ],
    ids=[
        "plain",
        "PubMed",
        "Windows",
        "old tags",
        "one space",
        "wrapped",
        "pasted",
        "joined",
        "Ovid",
    ],
)
def test_a_reference_is_a_row(name, text):
    frame = read(name, text)
    assert (frame["title"].to_list(), frame["abstract"].to_list()) == (TITLES, ABSTRACTS)


def test_no_value_is_lost():
    assert "UK - based" in read("a.ris", TWO.replace("forty ", "\nUK - based "))["abstract"][0]
    more = "SN  - 1\nSN  - 2\nKW  - sleep\nwork\nUR  - http://a.example/?x;y\nU2  - L37\nER  -"
    row = read("refs.ris", TWO.replace("ER  -", more, 1), "utf-16").row(0, named=True)
    assert [row[name] for name in ("issn", "keywords", "urls", "U2")] == [
        *("1\n2", "sleep\nwork", "http://a.example/?x;y", "L37")
    ]
    row = read("refs.nbib", PUBMED).row(0, named=True)
    assert [row[name] for name in ("accession_number", "year", "doi", "authors", "keywords")] == [
        *("101", "2019", "10.1000/sleep", "First, A\nSecond, B", "Sleep\nnurses")
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TWO.removesuffix("ER  - \n"), "line 6 has no end"),
        (TWO.replace("ER  - \n", "", 1), "line 1 has no end"),
        (TWO.replace("\n\nTY  - JOUR", "\n"), "line 6 is in no reference"),
        ("a,b\n1,2\n", "no line starts a reference"),
    ],
)
def test_a_reference_that_would_be_lost_is_refused(text, cause):
    with pytest.raises(nl.NextlabelError, match=cause):
        read("refs.ris", text)


def review(decisions=()):
    """Forty references, of which the even ones are about sleep."""
    with Path("refs.ris").open("w") as file:
        for at in range(40):
            topic = ("sleep in nurses", "moss on walls")[at % 2]
            note = f"N1  - {decisions[at]}\n" if at < len(decisions) else ""
            file.write(
                f"TY  - JOUR\nTI  - On {topic}, part {at}\nAU  - First, A\nAU  - Second, B\n"
            )
            file.write(f"AB  - We study {topic} <{at}>.\nKW  - word\nU2  - L{at}\n{note}ER  - \n\n")


def as_asreview_reads(path):
    """By the first note that holds one of its marks."""
    marks = {"ASReview_relevant": 1, "ASReview_irrelevant": 0, "ASReview_not_seen": None}
    each = (one["notes"] for one in rispy.loads(Path(path).read_text()))
    return [next(marks[mark] for note in notes for mark in marks if mark in note) for notes in each]


@pytest.mark.parametrize(
    ("options", "yes", "no"),
    [
        ({}, "relevant", "irrelevant"),
        ({"find": "relevant"}, "relevant", "irrelevant"),
        ({"find": "trial"}, "trial", "not trial"),
        ({"classes": ["exclude", "maybe", "include"]}, "include", "exclude"),
    ],
)
def test_asreviews_decisions_are_labels_and_are_not_learnt_from(options, yes, no):
    review(["ASReview_relevant. Good one", "<p>ASReview_irrelevant</p>", "ASReview_not_seen"])
    learner = nl.Learner.from_file("refs.ris", **options)
    assert learner.labels == {0: yes, 1: no}
    assert [one.name for one in learner.columns if one.kind != "unused"] == ["title", "abstract"]
    assert learner.rows([0, 1])["notes"].to_list() == ["Good one", None]


def test_a_guess_neither_leaves_nor_comes_back_as_a_decision(cli):
    review()
    learner = nl.Learner.from_file("refs.ris", find="include", classes=["include", "exclude"])
    learner.tell(range(6), told := ["include", "exclude"] * 3)
    assert learner.export("out.ris") == {"person": 6, "model": 34}
    assert as_asreview_reads("out.ris") == [1, 0] * 3 + [None] * 34
    text = Path("out.ris").read_text()
    words = [one["keywords"] for one in rispy.loads(text)]
    assert words[0] == ["word", "nextlabel: include"]
    assert words[6] == ["word", "nextlabel guess: include"]

    again = nl.Learner.from_file("out.ris")
    assert again.labels == dict(enumerate(told))
    assert again.rows(range(40)).drop("decision").equals(learner.rows(range(40)))
    assert "0 new labels, 6 already known" in cli("tell", "refs.nextlabel", "out.ris").out
    cli("add", "refs.nextlabel", "out.ris", fails="nextlabel tell")

    # ASReview decides one reference and changes another, and a third gets a tag in Zotero.
    parts = text.split("\n\n")
    parts[0] = parts[0].replace("ASReview_relevant", "ASReview_irrelevant")
    parts[6] = parts[6].replace("ASReview_not_seen", "ASReview_relevant")
    parts[8] = parts[8].replace("nextlabel guess: include", "nextlabel: exclude")
    parts[8] = parts[8].replace("N1  - nextlabel", "N1  - <p>nextlabel").replace("}\n", "}</p>\n")
    Path("back.ris").write_text("\n\n".join(reversed(parts)))
    cli("tell", "refs.nextlabel", "back.ris")
    assert learner.labels == dict(enumerate(told)) | {0: "exclude", 6: "include", 8: "exclude"}
    assert [one["guess_shown"] for one in learner.history if one["id"] in (6, 8)] == [True, True]


def test_a_table_goes_to_ris_and_back_with_its_ids_and_cells(write_csv):
    rows = [
        {"key": f"0{at}", "title": f"Part {at}", "abstract": "ER  - x", "more": "ASReview_relevant"}
        for at in range(3)
    ]
    learner = nl.Learner.from_file(write_csv("t.csv", rows), id="key", classes=["a", "b", "c"])
    learner.tell(["01"], ["c"])
    learner.export("out.ris", guesses=False)
    assert "ASReview_" not in Path("out.ris").read_text()
    again = nl.Learner.from_file("out.ris")
    assert again.labels == {"01": "c"}
    assert again.rows(["00", "01", "02"])[list(rows[0])].to_dicts() == rows


def test_references_from_another_database_are_added(cli):
    review()
    Path("more.nbib").write_text(PUBMED)
    cli("init", "refs.ris", "--find", "relevant")
    assert "2 new" in cli("add", "refs.nextlabel", "more.nbib").out
    assert "0 new, 0 changed, 2 known" in cli("add", "refs.nextlabel", "more.nbib").out
    assert list(cli("ask", "refs.nextlabel", "-k", 1).rows[0])[2:-1] == [
        "title",
        "abstract",
        "authors",
    ]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('{"text": "a", "n": 1}\n{"text": "b", "n": 2}\n', ["text", "n"]),
        ('[\n {"text": "a"},\n {"text": "b"}\n]', ["text"]),
        ("id\ttext\n1\tone thing\n2\tanother\n", ["id", "text"]),
        ("PT\tTI\tAB\nJ\tSleep\tIt helps.\t\nJ\tRest\tIt may.\t\n", ["PT", "TI", "AB"]),
        ("id\ttext\tnote\n1\tone thing\n2\tanother\tlate\n", ["id", "text", "note"]),
        ('text,label\n"one, two",a\nthree,b\n', ["text", "label"]),
        ("To O\nOslo B-city\n\nHello O\n", ["text", "label"]),
        ("Hello, world\nGood day, sir\n", ["text"]),
        ("[urgent] it broke\n{name} is wrong\n", ["text"]),
        ("TY - thanks\nsee you\n", ["text"]),
        ("\tindented\n\tlines\n", ["text"]),
    ],
)
def test_a_txt_file_is_read_as_what_it_holds(text, columns):
    frame = read("rows.txt", text)
    assert (len(frame), frame.columns) == (2, columns)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("%0 Journal Article\n%T Sleep\n", "EndNote"),
        ("@article{a,\n  title={Sleep},\n}\n", "BibTeX"),
        ("1. J Sleep. 2019;1:2.\n\nSleep.\n\nPMID: 101\n", "PubMed's summaries"),
        ('<?xml version="1.0"?>\n<rows/>\n', "XML"),
        ("__label__a one\n__label__b two\n", "fastText"),
        ("ham\tsee you\nspam\twin now\nham\tok then\n", "--sep tab"),
        ("i feel fine;joy\ni feel low;sadness\nso cross;anger\n", "--sep ';'"),
    ],
)
def test_a_txt_file_of_another_format_is_not_split_into_lines_unasked(text, cause):
    with pytest.raises(nl.NextlabelError, match=cause):
        read("rows.txt", text)
    lines = read("rows.txt", text, sep="none", header_row=0)["text"].to_list()
    assert lines == list(filter(None, text.splitlines()))


@pytest.mark.parametrize("name", ["savedrecs.txt", "savedrecs.ciw"])
def test_web_of_sciences_plain_text(name):
    one = (
        "PT J\nAU First, A\n   Second, B\nTI Sleep and\n   memory\nAB It helps.\nDI 10.1/a\nER\n\n"
    )
    frame = read(name, f"FN Clarivate\nVR 1.0\n{one}PT J\nTI Rest\nTC 3\nER\n\nEF")
    assert frame["title", "abstract", "authors", "doi", "wos_tc"].rows() == [
        ("Sleep and memory", "It helps.", "First, A\nSecond, B", "10.1/a", None),
        ("Rest", None, None, None, "3"),
    ]


def test_a_folder_of_texts_has_a_row_for_each(cli):
    files = {"bug/1.txt": "It crashed.\n\nTwice.", "billing/2": "Café bill", "new.md": "Hello"}
    for name, text in (files | {"README.md": "About", ".hidden.txt": "x", "a.pdf": "x"}).items():
        (path := Path("mail", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode("utf-16" if "billing" in name else "utf-8"))
    learner = nl.Learner.from_file("mail", label="folder")
    assert dict(learner.export(guesses=False)["file", "text"].rows()) == files
    assert learner.labels == {0: "billing", 1: "bug"}
    cli("init", "mail", "-p", "blind", "--audit", 0)
    assert list(cli("ask", "blind", "-k", 1).rows[0]) == ["nl_id", "nl_label", "text", "nl_project"]

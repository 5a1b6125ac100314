import datetime as dt
import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

import nextlabel as nl
from nextlabel.features import ngrams as hashed
from nextlabel.features.archive import save_object
from nextlabel.features.corpus import Corpus
from nextlabel.features.dates import parse_dates
from nextlabel.features.encoders.choice import is_english
from nextlabel.features.numbers import parse_numbers
from nextlabel.features.roles import ColumnRoles
from nextlabel.tasks.base import new_task
from nextlabel.tasks.regression.answers import with_decimal_points

AMOUNTS = [1234.5, -12.25, 3.0, 45678.75, 0.5, 99.0]
DAYS = [dt.date(2024, 1, 31) + dt.timedelta(17 * step) for step in range(6)]


def table_of(cells, **options):
    return Corpus.of(pl.DataFrame({"x": cells}), **options).features.take().table


def swapped(text):
    return text.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "spell",
    [
        str,
        "{:,.2f}".format,
        "{:.6e}".format,
        " {} kg ".format,
        "${:,.2f}".format,
        lambda x: swapped(f"{x:,.2f}"),
        lambda x: swapped(f"{x:,.2f}".replace(",", "\u00a0")),
        lambda x: f"({-x})" if x < 0 else str(x),
        lambda x: f"{-x}-" if x < 0 else str(x),
        lambda x: str(x).replace("-", "\u2212"),
    ],
)
def test_numbers_however_they_are_spelt(spell):
    np.testing.assert_allclose(table_of([spell(x) for x in AMOUNTS]), table_of(AMOUNTS), atol=1e-6)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"),
        *("%Y-%m-%dT%H:%M:%SZ", "%d/%b/%y", "%d%b%Y", "%Y-%b-%d", "%A, %B %d, %Y", "%a %m/%d/%Y"),
    ],
)
def test_dates_however_they_are_spelt(spelling):
    np.testing.assert_array_equal(
        table_of([day.strftime(spelling) for day in DAYS]), table_of(DAYS)
    )


@pytest.mark.parametrize(
    "spelling",
    [
        "%d/%b/%y %I:%M %p",
        "%b %d, %Y at %I:%M\u202f%p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%d/%b/%Y:%H:%M:%S +0200",
        "%Y-%m-%d %H:%M:%S,000",
        "%d.%m.%Y, %H:%M",
    ],
)
def test_times_however_they_are_spelt(spelling):
    times = [
        dt.datetime(1999, 12, 31, 0, 5) + dt.timedelta(40 * at, 21_660 * at) for at in range(9)
    ]
    texts = pl.Series([time.strftime(spelling) for time in times])
    assert parse_dates(texts, None).to_list() == times
    np.testing.assert_array_equal(table_of(texts), table_of(times))


@pytest.mark.parametrize(
    "text",
    ["12", "1.5.2", "10.0.0.1", "May 2024", "May 3", "2024-13-01", "03/25/2024", "Paid 3 May 2024"],
)
def test_no_part_of_a_date_is_made_up(text):
    assert parse_dates(pl.Series([text]), "day-first").to_list() == [None]


def test_texts_that_mention_dates_are_texts():
    texts = [f"the bill of 0{at}/02/2024 is wrong" for at in range(1, 9)] + ["01/02/2024"]
    assert Corpus.of(texts).recipe.columns[0].kind == "text"


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[("₹5", 5), ("5 €", 5), ("-$5", -5), ("($1,234.50)", -1234.5), ("1.234,5", 1234.5)],
        *[("1,23,456.5", 123_456.5), ("1\u2019234.5", 1234.5), ("0,125", 0.125), ("1.234", 1.234)],
        *[("1 234,567", 1234.567), ("3 4", None), ("10²", None), ("(12", None), ("1,2,3", None)],
    ],
)
def test_an_answer_is_read_as_a_cell_is(text, number):
    assert (
        parse_numbers(pl.Series([text]), ".").to_list()
        == [new_task("number").find(text)]
        == [number]
    )


@pytest.mark.parametrize("text", ["5k", "12%", "14:05", "1,234", "$1,234"])
def test_an_answer_that_could_mean_two_things_is_refused(text):
    assert new_task("number").find(text) is None
    assert with_decimal_points([text, "1.5"]) == [text, "1.5"]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Fattura sbagliata", "Pacco perso"], False),
        (["Pakket kwijt", "Verkeerde factuur", "Kan niet inloggen"], False),
        (["Pacco perso", "", "", "", "12"], False),
        (["Wrong invoice", "Lost parcel", "Login broken", "App crashes", "Refund please"], True),
        (["Sony WH-1000XM5", "USB-C cable 2m", "SKU-20931", "https://example.com/a/9f3c"], True),
        (["Where is my bill?"] * 9 + ["Wo ist meine Rechnung?"], True),
        ([], True),
    ],
)
def test_the_language_of_short_texts(texts, expected):
    assert is_english(texts) is expected


def test_dates_saved_as_spreadsheet_day_numbers():
    serials = pl.DataFrame({"created": [(day - dt.date(1899, 12, 30)).days for day in DAYS]})
    np.testing.assert_array_equal(Corpus.of(serials).features.take().table, table_of(DAYS))


def test_ambiguous_dates_are_not_guessed():
    texts = ["01/02/2024", "03/01/2024", "02/04/2024"]
    with pytest.raises(nl.NextlabelError, match=r"01/02/2024.*--dates"):
        table_of(texts)
    expected = table_of([dt.date(2024, 2, 1), dt.date(2024, 1, 3), dt.date(2024, 4, 2)])
    np.testing.assert_array_equal(table_of(texts, roles=ColumnRoles(dates="day-first")), expected)


def test_missing_numbers_get_the_mean_and_a_flag():
    np.testing.assert_allclose(
        table_of(["1", "n/a", "3", None, "2"]),
        [[-(1.5**0.5), 0], [0, 1], [1.5**0.5, 0], [0, 1], [0, 0]],
        atol=1e-6,
    )


def test_each_column_gets_its_kind_or_a_reason(tickets, caplog):
    texts, labels = tickets
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "text": texts,
            "size": random.normal(size=300),
            "plan": pd.Categorical(random.choice(["free", "paid", None], 300)),
            "zip": random.choice(["01234", "04321"], 300),
            "when": pd.date_range("2024-01-01", periods=300, tz="Europe/Oslo"),
            "vector": list(random.normal(size=(300, 4))),
            "n": random.permutation(300),
            "ref": [str(uuid.UUID(bytes=random.bytes(16))) for _ in texts],
            "topic": labels,
            "coded": [len(label) for label in labels],
            "same": 1,
            "nothing": None,
        }
    )
    corpus = Corpus.of(frame, classes=sorted(set(labels)), labels=pl.Series(labels))
    assert [c.remark if c.kind == "unused" else c.kind for c in corpus.recipe.columns] == [
        *("text", "number", "category", "category", "date", "vector"),
        *(
            "it counts the rows",
            "it looks like an id",
            "it may copy the label",
            "it may copy the label",
        ),
        *("it never varies", "it is empty"),
    ]
    assert "Leaving out 'topic', 'coded': it may copy the label." in caplog.text
    features = corpus.features.take()
    np.testing.assert_allclose(features.vectors[:, -4:], np.stack(frame["vector"]), rtol=1e-6)
    again = corpus.like(frame.iloc[5:8, ::-1]).features.take()
    np.testing.assert_array_equal(again.matrix(), features[5:8].matrix())


def test_a_yes_no_column_is_no_copy_of_yes_no_classes():
    frame = pl.DataFrame({"housing": ["yes", "no"] * 10, "age": [30, 41, 52, 63] * 5})
    kinds = [column.kind for column in Corpus.of(frame, classes=["yes", "no"]).recipe.columns]
    assert kinds == ["category", "number"]


def test_text_without_spaces_has_words():
    words = Corpus.of(["我想退款给我", "请退款", "程序崩溃了"]).features.take().sparse
    similarity = (words @ words.T).toarray()
    assert similarity[0, 1] > 2 * similarity[0, 2]


def test_the_cache_is_used_and_can_be_deleted_or_damaged(cli, project):
    def features():
        return nl.open(project).store.corpus.features.take().vectors.copy()

    first = features()
    (stored,) = Path(project).glob("cache/features-*")
    found = nl.open(project).store.corpus.features.take()
    save_object(other := Path("other"), replace(found, vectors=0 * first))
    del found
    stored.write_bytes(whole := other.read_bytes())
    assert not features().any()
    middle = len(whole) // 2
    for damaged in (b"", b"damaged", whole[:middle], whole[:middle] + b"?" + whole[middle + 1 :]):
        stored.write_bytes(damaged)
        np.testing.assert_array_equal(features(), first)


def test_given_features_are_what_the_model_learns_from(cli, write_csv, blobs):
    X, y = blobs
    write_csv(
        "f.csv", [{"name": "same", "y": label if at < 60 else ""} for at, label in enumerate(y)]
    )
    np.save("short.npy", X[:5])
    cli("init", "f.csv", "--features", "short.npy", fails="features for 5 rows")
    np.save("x.npy", X)
    cli("init", "f.csv", "--label", "y", "--features", "x.npy")
    exported = [int(row["nl_label"]) for row in cli("export", "f.nextlabel").rows]
    assert np.mean(exported == y) > 0.85
    cli("predict", "f.nextlabel", "f.csv", fails="--features")
    assert len(cli("predict", "f.nextlabel", "f.csv", "--features", "x.npy").rows) == 400


def test_ngrams_are_those_of_scikit_learn(tickets):
    texts = [*tickets[0] * 2, "", "Ünï CÖDE, 日本語!", "a a a a", "x" * 999 + " नमस्ते 😀"]
    hashing = HashingVectorizer(
        token_pattern=hashed.TOKEN,
        ngram_range=(1, 2),
        n_features=hashed.WIDTH,
        alternate_sign=False,
        binary=True,
        dtype=np.float32,
    )
    theirs = hashing.transform(hashed.START + text for text in texts)
    assert abs(hashed.ngrams(texts) - theirs).max() == 0
    assert hashed.ngrams([]).shape == (0, hashed.WIDTH)

"""A project that was made in Python grows, and goes on with its pool in another order."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import nextlabel as nl
from nextlabel.data.containers import as_dense, is_matrix, take
from nextlabel.features.frames import as_frame

CONTAINERS = {
    "array": lambda X, texts: X,
    "sparse": lambda X, texts: sparse.csr_matrix(X),
    "texts": lambda X, texts: texts,
    "records": lambda X, texts: [{"body": text} for text in texts],
    "pandas": lambda X, texts: pd.DataFrame({"body": texts, 3: X[:, 0].astype("f4")}),
    "indexed": lambda X, texts: pd.DataFrame({"body": texts}, [f"t{at}" for at in range(300)]),
    "series": lambda X, texts: pd.Series(texts, name="body"),
    "polars": lambda X, texts: pl.DataFrame({"body": texts, "size": X[:, 0]}),
    "polars series": lambda X, texts: pl.Series("body", texts),
}
anywhere = pytest.mark.parametrize("path", [None, "p"])


def refused(words):
    return pytest.raises(nl.NextlabelError, match=words)


def cells(rows):
    return as_dense(rows).tolist() if is_matrix(rows) else as_frame(rows).rows()


def ids_of(pool):
    return np.array(pool.index if hasattr(pool, "iloc") else range(300))


@pytest.fixture
def y(tickets):
    return np.array(tickets[1])


@pytest.fixture(params=CONTAINERS)
def pool(request, tickets, y):
    X = np.random.default_rng(0).standard_normal((300, 3)) + 5 * (y[:, None] == np.unique(y))
    return CONTAINERS[request.param](X, tickets[0])


@pytest.fixture
def frame(tickets):
    return pd.DataFrame({"body": tickets[0]}, [f"t{at}" for at in range(300)])


@anywhere
def test_added_rows_are_asked_about_and_predicted(pool, y, path):
    learner, ids = nl.Learner(take(pool, slice(200)), path=path), ids_of(pool)
    learner.tell(ids[:40], y[:40])
    assert len(learner.predict()) == 200
    added = learner.add(take(pool, slice(190, 300)))
    assert (added.new, added.changed, added.known) == (100, 0, 10)
    assert learner.add(take(pool, slice(190, 300))).known == 110
    assert type(learner.rows(ids)) is type(pool) or sparse.issparse(pool)
    for one in [learner, *([nl.open(path)] if path else [])]:
        assert cells(one.rows(ids)) == cells(pool)
        assert one.labels == dict(zip(ids[:40].tolist(), y[:40], strict=True))
        assert np.mean(one.predict()[200:] == y[200:]) > 0.85
    assert set(learner.ask(300)) == set(ids[40:])


def test_a_path_resumes_a_pool_that_has_grown(pool, y):
    first, ids = take(pool, slice(200)), ids_of(pool)
    nl.Learner(first, path="p").tell(ids[:40], y[:40])
    for again in (pool, pool, first):
        learner = nl.Learner(again, path="p")
        assert (learner.status().rows, len(learner.labels)) == (300, 40)
        assert cells(learner.rows(ids)) == cells(pool)
    with refused("other rows"):
        nl.Learner(take(pool, slice(1, 300)), path="p")


@anywhere
def test_features_and_labels_come_with_the_rows(tickets, y, path):
    texts, X = tickets[0], sparse.csr_array((y[:, None] == np.unique(y)).astype(float))
    learner = nl.Learner(texts[:200], features=X[:200], classes=np.unique(y), path=path)
    for wrong, words in ((None, "made with --features"), (np.ones((100, 2)), "3 features")):
        with refused(words):
            learner.add(texts[200:], features=wrong)
    with refused("Row 1: 'zebra'"):
        learner.add(texts[200:202], features=X[200:202], label=["bug", "zebra"])
    assert len(learner.export(guesses=False)) == 200
    added = learner.add(texts[190:], features=X[190:].toarray(), label=y[190:])
    assert (added.new, added.known, learner.status().imported) == (100, 10, 110)
    assert (learner.predict() == y).all()


@anywhere
def test_a_changed_row_loses_its_label(frame, y, path):
    learner = nl.Learner(frame, path=path)
    learner.tell(frame.index[:30], y[:30])
    added = learner.add(pd.DataFrame({"body": "now about something else"}, ["t3"]))
    assert (added.changed, added.changed_labelled, "t3" in learner.labels) == (1, ["t3"], False)
    assert learner.export().loc["t3", "body"] == "now about something else"
    with refused("most of the known ids"):
        learner.add(frame[:50].set_axis(frame.index[50:100]))
    learner.add(frame)
    assert learner.labels["t3"] == y[3]


@anywhere
def test_an_index_that_only_counts_rows_overwrites_none(tickets, path):
    frame = pd.DataFrame({"body": tickets[0]})
    learner = nl.Learner(frame[:100], path=path)
    assert learner.add(frame[100:150].reset_index(drop=True)).new == 50
    with refused("an index of their own"):
        learner.add(frame[200:].reset_index(drop=True)[3:5])
    assert learner.add(frame[290:]).new == 10
    expected = frame.loc[[*range(150), *range(290, 300)]]
    for one in [learner, *([nl.open(path)] if path else [])]:
        pd.testing.assert_frame_equal(one.export(guesses=False)[["body"]], expected)


@anywhere
def test_a_file_joins_a_pool_in_the_pools_types(blobs, path):
    X, y = blobs
    frame = pd.DataFrame(X.round(3), columns=list("abcde"))
    learner = nl.Learner(frame[:300], model=LogisticRegression(), path=path)
    frame[300:].assign(truth=y[300:]).to_csv("more.csv", index=False)
    assert learner.add("more.csv", label="truth").told.labelled == 100
    pd.testing.assert_frame_equal(learner.rows(range(400)), frame, check_index_type=False)
    assert np.mean(learner.predict().astype(int) == y) > 0.85


def test_the_command_adds_to_a_programs_project_and_a_program_to_the_commands(cli, project, frame):
    nl.Learner(frame[:200], path="p")
    frame[200:].to_csv("more.csv", index_label="name")
    cli("add", "p", "more.csv", fails="Name the column that has them")
    assert "100 new" in cli("add", "p", "more.csv", "--id", "name").out
    pd.testing.assert_frame_equal(nl.open("p").rows(frame.index), frame)
    nl.open(project).add(pd.DataFrame({"id": ["new"], "text": ["a refund"]}))
    assert cli("export", project).rows[-1]["nl_id"] == "new"


@pytest.mark.parametrize("ids", ["index", "numbers", "column"])
def test_the_same_ids_in_another_order_resume(frame, y, ids):
    options = {"path": "p", "audit": 0.3, "group": np.arange(300) // 2}
    pool = frame if ids == "index" else frame.reset_index(drop=True)
    names = np.array(pool.index)
    if ids == "column":
        pool, options["id"] = pl.DataFrame({"key": names, "body": frame["body"].tolist()}), "key"
    first, truth = nl.Learner(pool, **options), dict(zip(names.tolist(), y, strict=True))
    first.tell(asked := first.ask(120), [truth[name] for name in asked])
    order = np.random.default_rng(0).permutation(300)
    again = nl.Learner(take(pool, order), **options | {"group": options["group"][order]})
    assert again.labels == first.labels
    np.testing.assert_array_equal(again.predict(), first.predict()[order])
    np.testing.assert_allclose(again.predict_proba(), first.predict_proba()[order])
    assert cells(again.export()) == cells(take(first.export(), order))
    again.export("out.parquet")
    assert pl.read_parquet("out.parquet")["nl_id"].to_list() == names[order].tolist()
    assert again.estimate(systems={"right": y[order]}).systems["right"].value == 1


def test_new_ids_among_the_old_are_added_with_their_groups_and_features(frame, y):
    X, groups = (y[:, None] == np.unique(y)).astype(float), np.arange(300) % 100
    first = nl.Learner(frame[:200], features=X[:200], group=groups[:200], path="p")
    first.tell(frame.index[:30], y[:30])
    with refused("groups were given row by row"):
        first.add(frame[200:], features=X[200:])
    order = np.random.default_rng(0).permutation(300)
    again = nl.Learner(frame.iloc[order], features=X[order], group=groups[order], path="p")
    assert (again.predict() == y[order]).all()
    stored = nl.open("p").export()["nl_id"].str[1:].astype(int)
    np.testing.assert_array_equal(again.ledger.state.groups, stored % 100)
    with refused("other features"):
        nl.Learner(frame.iloc[order], features=X, path="p")


def test_resuming_takes_another_encoder_and_other_columns(frame):
    frame = frame.assign(size=np.arange(300) % 7)
    nl.Learner(frame, encoder="none", path="p").ask(3)
    with refused("no-such-folder"):
        nl.Learner(frame, encoder="./no-such-folder", path="p")
    learner = nl.Learner(frame, ignore=["size"], path="p")
    assert [column.kind for column in learner.columns] == ["text", "unused"]


def test_a_changed_row_leaves_a_certificate_in_memory(frame, y):
    learner, truth = nl.Learner(frame), pd.Series(y, frame.index)
    learner.tell(truth[:60])
    assert learner.certify(0.7, oracle=lambda rows: truth[rows.index]).shown
    name = learner.export().query("nl_certified == True").index[0]
    learner.add(pd.DataFrame({"body": "now about something else"}, [name]))
    assert not learner.export().loc[name, "nl_certified"]

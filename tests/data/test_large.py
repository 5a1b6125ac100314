"""Pools that are read in place, or lie on other machines, give the picks of a pool in memory."""

import os
import signal
from contextlib import nullcontext
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from sklearn.linear_model import LogisticRegression

import nextlabel as nl
from nextlabel.data import memmap as mapped
from nextlabel.data import parquet_rows
from nextlabel.data import pool as pools
from nextlabel.data.dask_rows import DaskRows
from nextlabel.data.linalg import squared_distances
from nextlabel.learner import select as arguments
from nextlabel.models.linear import LinearHead
from nextlabel.query import round as rounds
from nextlabel.query.scores.uncertainty import margin
from nextlabel.query.strategy import names

STRATEGIES = [name + ",find=1" * (name == "relevance") for name in names()]
STRATEGIES += ["margin+facility", "margin+sampled", "margin+cluster", "margin+dpp"]
STRATEGIES += ["margin,explore=0.3,calibrate=temperature", "margin,density=1"]


@pytest.fixture(scope="module")
def case():
    random = np.random.default_rng(0)
    y = random.integers(3, size=30_000)
    X = (random.standard_normal((len(y), 6)) + 2 * np.eye(6)[y]).astype(np.float32)
    known = {"X_labelled": X[:60], "y_labelled": y[:60], "exclude": range(60)}
    return X, y, known | {"model": LogisticRegression().fit(X[:60], y[:60])}


@pytest.fixture
def sifted(monkeypatch):
    """Treat 30,000 rows as a pool too large to score at once."""
    monkeypatch.setattr(rounds, "MOST_CANDIDATES", 5000)
    monkeypatch.setattr(arguments, "MOST_CANDIDATES", 5000)
    monkeypatch.setattr(rounds, "MOST_SAMPLED", 3000)
    monkeypatch.setattr(pools, "MOST_SPAN_ROWS", 2500)


def as_folder(frame, ends=(7, 9000, 9000, 21_000), name="parts"):
    Path(name).mkdir()
    for at, (start, stop) in enumerate(zip((0, *ends), (*ends, len(frame)), strict=True)):
        frame[start:stop].write_parquet(f"{name}/part-{at + 8}.parquet", row_group_size=2000)
    return name


@given(st.lists(st.lists(st.integers(0, 49), max_size=30), max_size=4), st.integers(1, 50))
def test_lazy_rows_take_what_an_array_does(takes, chunk):
    X = np.arange(100).reshape(50, 2)
    rows = DaskRows(da.from_array(X, (chunk, 1)))
    for where in [*(np.array(some, int) for some in takes), slice(3, 41)]:
        assert np.array_equal(rows[where], X[where])


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("is_sifted", [False, True])
def test_every_container_gives_the_same_picks(case, strategy, is_sifted, request):
    X, _, known = case
    if is_sifted:
        request.getfixturevalue("sifted")
    folder = as_folder(pl.DataFrame({"vector": X}))
    picks = nl.select(X, 12, strategy=strategy, **known).tolist()
    assert len(set(picks) - set(range(60))) == 12
    for pool in (folder, da.from_array(X, (4001, 2))):
        assert nl.select(pool, 12, strategy=strategy, **known).tolist() == picks


@pytest.mark.parametrize("strategy", ["margin", "bald", "margin+sampled", "margin+cluster"])
def test_sifting_loses_nothing_where_the_rule_takes_the_best(case, strategy, request):
    X, _, known = case
    X = np.concatenate([X[:20_000], X[:10_000].round()])  # with ties and copies
    known = known | {"exclude": np.arange(len(X)) % 3 == 0}
    exact = nl.select(X, 40, strategy=strategy, **known)
    request.getfixturevalue("sifted")
    assert set(nl.select(X, 40, strategy=strategy, **known)) == set(exact)


def test_drawn_shortlists_lose_little(case, request):
    X, _, known = case
    X = np.concatenate([X * scale for scale in (1, 1.1, 1.2, 1.3, 1.4)])
    doubt, some = margin(known["model"].predict_proba(X)), slice(None, None, 15)

    def measures():
        def gaps(strategy, seed):
            picks = nl.select(X, 50, strategy=strategy, seed=seed, **known)
            return squared_distances(X[some], X[np.r_[picks, :60]]).min(axis=1)

        badge = [doubt[nl.select(X, 200, strategy="badge", seed=s, **known)] for s in range(4)]
        cover = [gaps("margin+facility", seed) @ doubt[some] for seed in range(2)]
        return np.mean(badge), np.mean(cover), np.quantile(gaps("coreset", 0), 0.999)

    exact = measures()
    request.getfixturevalue("sifted")
    assert measures() == pytest.approx(exact, rel=0.08)


def test_a_pool_of_copies_still_fills_a_batch(case, sifted):
    X = np.tile(case[0][:3], (3000, 1))
    picks = nl.select(X, 10, model=case[2]["model"], strategy="margin")
    assert (len(set(picks)), set(picks[:3] % 3)) == (10, {0, 1, 2})


def test_a_memory_map_is_released_without_harm(case, monkeypatch):
    monkeypatch.setattr(mapped, "LARGE_BYTES", 0)
    monkeypatch.setattr(mapped, "GATHERED_BYTES", 50_000)
    X, _, known = case
    picks = nl.select(X, 12, strategy="badge", **known).tolist()
    np.save("x.npy", X)
    assert nl.select("x.npy", 12, strategy="badge", **known).tolist() == picks
    for mode in ("c", "r+"):
        changed = np.load("x.npy", mode)
        changed[100:] *= 2
        nl.select(changed, 12, strategy="badge", **known)
        assert np.array_equal(changed[100:], 2 * X[100:])


def test_bad_files_are_named(case):
    X, _, known = case
    frame = pl.DataFrame(X).with_columns(column_2=pl.Series(X[:, 2]).scatter(25_000, np.inf))
    with pytest.raises(nl.NextlabelError, match="Row 25000, column 'column_2'"):
        nl.select(as_folder(frame), 5, model=known["model"], strategy="margin")
    frame.drop("column_1").write_parquet("parts/part-99.parquet")
    with pytest.raises(nl.NextlabelError, match=r"part-99.parquet differs .* 'column_1'"):
        nl.select("parts", 5)
    Path("parts/part-99.parquet").write_text("no")
    with pytest.raises(nl.NextlabelError, match=r"part-99\.parquet is not readable"):
        nl.select("parts", 5)


@pytest.fixture(scope="module")
def cluster():
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, **options) as cluster:
        yield cluster


def test_two_workers_give_the_same_picks_also_when_one_is_killed(case, cluster, sifted):
    X, _, known = case
    mark, driver = Path("killed").absolute(), os.getpid()

    def fatal_once(block, block_id=None):
        if block_id[0] == 4 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    def on_workers_only(proba):
        assert os.getpid() != driver or len(proba) == 1
        return margin(proba)

    frame = pd.DataFrame(X)
    with Client(cluster):
        for strategy in ("margin", "margin+facility", "badge"):
            picks = nl.select(X, 20, strategy=strategy, **known).tolist()
            mark.unlink(missing_ok=True)
            deadly = da.from_array(X, (3333, 6)).map_blocks(fatal_once, meta=X[:0])
            for pool in (deadly, da.from_array(X, (17_000, 3)).persist()):
                assert nl.select(pool, 20, strategy=strategy, **known).tolist() == picks
            assert mark.exists()
        picks = nl.select(frame, 20, strategy="margin", **known).tolist()
        pool = dd.from_pandas(frame, npartitions=7)
        assert nl.select(pool, 20, strategy=on_workers_only, **known).tolist() == picks


def mixed_frame(size=400):
    at = np.arange(size)
    return pd.DataFrame(
        {
            "key": at % 7,
            "text": [f"row w{n}" for n in at],
            "kind": pd.Categorical(at % 3),
            "when": pd.to_datetime(at, unit="D", utc=True),
            "gaps": pd.array(np.where(at % 5, at, None), "Int64"),
            "vector": list(np.random.default_rng(0).random((size, 3))),
        }
    )


@pytest.mark.parametrize("is_spread", [False, True])
def test_a_shuffled_collection_is_refused_until_it_is_persisted(cluster, is_spread):
    with (
        Client(cluster) if is_spread else nullcontext(),
        dask.config.set({"dataframe.convert-string": False}),
    ):
        frame = dd.from_pandas(mixed_frame(), npartitions=4)
        merged = frame.merge(frame[["text"]], on="text")
        shuffled = [merged, frame.shuffle("key"), frame.sort_values("key"), frame.set_index("key")]
        for pool in (*shuffled, merged["text"], merged[["key"]].values):
            with pytest.raises(nl.NextlabelError, match=r"from a shuffle.*\.persist"):
                nl.select(pool, 5, strategy="random")
        rows = DaskRows(kept := merged.persist())
        for _ in range(2):
            assert rows[:]["text"].tolist() == kept["text"].compute().tolist()


def test_a_random_collection_is_refused_at_once():
    frame = dd.from_pandas(mixed_frame()[["key", "text"]], npartitions=4)
    noise = da.zeros((99, 2), chunks=40).map_blocks(lambda block: default_rng().random(block.shape))
    drawn = [frame.map_partitions(pd.DataFrame.sample, frac=share) for share in (0.5, 1)]
    for pool in (noise, *drawn, drawn[1]["text"]):
        with pytest.raises(nl.NextlabelError, match="other rows than at its first read"):
            nl.select(pool, 5, strategy="random")


@pytest.mark.parametrize("column", mixed_frame().columns)
def test_two_cells_that_swap_are_noticed(column):
    source = mixed_frame()
    with dask.config.set({"dataframe.convert-string": False}):
        rows = DaskRows(dd.from_map(lambda at: source[at : at + 100].copy(), range(0, 400, 100)))
    assert rows[:]["text"].tolist() == source["text"].tolist()
    source[column] = source[column].array[np.r_[:398, 399, 398]]
    with pytest.raises(nl.NextlabelError, match="other rows"):
        rows[300:]


@pytest.mark.parametrize("change", [np.flipud, lambda X: X[:-1]])
def test_a_learner_stops_when_its_source_file_changes(blobs, change):
    np.save("x.npy", blobs[0])
    load = dask.delayed(np.load)(Path("x.npy").absolute())
    learner = nl.Learner(da.from_delayed(load, blobs[0].shape, float), path="p")
    np.save("x.npy", change(blobs[0]))
    with pytest.raises(nl.NextlabelError, match="its source has changed"):
        learner.rows([3])
    assert np.array_equal(nl.open("p").rows([3]), blobs[0][[3]])


@pytest.mark.parametrize("cells", [700, 4000, 20_000])
def test_long_reads_give_each_block_its_rows_wherever_they_end(case, sifted, monkeypatch, cells):
    monkeypatch.setattr(parquet_rows, "SLICE_CELLS", cells)
    rows = parquet_rows.ParquetRows.at(Path(as_folder(pl.DataFrame(case[0]))))
    assert np.array_equal(pools.Pool(rows).map(pl.DataFrame.to_numpy), case[0])


def test_infinity_in_a_large_pool_is_named_by_its_row(case, sifted):
    X = case[0].copy()
    X[27_000, 3] = np.inf
    with pytest.raises(nl.NextlabelError, match="Row 27000, column 3"):
        nl.select(X, 5, strategy="coreset", X_labelled=X[:9])


@pytest.mark.parametrize("classes", [2, 10, 300])
def test_near_ties_hold_every_row_of_so_small_a_lead(classes):
    random = np.random.default_rng(0)
    head = LinearHead(random.standard_normal((1, classes - 1, 8)), np.zeros((1, classes - 1)))
    rows = random.standard_normal((3000, 8), np.float32) / 3
    scores = margin(head.proba(rows)[:, 0])
    for rank in (1, 30, 2900):
        cutoff = np.sort(scores)[-rank]
        near, proba = head.near_ties(rows, 1 - float(cutoff))
        assert set(near) >= set(np.flatnonzero(scores >= cutoff))
        np.testing.assert_array_equal(margin(proba), scores[near])
        assert rank > 1 or len(near) < 300
    rows[5, 2] = np.nan
    assert head.near_ties(rows, 0.01) is None

"""A large file of texts is encoded a part at a time, and nothing but the picks is limited to it."""

import logging
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import nextlabel as nl
from nextlabel.features import growth, lots, stored
from nextlabel.features.recipes import TableRecipe
from nextlabel.tasks.project import Project
from nextlabel.web.jobs import Jobs

CLASSES, FIRST, ROWS = ["billing", "bug", "other"], 40, 1500


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch):
    for name, value in (("USUAL_FIRST", FIRST), ("FEWEST_FIRST", 10), ("WITHOUT_ENCODER", 1)):
        monkeypatch.setattr(growth, name, value)


@pytest.fixture
def encoded(monkeypatch):
    """The number of rows in each call that makes features."""
    sizes, real = [], TableRecipe.apply

    def counted(recipe, rows, *rest):
        sizes.append(len(found := real(recipe, rows, *rest)))
        return found

    monkeypatch.setattr(TableRecipe, "apply", counted)
    return sizes


@pytest.fixture
def file(tickets):
    """Sorted by class, so that a part from the top would show."""
    truth, texts = zip(*sorted(zip(tickets[1] * 5, tickets[0] * 5, strict=True)), strict=True)
    texts = [f"{text} n{at}" for at, text in enumerate(texts)]
    pl.DataFrame({"text": texts}).write_csv("t.csv")
    return texts, np.array(truth)


def rounds(learner, truth, count=3):
    asked = []
    for _ in range(count):
        learner.tell(ids := learner.ask(8), truth[ids.astype(int)])
        asked += ids.tolist()
    return asked


def test_init_and_the_first_ask_encode_only_a_random_part(cli, file, encoded):
    cli("init", "t.csv", "--classes", ",".join(CLASSES))
    assert sum(encoded) == FIRST
    assert len(cli("ask", "t.nextlabel", "-k", "8").rows) == 8
    assert sum(encoded) < FIRST + 8
    (store := nl.open("t.nextlabel").store).prepare()
    assert set(file[1][store.corpus.part]) == set(CLASSES)


def test_picks_do_not_depend_on_what_is_cached(file, encoded):
    texts, truth = file
    in_memory = rounds(nl.Learner(texts, classes=CLASSES, audit=0.2), truth)
    assert sum(encoded) < ROWS / 3
    full = nl.Learner(texts, classes=CLASSES, audit=0.2, path="full")
    full.store.corpus.features.prepare()
    assert rounds(full, truth) == in_memory
    asked = []
    for _ in range(3):
        asked += rounds(nl.Learner(texts, classes=CLASSES, audit=0.2, path="none"), truth, 1)
        shutil.rmtree("none/cache")
    assert asked == in_memory


def test_the_audit_search_and_export_cover_the_whole_file(file):
    texts, truth = file
    learner = nl.Learner(texts, classes=CLASSES, audit=0.5)
    rounds(learner, truth, 4)
    part, audit = learner.store.corpus.part, learner.ledger.state.audit.rows
    assert len(part) < ROWS / 4
    assert np.isin(list(audit), part).mean() < 0.5
    assert len(learner.search(like=0, k=ROWS)) >= ROWS - 33
    assert np.mean(learner.predict() == truth) > 0.9


def test_a_batch_may_be_larger_than_the_part(file):
    assert len(set(nl.Learner(file[0], classes=CLASSES).ask(200))) == 200


def test_a_model_that_reads_the_text_itself_picks_from_every_row(file, encoded):
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    learner = nl.Learner(file[0], model=model, strategy="margin")
    learner.tell([0, 700, 1400], file[1][[0, 700, 1400]])
    margins = np.diff(np.sort(learner.predict_proba())[:, -2:])[:, 0]
    assert margins[learner.ask(1)[0]] == pytest.approx(margins.min())
    assert not encoded


def test_screening_says_what_is_not_ranked_yet_and_soon_ranks_it(file, caplog):
    texts, truth = file
    learner, answers = nl.Learner(texts, find="bug"), np.where(truth == "bug", "bug", "not bug")
    learner.tell([0, 700], answers[[0, 700]])
    with caplog.at_level(logging.WARNING, "nextlabel"):
        learner.ask(5)
        assert "not encoded yet" in caplog.text
        caplog.clear()
        learner.tell(rows := np.arange(1, ROWS, 15), answers[rows])
        learner.ask(5)
        assert "not encoded yet" not in caplog.text
    assert learner.store.corpus.part is None


def test_hints_teach_from_the_part(file, encoded):
    learner = nl.Learner(pl.DataFrame({"text": file[0], "gpt": file[1]}), hints=["gpt"])
    learner.ask(5)
    assert learner.trainer.latest.model is not None
    assert sum(encoded) < 2 * FIRST


@pytest.mark.parametrize("on_disk", [False, True])
def test_the_page_encodes_the_rest_in_the_background(cli, file, encoded, monkeypatch, on_disk):
    monkeypatch.setattr(stored, "PART_ROWS", 400)
    Path("parts").mkdir()
    pl.read_csv("t.csv").write_parquet("parts/0.parquet")
    cli("init", "parts" if on_disk else "t.csv", "-p", "p", "--classes", ",".join(CLASSES))
    (jobs := Jobs(Project.open(Path("p")))).prepare()
    assert len(jobs.pick(5)) == 5
    assert sum(encoded) == FIRST
    steps = [jobs.encode_more()]
    while steps[-1].has_more:
        steps.append(jobs.encode_more())
    assert [step.part for step in steps[:2]] == [2 * FIRST, 3 * FIRST]
    assert (steps[-1].part, steps[-1].stage) == (None, ROWS)
    assert on_disk or sum(encoded) == ROWS
    whole = jobs.store.corpus.recipe.apply(pl.read_csv("t.csv"))
    np.testing.assert_array_equal(jobs.store.corpus.features.take().vectors, whole.vectors)


def test_a_missing_image_is_not_taken_for_a_missing_folder(monkeypatch):
    monkeypatch.setattr(growth, "FIRST_IMAGES", 20)
    for at in range(299):
        Image.new("L", (4, 4), at % 256).save(f"{at}.png")
    pl.DataFrame({"image": [f"{at}.png" for at in range(300)]}).write_csv("t.csv")
    corpus = nl.Learner.from_file("t.csv", classes=["dark", "light"]).store.corpus
    assert len(corpus.features.take(np.array([299]))) == 1


def test_lots_are_joined_shared_and_remade_when_damaged(tmp_path):
    table, made = np.arange(400.0).reshape(200, 2), []

    def opened():
        def make(positions):
            made.extend(positions)
            return table[positions]

        return lots.Lots(200, make, table[:0], 5, tmp_path / "lots")

    first, second, random = opened(), opened(), np.random.default_rng(0)
    for _ in range(60):
        for one in (first, second):
            np.testing.assert_array_equal(one[rows := random.integers(200, size=3)], table[rows])
    assert len(made) == len(set(made))
    files = sorted((tmp_path / "lots").iterdir())
    assert len(files) <= 2 * lots.MOST_SMALL
    for path in files:
        path.write_bytes(path.read_bytes()[:-70] + b"\x01" * 70)
    np.testing.assert_array_equal(opened()[:], table)

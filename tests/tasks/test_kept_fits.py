"""A fit is kept in the cache until something outdates it, for every kind in the registry."""

import json
import shutil
import subprocess
import sys
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import nextlabel as nl
from nextlabel.data import pool as pools
from nextlabel.features import archive, corpus
from nextlabel.features.archive import NotArchivable, load_object, save_object
from nextlabel.models.default.classifier import DefaultClassifier
from nextlabel.project.task import Capability
from nextlabel.tasks import recent
from nextlabel.tasks.registry import TASKS, task_class

ROWS, CLASSES = 120, ["red", "blue"]
HINTED = [name for name in TASKS if Capability.HINTS in task_class(name).capabilities]


class Case:
    """A project with text and a number, so that every part of a model is in use."""

    def __init__(self, name, monkeypatch, hinted=False):
        self.task, self.fits = task_class(name), 0
        texts = [f"{('warm fire brick', 'cold sea sky')[at % 2]} w{at}" for at in range(ROWS)]
        columns = {"text": texts, "size": np.random.default_rng(0).random(ROWS)}
        if hinted:
            said = [self.task.examples[(at + (at % 7 == 0)) % 2] for at in range(ROWS)]
            columns["gpt"] = [json.dumps(one) if isinstance(one, list) else one for one in said]
        pl.DataFrame(columns).write_csv("rows.csv")
        classes = CLASSES if Capability.CLASS_CHANGES in self.task.capabilities else None
        hints = ["gpt"] if hinted else None
        learner = nl.Learner.from_file("rows.csv", "p", task=name, classes=classes, hints=hints)
        self.label(30)
        real = (trainer := type(learner.trainer)).fit_model

        def counted(*arguments):
            self.fits += 1
            return real(*arguments)

        monkeypatch.setattr(trainer, "fit_model", counted)

    def label(self, k):
        ids = (learner := nl.open("p")).ask(k)
        shown = map(learner.project.task.rows_shown, learner.questions.numbers(ids).tolist())
        learner.tell(ids, [self.task.examples[rows[0] % 2] for rows in shown])

    def refits(self):
        before = self.fits
        nl.open("p").export()
        return self.fits > before


def results(project):
    exported, learner = nl.open(project).export(), nl.open(project)
    return exported.to_dicts(), learner.ask(5).tolist(), str(learner.trainer.review().rows)


@pytest.mark.parametrize(
    ("name", "hinted"), [*((name, False) for name in TASKS), *((name, True) for name in HINTED)]
)
def test_a_kept_fit_gives_the_results_of_a_new_one(name, hinted, monkeypatch):
    case = Case(name, monkeypatch, hinted)
    assert case.refits()
    shutil.copytree("p", "bare", ignore=shutil.ignore_patterns("cache"))
    assert not case.refits()
    assert results("p") == results("bare")


def test_whatever_a_fit_rests_on_outdates_it(monkeypatch):
    case = Case("classes", monkeypatch)
    row = next(iter(nl.open("p").labels))
    changes = [
        lambda learner: learner.retract([row]),
        lambda learner: learner.tell([row], ["red"], who="someone else"),
        lambda learner: learner.describe_class("red", "of fire"),
        lambda learner: learner.add_classes("green"),
        lambda learner: learner.add(pl.DataFrame({"text": ["new words"], "size": [0.5]})),
        lambda learner: learner.set_columns(ignore=["size"]),
        lambda learner: monkeypatch.setattr(corpus, "code_version", lambda: "a later one"),
    ]
    for change in changes:
        case.refits()
        change(nl.open("p"))
        assert case.refits()
    nl.open("p").ask(3)
    assert not case.refits()
    assert len(list(Path("p/cache").glob("models-*/fit-*"))) == 1


def test_a_restored_ledger_does_not_get_the_fit_of_other_answers(monkeypatch):
    case = Case("classes", monkeypatch)
    shutil.copy("p/ledger.sqlite", "backup")
    nl.open("p").tell([0], ["red"])
    case.refits()
    shutil.copy("backup", "p/ledger.sqlite")
    nl.open("p").tell([0], ["blue"])
    assert case.refits()


def test_a_damaged_file_in_the_cache_is_made_again(monkeypatch):
    case, expected = Case("classes", monkeypatch), nl.open("p").export()
    files = [path for path in Path("p/cache").rglob("*") if path.is_file() and path.stat().st_size]
    assert files  # locks are empty
    for path in files:
        content = bytearray(path.read_bytes())
        content[len(content) * 2 // 3] ^= 0x40
        path.write_bytes(content)
        assert nl.open("p").export().equals(expected)
    assert not case.refits()


def test_an_archive_keeps_arrays_as_they_are_and_what_is_shared(tmp_path):
    array, outside = np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3)), object()
    records = np.array([(1, b"ab")], [("key", "<i2"), ("name", "S2")])
    value = [array, array, records, np.array(["é", ""]), np.float32(2), {(1, b"x"): {None}}]
    value += [sparse.csr_array(array), np.array([[1], None], object), array[:0], outside]
    save_object(tmp_path / "kept", value, {"outside": outside})
    found = load_object(tmp_path / "kept", {"outside": outside})
    assert repr(found) == repr(value)
    assert found[0] is found[1]
    assert found[0].flags.f_contiguous


@pytest.mark.parametrize("name", ["os:remove", "nextlabel.tasks.trainer:np.save", "pathlib:Path"])
def test_an_archive_names_nothing_but_the_models_own_parts(name, tmp_path):
    with pytest.raises(NotArchivable):
        save_object(tmp_path / "kept", partial(print, "text"))
    header = json.dumps([[0], [["name", name]]]).encode()
    (tmp_path / "kept").write_bytes(archive.LEAD.pack(zlib.crc32(header), len(header)) + header)
    assert load_object(tmp_path / "kept") is None


@pytest.fixture
def many(monkeypatch, blobs):
    """A project whose last fit, on 200 labels, counts as one on thousands."""
    monkeypatch.setattr(recent, "FEWEST_LABELS", 100)
    learner = nl.Learner(blobs[0], path="p")
    learner.tell(range(200), blobs[1][:200])
    learner.tell(ids := learner.ask(4), blobs[1][ids])
    return learner


def test_among_many_labels_picks_rest_on_the_last_fit_until_enough_are_new(many, blobs):
    shutil.copytree("p", "bare", ignore=shutil.ignore_patterns("cache"))
    shutil.copytree("p", "kept")
    for labels in (200, 200, 212):
        picks = [one.ask(4).tolist() for one in (many, nl.open("bare"), nl.open("kept"))]
        assert picks[0] == picks[1] == picks[2]
        assert many.ledger.last_fit().labels == labels
        for one in (many, nl.open("bare"), nl.open("kept")):
            one.tell(picks[0], blobs[1][picks[0]])
    many.predict()
    assert many.ledger.last_fit().labels == 216


@pytest.mark.parametrize(
    "change",
    [
        lambda learner: learner.tell([0], [(learner.labels[0] + 1) % 3]),
        lambda learner: learner.retract([0]),
        lambda learner: learner.tell([399], [7]),
        lambda learner: learner.merge_classes([0], 1),
    ],
)
def test_any_other_news_than_a_few_more_labels_is_fitted_at_once(many, change):
    before = many.ledger.last_fit().id
    change(many)
    many.ask(4)
    assert many.ledger.last_fit().id > before


def test_rows_that_repeat_are_predicted_once_and_as_they_would_be(monkeypatch):
    random = np.random.default_rng(0)
    kinds = random.choice(["red", " red", "Blue", "blue", "", None], 3000).tolist()
    frame = pl.DataFrame({"size": random.integers(20, size=3000) / 2, "kind": kinds})
    learner = nl.Learner(frame, path="p")
    learner.tell(range(60), (frame["size"][:60] > 4).to_list())
    expected = learner.predict_proba().max(axis=1)
    monkeypatch.setattr(pools, "MOST_SPAN_ROWS", 1000)
    sizes, real = [], DefaultClassifier.decided
    counted = lambda model, rows: sizes.append(len(rows)) or real(model, rows)  # noqa: E731
    monkeypatch.setattr(DefaultClassifier, "decided", counted)
    np.testing.assert_allclose(learner.export()["nl_confidence"][60:], expected[60:], atol=1e-4)
    assert 0 < sum(sizes) <= 3 * 120


def test_texts_are_asked_for_and_predicted_without_importing_scikit_learn(project, tickets):
    """That import takes longer than all the rest of either command."""
    nl.open(project).tell([f"{at:03}" for at in range(40)], tickets[1][:40])
    code = f"""import sys, nextlabel as nl
(learner := nl.open({project!r})).ask(5)
learner.predict_file("t.csv", "out.csv")
assert "sklearn" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)

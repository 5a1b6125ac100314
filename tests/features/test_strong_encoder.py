"""When the strong encoder joins. A shallow cut of the small one stands in for it, but in one test."""

import re
import runpy
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from encoder_models import available

import nextlabel as nl
from nextlabel.features import strong
from nextlabel.features.encoders import choice
from nextlabel.features.encoders.encoder import ENGLISH, STRONG
from nextlabel.features.encoders.hub import folder_of
from nextlabel.features.encoders.networks import written_graph
from nextlabel.features.encoders.text import TextModel
from nextlabel.project import strong as in_a_project
from nextlabel.tasks.project import Project
from nextlabel.web.jobs import Jobs
from nextlabel.web.notebook.worker import ThreadWorker

STAND_IN = replace(ENGLISH, depth=1 / 3, opening_depth=1 / 6)
PRAISE = ["never a dull moment", "hard to fault", "far from boring", "not to be missed", "a gem"]
BLAME = ["never a good moment", "hard to like", "far from great", "not to be watched", "a mess"]
THINGS = ["film", "novel", "play", "album", "show", "sequel"]
TEXTS = [f"This {thing} is {verdict}." for thing, verdict in product(THINGS, PRAISE + BLAME)]
LABELS = (["positive"] * 5 + ["negative"] * 5) * len(THINGS)


@pytest.fixture(autouse=True)
def _as_a_user_has_it(monkeypatch):
    available(ENGLISH)
    monkeypatch.delenv("NEXTLABEL_ENCODER")
    monkeypatch.delenv(strong.SWITCH)


@pytest.fixture
def stand_in(monkeypatch):
    def use(encoder=STAND_IN):
        for module in (strong, choice, in_a_project):
            monkeypatch.setattr(module, "STRONG", encoder)

    use()
    return use


def strong_of(learner):
    return learner.store.corpus.recipe.strong_encoder


def answer(learner, k):
    rows = learner.ask(k).tolist()
    learner.tell(rows, [LABELS[row] for row in rows])
    return rows


def told(rows=12, **options):
    learner = nl.Learner(TEXTS, **options)
    learner.tell(range(rows), LABELS[:rows])
    return learner


def test_the_real_one_reads_tone_that_the_small_one_misses():
    available(STRONG)
    rows = [at for at in range(len(TEXTS)) if at % 5 == 4]  # only "a gem" and "a mess"
    found = {}
    for encoder in ("auto", "small"):
        learner = nl.Learner(TEXTS, classes=["positive", "negative"], encoder=encoder)
        learner.tell(rows, [LABELS[row] for row in rows])
        found[encoder] = np.mean(learner.predict() == LABELS)
    assert found["auto"] >= found["small"] + 0.1


def test_it_comes_by_the_count_of_answers_so_a_resumed_project_picks_the_same(stand_in):
    def picks(opened):
        return [(answer(learner := opened(), 6), strong_of(learner)) for _ in range(3)]

    in_memory = nl.Learner(TEXTS, seed=1)
    found = picks(lambda: in_memory)
    assert [encoder for _, encoder in found] == [None, None, STAND_IN]
    assert picks(lambda: nl.Learner(TEXTS, seed=1, path="p")) == found


def test_a_command_says_why_it_waits_and_how_not_to(stand_in, cli):
    told(path="p")
    assert "columns PROJECT --encoder small" in cli("export", "p").err
    assert "stronger" not in cli("export", "p").err
    cli("columns", "p", "--encoder", "small")
    cli("export", "p")
    assert strong_of(nl.open("p")) is None


def test_the_first_ask_never_waits_for_it(stand_in):
    (learner := told(30)).ask(2)
    assert strong_of(learner) is None
    learner.ask(2)
    assert strong_of(learner) == STAND_IN


@pytest.mark.parametrize(
    ("limit", "value"),
    [("MOST_ROWS", 59), ("MOST_CHARACTERS", 1000), ("CHARACTERS_FOR_AN_ANSWER", 100)],
)
def test_more_text_needs_more_answers_and_too_much_goes_without(
    limit, value, stand_in, monkeypatch
):
    monkeypatch.setattr(strong, limit, value)
    (learner := told()).predict()
    assert strong_of(learner) is None
    learner.tell(range(12, 30), LABELS[12:30])
    learner.predict()
    assert (strong_of(learner) is None) == limit.startswith("MOST")
    learner.set_columns(encoder="strong")
    assert strong_of(learner) == STAND_IN


def test_it_can_be_declined(stand_in, monkeypatch):
    monkeypatch.setenv("NEXTLABEL_ENCODER", "small")
    told(path="p").predict()
    monkeypatch.delenv("NEXTLABEL_ENCODER")
    (learner := nl.open("p")).predict()
    assert strong_of(learner) is None
    learner.set_columns(encoder="auto")
    monkeypatch.setenv(strong.SWITCH, "0")
    learner.predict()
    assert strong_of(learner) is None
    monkeypatch.delenv(strong.SWITCH)
    learner.predict()
    assert strong_of(learner) == STAND_IN


def test_a_failed_download_is_tried_again_once_the_answers_double(stand_in, monkeypatch, caplog):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    stand_in(replace(STRONG, revision="0" * 40))
    learner = told()
    assert len(learner.predict()) == len(TEXTS)
    learner.tell([12], [LABELS[12]])
    learner.predict()
    for words in ("(438 MB)", f"{strong.SWITCH}=0", "small encoder stays in use"):
        assert caplog.text.count(words) == 1
    stand_in()
    learner.tell(range(13, 24), LABELS[13:24])
    learner.predict()
    assert strong_of(learner) == STAND_IN


@pytest.mark.parametrize("path", [None, "p"])
def test_it_outlasts_new_rows_and_classes_and_goes_with_the_model(path, stand_in):
    (learner := told(path=path)).predict()
    learner.add(["What a gem of a concert.", "A mess of a concert."])
    learner.tell([60], ["mixed"])
    assert learner.model.predict(TEXTS[:12]).tolist() == learner.predict(TEXTS[:12]).tolist()
    assert strong_of(learner) == STAND_IN


@pytest.mark.parametrize("task", ["multilabel", "number", "preference", "spans"])
def test_every_kind_that_reads_whole_texts_gets_it(task, stand_in):
    is_good = np.equal(LABELS, "positive")
    learner = nl.Learner(
        TEXTS, task=task, classes=["good", "film"] * (task == "multilabel") or None
    )
    if task == "preference":
        pairs = [(good, good + 5) for good in np.flatnonzero(is_good).tolist()]
        learner.tell(pairs, ["left"] * len(pairs))
    else:
        answers = {
            "multilabel": [
                ["good"] * good + ["film"] * (at < 10) for at, good in enumerate(is_good.tolist())
            ],
            "number": is_good.astype(float),
            "spans": [[{"start": 0, "end": 4, "label": "this"}]] * len(TEXTS),
        }
        learner.tell(range(20), answers[task][:20])
    assert len(learner.ask(2)) == len(learner.ask(2)) == 2
    assert (strong_of(learner) is None) == (task == "spans")


def test_the_page_picks_with_the_small_one_while_it_reads(stand_in, cli, write_csv, monkeypatch):
    rows = [{"text": text, "y": LABELS[at] * (at < 20)} for at, text in enumerate(TEXTS)]
    cli("init", write_csv("t.csv", rows), "--label", "y")
    seen, encode = [], TextModel.encode
    monkeypatch.setattr(in_a_project, "STEP_CHARACTERS", 400)
    monkeypatch.setattr(
        TextModel, "encode", lambda model, texts: seen.extend(texts) or encode(model, texts)
    )

    def started():
        (jobs := Jobs(Project.open(Path("t.nextlabel")))).prepare()
        return jobs

    jobs = started()
    while not (early := jobs.encode_more()).strong:
        pass
    assert len(jobs.pick(3)) == 3
    assert early.strong < 1
    assert strong_of(jobs) is None
    jobs = started()  # as after a restart
    while jobs.encode_more().has_more:
        pass
    assert strong_of(jobs) == STAND_IN
    assert sorted(text for text in seen if text in TEXTS) == sorted(TEXTS)
    assert len(jobs.pick(3)) == 3
    assert cli("columns", "t.nextlabel").out.count("Encoder:") == 2


def test_a_notebooks_widget_brings_it_to_a_learner_in_memory(stand_in):
    worker = ThreadWorker(learner := told(4))
    worker.submit("prepare").result()
    while worker.submit("encode_more").result().has_more:
        pass
    assert strong_of(learner) == STAND_IN
    assert len(worker.submit("pick", 3).result()) == len(learner.ask(3)) == 3


def test_a_simulation_has_it_if_the_budget_would_bring_it(stand_in):
    def scores(encoder):
        return nl.simulate(
            TEXTS, LABELS, encoder=encoder, first=2, batch=4, budget=14, runs=1, jobs=1
        ).scores["auto"]

    assert scores("auto").tolist() == scores("strong").tolist() != scores("small").tolist()


def test_a_folder_of_either_size_and_what_the_small_one_loses(stand_in, tickets, cli):
    texts, labels = tickets[0][:240], np.array(tickets[1])
    learner = nl.Learner(texts, audit=0.5, encoder="small", path="p")
    rows = learner.ask(50)
    learner.tell(rows, labels[rows])
    cli("model", "p", "-o", "large", "--size", "large", fails="--encoder strong")
    learner.set_columns(encoder="auto")
    said = cli("model", "p", "-o", "small").out
    assert re.search(r"project's model, on the same rows, [\d.]+% were right", said)
    assert re.search(r"On \d+ rows that this one did not learn from, .* label to \d+%", said)
    assert "small size" in Path("small/README.md").read_text()
    assert sum(path.stat().st_size for path in Path("small").iterdir()) < 40e6
    assert "small size" not in cli("model", "p", "-o", "large", "--size", "large").out
    assert Path("large/text.onnx").read_bytes() == written_graph(STAND_IN, folder_of(STAND_IN))
    found = runpy.run_path("large/predict.py")["predict"]([{"text": text} for text in texts[:50]])
    assert np.mean([one["label"] for one in found] == labels[:50]) > 0.9

"""The widget, in a real JupyterLab and from the kernel's side, and what a notebook displays."""

import json
import re
from queue import Queue

import numpy as np
import pandas as pd
import pytest
from jupyter_lab import notebook_of, run_cell
from page_server import until
from playwright.sync_api import expect
from sklearn.naive_bayes import GaussianNB

import nextlabel as nl
from nextlabel.tasks.registry import TASKS, task_class
from nextlabel.web.notebook import backend
from nextlabel.web.notebook.files import page_files

TEXTS = [f"word{at % 7} text {at}" for at in range(80)]
CELLS = [
    "import nextlabel as nl\n"
    "texts = [f'some text {at}' for at in range(50)]\n"
    "a = nl.Learner(texts, classes=['yes', 'no'], audit=1, path='a')\n"
    "a.widget(height=300)",
    "b = nl.Learner(texts, classes=['thing'], task='spans', audit=1, path='b')\nb.widget(height=300)",
]


def test_two_widgets_in_jupyterlab_keep_their_keys_to_themselves(browser):
    dark = {"apputils-extension/themes": {"theme": "JupyterLab Dark"}}
    with notebook_of(browser, CELLS, dark) as page:
        cells, keys = page.locator(".jp-Notebook .jp-CodeCell"), page.keyboard
        first, second = (run_cell(page, at).frame_locator("iframe") for at in (0, 1))
        for frame in (first, second):
            expect(frame.locator("#card")).to_contain_text("some text", timeout=120_000)
        expect(cells.nth(1)).to_be_focused()  # no widget took the keys by appearing

        first.locator("#card").click()
        keys.press("1")  # the notebook would make the cell a heading
        keys.press("2")
        expect(first.locator("#count")).to_have_text("2 labelled")
        keys.press("Escape")
        expect(cells.nth(0)).to_be_focused()

        second.locator("#card .id").click()
        keys.press("Shift+Enter")
        expect(cells.nth(1)).to_be_focused()
        second.locator("#card .marked").dblclick(position={"x": 10, "y": 15})
        keys.press("1")
        keys.press("Enter")
        expect(second.locator("#count")).to_have_text("1 labelled")

        keys.press("Escape")
        first.locator("body").evaluate(
            "() => import('nextlabel/dom.js').then((dom) => void dom.prompt('moved-dialog'))"
        )
        expect(first.locator("#moved-dialog")).to_be_visible()
        expect(cells.nth(1)).to_be_focused()  # nor by showing a dialog
        expect(first.locator("html")).to_have_css("color-scheme", "dark")
        expect(cells).to_have_count(len(CELLS))
    assert [one["label"] for one in nl.open("a").history] == ["yes", "no"]
    assert list(nl.open("b").labels.values()) == [[{"start": 0, "end": 4, "label": "thing"}]]


@pytest.mark.parametrize("task", TASKS)
def test_every_module_of_the_page_can_be_found_with_no_server(task):
    files = page_files(task)
    scripts = "".join(text for name, text in files.items() if name.endswith(".js"))
    wanted = set(
        re.findall(r"""(?:from |import |import\(|resolve\()["`]([\w./${}]+)["`]""", scripts)
    )
    assert {name.replace("${task}", task) for name in wanted} <= files.keys()
    assert "import.meta.url" not in scripts


@pytest.fixture
def connect(monkeypatch):
    """Call a learner's widget as its frame does."""
    learners = []

    def connected(learner, **options):
        replies = Queue()
        monkeypatch.setattr("anywidget.AnyWidget.send", lambda _, *reply: replies.put(reply))
        widget = learner.widget(**options)
        learners.append(learner)

        def call(path, **body):
            request = {"id": 0, "path": f"api/{path}", "method": "POST" if body else "GET"}
            request |= {"headers": {"content-type": "application/json"}, "body": json.dumps(body)}
            widget._handle_custom_msg(request, [])
            head, (content,) = replies.get(timeout=60)
            assert head["status"] < 300, content
            return (
                json.loads(content)
                if "json" in head["headers"].get("content-type", "")
                else content
            )

        return call

    yield connected
    monkeypatch.setattr(backend, "IDLE_SECONDS", 0.01)
    until(lambda: not any(one.widget_backend._session for one in learners))


@pytest.mark.parametrize("task", TASKS)
def test_each_kind_is_answered_in_memory(task, connect):
    has_classes = "red" in str(task_class(task).examples)
    learner = nl.Learner(TEXTS, task=task, classes=["red", "blue"] if has_classes else None)
    call, example = connect(learner, who="Labeller"), learner.project.task.examples[0]
    (card,) = call("hand", size=1)
    call(
        "answers",
        key="k",
        who=call("project")["who"],
        row=card["row"],
        value=learner.project.task.parse(example),
    )
    assert [(one["who"], one["label"]) for one in learner.history] == [("Labeller", example)]


def test_the_users_own_model_picks_and_rows_come_back_when_no_widget_calls(
    connect, blobs, monkeypatch
):
    x, y = blobs
    learner = nl.Learner(x[:300], model=GaussianNB(), strategy="entropy", classes=[0, 1, 2])
    learner.tell(range(30), y[:30])
    call = connect(learner)
    until(lambda: call("project")["model"] is None)
    (card,) = call("hand", size=1)
    call("answers", key="k", row=card["row"], value=0)
    assert learner.history[-1]["strategy"] == "entropy"
    assert learner.ledger.last_fit().settings["model"] == "GaussianNB()"
    assert isinstance(learner.model, GaussianNB)
    learner.add(x[300:])
    assert call("rows/399")["id"] == "399"
    assert call("export", format="csv").count(b"\n") == 401
    call("hand", size=3)
    assert len(learner.pending) == 3
    monkeypatch.setattr(backend, "IDLE_SECONDS", 0.01)
    until(lambda: not len(learner.pending))
    assert call("hand", size=1)


def test_a_model_that_raises_is_reported_and_labelling_goes_on(connect, blobs):
    class Broken(GaussianNB):
        def predict_proba(self, x):
            raise RuntimeError("out of order")

    learner = nl.Learner(blobs[0], model=Broken(), strategy="margin")
    learner.tell(range(30), blobs[1][:30])
    call = connect(learner)
    until(lambda: "out of order" in (call("project")["model"] or ""))
    assert call("hand", size=1)


def test_what_a_notebook_displays_has_the_users_text_escaped(blobs):
    name, (x, y) = "<img src=x>", blobs
    labels = np.array([name, "b", "c"])[y]
    rows = pd.DataFrame(x).rename(columns=str).assign(**{name: labels[::-1]})
    shown = [nl.simulate(x, labels, model=GaussianNB(), strategies=["margin"], budget=40, runs=2)]
    for audit in (0.5, 1):
        learner = nl.Learner(rows, audit=audit, strategy="random", model=GaussianNB(), features=x)
        learner.tell(ids := learner.ask(100), labels[ids])
        shown += learner, learner.figures(), learner.estimate(), learner.estimate(by=name)
    shown.append(learner.progress())
    for html in (one._repr_html_() for one in shown[1:]):
        assert "<table>" in html
        assert "&lt;img src=x&gt;" in html
        assert name not in html
    assert "<img alt=" in shown[0]._repr_html_()

"""Reading never writes."""

from pathlib import Path

import pytest
from judge_server import PRICES

import nextlabel as nl
from nextlabel.learner.importing.create import ProjectConfig, create_project
from nextlabel.project.task import Capability
from nextlabel.tasks.registry import TASKS, task_class


def ledger_bytes():
    return Path("p", "ledger.sqlite").read_bytes()


def read_everything(cli):
    learner = nl.open("p")
    corpus = learner.store.corpus
    ids = corpus.ids.at([0, 1])
    read = repr(learner), learner.status(), learner.labels, learner.classes, learner.history
    read += learner.pending, learner.skipped, learner.conflicts, learner.certificate
    read += learner.rows(ids), learner.search("refund"), learner.trainer.snapshot()
    read += corpus.recipe, corpus.features
    nl.Judge("http://127.0.0.1/v1", "m", max_cost=1, **PRICES).estimate(learner, 5)
    for command in ("status", "classes"):
        cli(command, "p")
    cli("ask", "p", "--pending")
    cli("export", "p", "--no-guesses")
    cli("export", "p", "--labels-only")
    return learner


@pytest.mark.parametrize("from_file", [True, False])
@pytest.mark.parametrize("task", TASKS)
def test_reading_leaves_the_ledger_as_it_was(cli, write_csv, tickets, task, from_file):
    """The project starts with no recipe, which a read must work out and not record."""
    kind = task_class(task)
    classes = ["red", "blue"] if Capability.CLASS_CHANGES in kind.capabilities else []
    if from_file:
        file = Path(write_csv("t.csv", [{"text": text} for text in tickets[0]]))
        config = ProjectConfig(file, Path("p"), classes, task=task)
        create_project(config, config.read(), fetch=False)
    else:
        nl.Learner(tickets[0], classes=classes or None, task=task, audit=0.15, path="p")
    before = ledger_bytes()
    learner = read_everything(cli)
    assert (ledger_bytes(), learner.ledger.state.settings.recipe) == (before, None)

    learner.tell(learner.ask(10)[:6], kind.examples * 3)
    before = ledger_bytes()
    assert read_everything(cli).ledger.state.settings.recipe
    cli("columns", "p")
    assert ledger_bytes() == before

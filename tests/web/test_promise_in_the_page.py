"""A promise's rows reach a page that has already said "Done"."""

import numpy as np
import polars as pl
import pytest
from page_server import press, saved, shown
from playwright.sync_api import expect

import nextlabel as nl
from nextlabel.shipping import student


def test_the_sample_is_served_after_done_until_it_is_dropped(serve, visit, monkeypatch):
    monkeypatch.setattr(student, "STEPS", (100, 100))
    random = np.random.default_rng(0)
    truth, names = random.integers(3, size=600), np.array(["a", "b", "c"])
    pl.DataFrame(5 * np.eye(3)[truth] + random.normal(size=(600, 3))).write_csv("t.csv")
    learner = nl.Learner.from_file("t.csv", classes=names, goal=0.8)
    while len(ids := learner.ask(30)):
        learner.tell(ids, names[truth[ids]])
    page = visit(serve("label", "t.nextlabel"))
    expect(page.locator("#milestone")).to_contain_text("You can stop")
    expect(page.locator("#card .id")).to_have_count(0)

    with pytest.raises(nl.MoreAnswersNeeded):
        learner.save_model("model", precision=0.9)
    wanted = [*learner.ledger.state.leases.requests]
    expect(page.locator("#card .id")).to_be_visible()
    expect(page.locator("#milestone")).to_contain_text(f"{len(wanted)} random rows left")
    rows = [int(press(page, str(truth[int(shown(page))] + 1))) for _ in range(3)]
    assert {*rows} <= {*wanted} & {*saved(page, "t.nextlabel")}
    assert learner.drop_promise() == len(wanted) - 3
    expect(page.locator("#milestone")).to_contain_text("You can stop")

"""A goal through the page's server, whose worker plans while people answer."""

import numpy as np
import polars as pl
from page_server import until

import nextlabel as nl


def test_two_people_reach_a_goal_and_cannot_tell_the_checks(serve):
    random = np.random.default_rng(0)
    truth = random.integers(12, size=1200)
    pl.DataFrame(5 * np.eye(12)[truth] + random.normal(size=(1200, 12))).write_csv("t.csv")
    classes = ",".join(f"c{key}" for key in range(12))
    names = np.array(classes.split(","))
    learner, cards = nl.Learner.from_file("t.csv", classes=names, goal=0.93), {}
    # These people are far quicker than the worker, so the first teaching is done without them.
    while len(ids := learner.ask(50)) and not learner.ledger.state.sweeps.started:
        learner.tell(ids, names[truth[ids]])
    learner.give_back(ids)
    server = serve("label", "t.nextlabel", "--team")

    def answer_or_finish():
        for who in ("first", "second"):
            for card in server.post("hand", who=who, size=5):
                row, key = card["row"], str(len(cards))
                cards[row] = card
                server.post("answers", key=key, who=who, row=row, value=int(truth[row]))
        return learner.overview()["done"]

    until(answer_or_finish, 240)
    assert server.post("hand", who="first") == []
    checks = [one["id"] for one in learner.history if one["strategy"] == "check"]
    assert checks
    assert len(learner.labels) < 800
    assert not any(cards[int(row)]["guesses"] for row in checks)
    assert len({tuple(card) for card in cards.values()}) == 1
    labels = learner.export()["nl_label"].to_numpy()
    assert np.mean(labels == names[truth]) >= 0.93

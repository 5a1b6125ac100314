"""Seeded runs of judges against a failing server, held to the server's own account."""

import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from unittest.mock import patch

from judge_server import BILLED_FAULTS, PRICES, MockServer

import nextlabel as nl
from nextlabel.llm import client as buyer

ON_DISK = (
    "SELECT total(cost) FROM charges WHERE id IN (SELECT max(id) FROM charges GROUP BY attempt)"
)
BOUGHT = "SELECT prompt FROM charges WHERE reply NOT LIKE '%prompt cut%'"
WORDS = ["spam", "ham", "naïve", "日本語のテキスト", "\ufdfa", "🙂🙂", '"</row>', "long " * 200]
FAULTS = [*BILLED_FAULTS, "429", "429 in 200", "400", "400 in 200", "no logprobs", "quota"]


def fault_run(seed, folder):
    """The share of the cap that the server billed, and whether the cap stopped the run.

    As each call is billed, the ledger on disk is read: what a crash at that instant would leave.
    """
    chance = random.Random(seed)
    texts = [" ".join(chance.choices(WORDS, k=chance.randint(1, 3))) for _ in range(12)]
    cap, rate = chance.uniform(0.001, 0.02), chance.choice([0.1, 0.3, 0.6])
    path, moments = folder / f"{seed}.nextlabel", []
    nl.Learner(texts, classes=["spam", "ham"], encoder="none", path=path, audit=0.2, seed=seed)
    server = MockServer(
        lambda row: "spam" if "spam" in row["text"] else "ham",
        lambda body: chance.choice(FAULTS) if chance.random() < rate else None,
    )

    def look():
        with closing(sqlite3.connect(path / "ledger.sqlite")) as db:
            moments.append((server.billed, db.execute(ON_DISK).fetchone()[0]))

    def work(concurrency):
        judge = nl.Judge(
            server.url, "m", max_cost=cap, concurrency=concurrency, timeout=0.1, **PRICES
        )
        with suppress(nl.NextlabelError):  # spent quota, or failures running
            return judge.label(nl.open(path), ranked=False).at_cap

    server.after_billing = look
    with server, patch.object(buyer, "FIRST_WAIT", 0.001), ThreadPoolExecutor() as judges:
        list(judges.map(work, [chance.choice([1, 4, 16]) for _ in range(chance.randint(1, 2))]))
        at_cap = work(8)  # resumed
        with server.lock:
            look()
    for billed, on_disk in moments:
        assert billed <= on_disk + 1e-9 <= cap + 2e-9, (seed, billed, on_disk, cap)
    with closing(sqlite3.connect(path / "ledger.sqlite")) as db:
        bought = db.execute(BOUGHT).fetchall()
    assert len(bought) == len(set(bought)), seed
    assert not server.trickled_to_the_end, seed
    return server.billed / cap, bool(at_cap)


def runaway_run(seed):
    """Against a server that keeps the limit on replies for a while, and then ignores it.

    Returns by how many such replies the bill passed the cap, and how many were bought.
    """
    chance = random.Random(seed)
    cap, kept = 10 ** chance.uniform(-2, 0.7), chance.choice([1, 2, 5, 20, 60])
    learner = nl.Learner([f"spam {at}" for at in range(200)], classes=["spam", "ham"], seed=seed)
    server = MockServer(
        lambda row: "spam",
        lambda body: "past the limit" if len(server.bodies) > kept else None,
        delay=0.02,
    )
    judge = nl.Judge(server.url, "m", max_cost=cap, concurrency=chance.choice([8, 64]), **PRICES)
    with server, suppress(nl.NextlabelError):
        judge.label(learner, ranked=False)
    return (server.billed - cap) / judge.cost(0, server.runaway_tokens), len(server.bodies) - kept

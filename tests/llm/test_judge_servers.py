"""A judge against servers that overrun, cut prompts, lack features or hide errors in a 200."""

import random
import shutil
from pathlib import Path

import pytest
from judge_server import PRICES, MockServer, in_turn, row_of

import nextlabel as nl
from nextlabel.llm import client, connection
from nextlabel.project.charges import Charges

CLASSES = ["spam", "ham"]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT", 0.001)
    with MockServer(lambda row: ("spam", 0.9)) as running:
        yield running


@pytest.fixture
def learner():
    return nl.Learner([f"Row {at}" for at in range(30)], classes=CLASSES, strategy="random")


def judge(server, **options):
    return nl.Judge(server.url, "m", **{"max_cost": 10, **PRICES, **options})


def runaway_after(server, calls):
    return lambda body: "past the limit" if len(server.bodies) > calls else None


@pytest.mark.parametrize("kept", [1, 20])
def test_under_a_small_cap_one_reply_runs_away_and_no_second(kept, server, learner):
    server.fault, server.delay = runaway_after(server, kept), 0.01
    with pytest.raises(nl.NextlabelError, match="ignores the limit"):
        judge(server, max_cost=0.03).label(learner)
    assert judge(server, max_cost=0.3).label(learner).at_cap  # it now expects another
    assert len(server.bodies) == kept + 1
    assert Charges(learner.ledger).total == pytest.approx(server.billed)


def test_calls_in_flight_grow_slowly_and_leave_headroom(server, learner):
    server.fault, server.delay = runaway_after(server, 1), 0.02
    with pytest.raises(nl.NextlabelError, match="ignores the limit"):
        judge(server, max_cost=1000).label(learner)
    assert len(server.bodies) == 2
    server.bodies.clear()
    server.fault = runaway_after(server, 20)
    with pytest.raises(nl.NextlabelError, match="ignores the limit"):
        judge(server, max_cost=0.5).label(
            nl.Learner(list("abcdefghijklmnopqrstuvwxyz"), classes=CLASSES)
        )
    assert 1 < server.most_at_once <= 3


def test_a_runaway_with_no_usage_is_seen_from_its_text(server, learner):
    server.answer, server.fault = lambda row: "and so " * 2000, lambda body: "no usage"
    with pytest.raises(nl.NextlabelError, match="ignores the limit"):
        judge(server).label(learner)
    assert len(server.bodies) == 1
    assert Charges(learner.ledger).total > 4000 * 4e-6


def test_rows_that_wait_for_room_keep_their_order(server, tickets):
    def asked(concurrency):
        server.bodies.clear()
        learner = nl.Learner(tickets[0], classes=CLASSES, audit=0)
        judge(server, max_cost=0.05, concurrency=concurrency).label(learner, 40, ranked=False)
        return [row_of(body)["text"] for body in server.bodies]

    server.delay = 0.005
    assert set(asked(1)[:10]) <= set(asked(4)[:30])


def prose(words, letters="abcdefghij", seed=0):
    draw = random.Random(f"{seed} {words}")
    return " ".join("".join(draw.choices(letters, k=draw.randint(2, 7))) for _ in range(words))


def window_of(size, kept, bytes_per_token=4):
    def count(text):
        tokens = len(text.encode()) // bytes_per_token
        return tokens if tokens <= size else kept

    return count


@pytest.mark.parametrize(
    ("count", "long_ones"),
    [
        (window_of(300, 300), [2000]),
        (window_of(2048, 2048), [1450]),  # a few words too long
        (window_of(4096, 2050, 1), [1000]),  # a dear tokenizer, and half of the window kept
        (window_of(1500, 1500), [1020, 1070, 1120]),  # known only once all three are seen
        (window_of(1500, 1500), [1020, 3000]),
        (window_of(1500, 1500), range(1020, 3000, 50)),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_only_the_rows_whose_prompts_were_cut_go_unlabelled(count, long_ones, seed, server, caplog):
    texts = [prose(words) for words in [*range(10, 70), *long_ones]]
    learner, server.count = nl.Learner(texts, classes=CLASSES, seed=seed), count
    tally = judge(server).label(learner, ranked=False)
    assert sorted(learner.labels) == list(range(60))
    assert (tally.labelled, tally.unanswered) == (60, len(long_ones))
    assert "cut the prompt" in caplog.text
    assert judge(server).label(learner, ranked=False).labelled == 0
    server.count = window_of(10**6, None, 1)
    tally = judge(server).label(learner, ranked=False, again=True)
    assert (tally.labelled, tally.reused) == (len(texts), 60)


def test_again_takes_back_a_label_whose_prompt_is_now_known_to_be_cut(server):
    texts, server.count = [prose(10), prose(1020), prose(3000)], window_of(1500, 1500)
    learner = nl.Learner(texts, classes=CLASSES)
    held = [0, 2]
    learner.tell(held, ["ham", "ham"])
    assert judge(server).label(learner, ranked=False).labelled == 1  # too slight a cut to see
    learner.retract(held)
    judge(server).label(learner, ranked=False)
    judge(server).label(learner, ranked=False, again=True)
    assert list(learner.labels) == [0]


def test_a_briefing_that_does_not_fit_stops_the_run(server, learner):
    server.count = window_of(512, 512)
    with pytest.raises(nl.NextlabelError, match="cut the prompt to 512"):
        judge(server, prompt=prose(1000), concurrency=1).label(learner)
    assert (len(server.bodies), learner.labels) == (client.FAILURES_IN_A_ROW, {})


def test_whole_prompts_are_not_taken_for_cut(server):
    texts = [prose(600, seed=at) for at in range(20)] + ["-" * 9000, "a" + " " * 9000]
    server.count = lambda text: len(text.split()) + 30  # the thriftiest that a tokenizer can be
    assert judge(server).label(nl.Learner(texts, classes=CLASSES), ranked=False).labelled == 22


def test_a_reply_is_reused_only_from_its_own_server(server, learner):
    judge(server).label(learner)
    with MockServer(lambda row: "ham") as other:
        assert judge(other).estimate(learner, again=True).likely > 0
        assert judge(other).label(learner, again=True).reused == 0
    assert set(learner.labels.values()) == {"ham"}
    server.url = server.url.replace("http", "HTTP") + "/chat/completions/"
    assert judge(server).label(learner, again=True).reused == 30
    assert set(learner.labels.values()) == {"spam"}


@pytest.mark.parametrize("again", [False, True])
def test_replies_that_name_no_server_are_reused_unless_asked_for_again(again, server, caplog):
    shutil.copytree(Path(__file__).parents[1] / "projects/format-2-classes.nextlabel", "p")
    learner, server.answer = nl.open("p"), lambda row: "bug"
    state = learner.ledger.state
    paid = {answer["id"] for answer in learner.history if answer["source"] == "judge"}
    learner.retract(sorted(paid))
    assert paid
    assert not state.consensus.judged
    tally = nl.Judge(server.url, "mock", max_cost=10, **PRICES).label(
        learner, ranked=False, again=again
    )
    assert (tally.reused > 0, "once more" in caplog.text) == (not again, again)


@pytest.mark.parametrize(
    "refusal",
    [
        (400, [{"error": {"code": 400, "message": "Logprobs is not enabled for models/m"}}]),
        (403, "You are not allowed to request logprobs from this model"),
        (422, "Log probabilities are unsupported"),
        (429, "You've reached the maximum number of requests with logprobs"),
        (501, "top_logprobs is not implemented"),
        (200, {"error": {"code": 400, "metadata": {"raw": "responseLogprobs is unknown"}}}),
        (400, "Request contains an invalid argument."),
        (400, "Bad input: {'messages': [], 'temperature': 0, 'max_tokens': 256}"),
    ],
)
def test_a_run_goes_on_without_logprobs_and_says_so(refusal, server, learner, caplog):
    server.fault = lambda body: refusal if {"logprobs", "top_logprobs"} & set(body) else None
    tally = judge(server).label(learner)
    assert (tally.labelled, tally.without_probability, len(server.bodies)) == (30, 30, 31)
    assert {"temperature", "max_tokens", "response_format"} < set(server.bodies[-1])
    assert caplog.text.count("--doubt") == 1


def test_logprobs_may_be_refused_midway_to_several_calls_at_once(server, learner):
    server.fault = lambda body: (
        "no logprobs" if "logprobs" in body and server.billed > 0.01 else None
    )
    server.delay = 0.01
    tally = judge(server).label(learner)
    assert 0 < tally.without_probability < tally.labelled == 30


def test_ignored_logprobs_are_reported_even_from_stored_replies(server, learner, caplog):
    server.answer = lambda row: "spam"
    judge(server, doubt=0).label(learner)
    assert "--doubt" not in caplog.text
    assert "30 with no probability" in str(judge(server).label(learner, again=True))
    assert "--doubt" in caplog.text


def test_a_field_is_given_up_only_if_that_helps(server, learner):
    bad = {"Row 3": (400, "Cannot read: temperature, logprobs"), "Row 4": (400, "No.")}
    server.fault = lambda body: bad.get(row_of(body)["text"])
    tally = judge(server).label(learner)
    assert (tally.labelled, tally.without_probability) == (28, 0)
    server.fault = lambda body: (400, "No.") if "response_format" in body else None
    tally = judge(server).label(learner)
    assert (tally.labelled, tally.without_probability) == (2, 0)


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"code": "429"}},
        {"error": {"type": "rate_limit_error"}},
        {"error": "Too many requests"},
        [{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED"}}],
        {"choices": [{"message": {"content": ""}, "error": {"code": 429}}]},
        {"object": "error", "code": 429},
        {"error": {"code": 402, "metadata": {"limit_source": "openrouter_in_flight_budget"}}},
    ],
)
def test_a_rate_limit_inside_a_200_is_a_free_wait(body, server, learner):
    server.fault = in_turn(*[(200, body)] * 4)
    tally = judge(server).label(learner, 1)
    assert (tally.labelled, tally.cost) == (1, pytest.approx(server.billed))


@pytest.mark.parametrize(
    ("error", "words"),
    [({"code": 402}, "quota"), ({"code": "insufficient_quota"}, "quota"), ({"code": 401}, "key")],
)
def test_a_lasting_error_inside_a_200_stops_at_once(error, words, server, learner):
    server.fault, server.retry_after = lambda body: (200, {"error": error}), {}
    with pytest.raises(nl.NextlabelError, match=words):
        judge(server).label(learner)
    assert (len(server.bodies), Charges(learner.ledger).total) == (1, 0)


def test_an_error_after_some_output_is_charged_and_gives_no_label(server, learner):
    choice = {"message": {"content": '{"label": "ham"}'}, "error": {"code": 429}}
    server.fault = in_turn((200, {"choices": [choice]}))
    assert judge(server).label(learner, 1).cost > 2 * server.billed
    assert list(learner.labels.values()) == ["spam"]


def test_a_flagged_row_goes_to_people_and_the_run_goes_on(server, learner):
    server.fault = in_turn((403, {"error": {"code": 403, "metadata": {"flagged_input": "Row"}}}))
    tally = judge(server).label(learner)
    assert (tally.labelled, tally.doubtful) == (29, 1)


def test_an_endless_body_is_given_up(server, learner, monkeypatch):
    monkeypatch.setattr(connection, "MOST_BYTES", 3)
    server.fault = lambda body: "trickle"
    assert judge(server).label(learner, 1).unanswered == 1
    assert not server.trickled_to_the_end

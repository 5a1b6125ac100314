"""Reading a judge's replies, and adding up its charges."""

import json
import random
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextlabel as nl
from nextlabel.llm.replies import Reply, Token, chance, read_reply, verdict_on
from nextlabel.project.charges import Charges
from nextlabel.tasks.forms import ChoiceForm

OPTIONS = ["card", "card lost", "card late", "café", "cash"]


@pytest.mark.parametrize("seed", range(20))
def test_a_probability_is_that_of_the_whole_label(seed):
    """Against a model, spelt out in full, that gives each option a known probability."""
    draw = random.Random(seed)
    weights = [draw.random() for _ in OPTIONS]
    size = draw.randint(1, 5)  # tokens may straddle the quote, and split a character
    texts = [json.dumps({"label": option}, ensure_ascii=False).encode() for option in OPTIONS]
    for option, text, weight in zip(OPTIONS, texts, weights, strict=True):
        tokens = []
        for at in range(0, len(text), size):
            ahead = defaultdict(float)
            for other, mass in zip(texts, weights, strict=True):
                if other[:at] == text[:at]:
                    ahead[other[at : at + size]] += mass
            chances = {token: 0.8 * mass / sum(ahead.values()) for token, mass in ahead.items()}
            tokens.append(Token(text[at : at + size], {**chances, b"???": 0.2}))
        assert chance(tokens, "label", option, OPTIONS) == pytest.approx(weight / sum(weights))


def test_a_label_forced_by_the_schema_is_not_taken_as_sure():
    tokens = [Token(b'{"label": "', {}), Token(b'a"}', {b'a"}': 0.001, b"The": 0.6, b"It": 0.3})]
    assert chance(tokens, "label", "a", ["a", "b"]) == pytest.approx(0.01)
    assert chance([], "label", "a", ["a", "b"]) is None


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply('```json\n{"label": "Spam."}\n```'), ("answered", "spam")),
        (Reply('{"label": 1.10}'), ("answered", "1.10")),
        (Reply('{"label": true}'), ("answered", "True")),
        (Reply('{"label": "spam"}', cut_off=True), ("answered", "spam")),
        (Reply("spam", cut_off=True), ("cut off", None)),
        (Reply('{"label": "spam"}', refused=True), ("refused", None)),
        (Reply('{"label": "unsure"}'), ("unsure", None)),
        (Reply("It is not spam"), ("unreadable", None)),
        (Reply('{"label": null}'), ("unreadable", None)),
        (Reply('{"label": ["spam"]}'), ("unreadable", None)),
        (Reply("[" * 100_000), ("unreadable", None)),
    ],
)
def test_only_a_class_is_an_answer(reply, expected):
    learner = nl.Learner(["a"], classes=["spam", "spam too", "1.10", "1.1", "None", True])
    assert verdict_on(reply, ChoiceForm(learner.ledger.state))[:2] == expected


FIELDS = "content refusal token bytes logprob top_logprobs prompt_tokens completion_tokens text"
ANYTHING = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner)
    ),
    max_leaves=8,
)


@given(ANYTHING, ANYTHING, ANYTHING)
def test_no_reply_lowers_the_total_or_raises(message, logprobs, usage):
    body = {"choices": [{"message": message, "logprobs": logprobs}], "usage": usage}
    reply = read_reply(json.dumps(body).encode())
    assert reply is None or min(reply.usage or [0]) >= 0


@pytest.mark.parametrize(
    ("counts", "expected"), [((10, 5, 115), (10, 105)), ((0, 0, 0), None), ((10, -5, 5), None)]
)
def test_usage(counts, expected):
    usage = dict(zip(["prompt_tokens", "completion_tokens", "total_tokens"], counts, strict=True))
    body = {"choices": [{"message": {"content": ""}}], "usage": usage}
    assert read_reply(json.dumps(body).encode()).usage == expected


@pytest.mark.parametrize(
    ("cached", "expected"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 9}}, 10),
        ({"prompt_tokens_details": {"cached_tokens": 900}}, 910),
        ({"cache_read_input_tokens": 800, "cache_creation_input_tokens": 100}, 910),
    ],
)
def test_cached_tokens_count_once(cached, expected):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, **cached}
    body = {"choices": [{"message": {"content": ""}}], "usage": usage}
    assert read_reply(json.dumps(body).encode()).usage == (expected, 5)


def test_two_connections_share_one_total():
    nl.Learner(["a"], path="p.nextlabel")
    both = [Charges(nl.open("p.nextlabel").ledger) for _ in range(2)]
    draw, standing, open_ = random.Random(0), {}, []
    for _ in range(200):
        charges, cents = draw.choice(both), draw.randint(1, 20)
        if open_ and draw.random() < 0.5:
            charge = open_.pop(draw.randrange(len(open_)))
            standing[charge.attempt] = draw.randint(0, standing[charge.attempt])
            charges.settle(charge, standing[charge.attempt] / 100)
        else:
            charge = charges.reserve(0, "prompt", cents / 100, 3)
            assert (charge is not None) == (sum(standing.values()) + cents <= 300)
            if charge:
                standing[charge.attempt] = cents
                open_.append(charge)
        assert draw.choice(both).total == sum(standing.values()) / 100

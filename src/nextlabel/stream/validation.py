"""Check the values in a sampler's saved state, which may have been edited or damaged."""

from collections.abc import Iterator, Mapping
from typing import Any

from nextlabel.errors import NextlabelError, number_within, whole_number

COUNTS = ("seen", "asked", "spent", "since", "due", "uncovered", "ranked_at")
LEAST_CHANCE, LARGEST = 1e-30, 1e100


def _counts(*values: Any, most: int = 2**53 - 1) -> None:
    for value in values:
        whole_number("a count", value, most=most)


def _numbers(*values: Any, least: float = 0, most: float = LARGEST) -> None:
    for value in values:
        number_within("a value", value, least, most)


def _conditions(pace: Any, tally: Any, classes: int) -> Iterator[bool]:
    _counts(*(pace[name] for name in COUNTS), pace["window"] - 1)
    _numbers(pace["balance"], 0 if pace["now"] is None else pace["now"], least=-LARGEST)
    _numbers(pace["weights"], pace["squares"])
    _numbers(*(pace[name] for name in ("rate", "floor", "tied", "top")), most=1.01)
    yield pace["uncovered"] <= pace["since"] <= pace["seen"]
    for scores in (pace["scores"], pace["ranked"]):
        yield type(scores) is list and all(isinstance(score, int | float) for score in scores)
    if (traffic := pace["traffic"]) is not None:
        _counts(traffic["rows"], *traffic["counts"])
        _counts(0 if traffic["slot"] is None else abs(traffic["slot"]))
        _numbers(traffic["expected"], traffic["later"])
        yield type(traffic["counts"]) is list
    for answers, *weights in tally["folded"].values():
        _counts(answers)
        _numbers(*weights, least=0.5)
    for name, (rows, uncovered, *weights), chance, *keys, _ in tally["asks"]:
        _counts(rows, uncovered)
        _counts(*(key for key in keys if key is not None), most=classes - 1)
        _numbers(*weights)
        _numbers(chance, least=LEAST_CHANCE, most=1.01)
        yield type(name) is str and uncovered < rows <= pace["seen"]
    yield not tally["folded"] or sum(bool(ask[-1]) for ask in tally["asks"]) > 1
    yield len({mark[0] for _, mark, *_ in tally["asks"]}) == len(tally["asks"])


def check_values(state: Mapping[str, Any]) -> None:
    try:
        is_sound = all(_conditions(state["pace"], state["tally"], len(state["classes"]["names"])))
    except NextlabelError as error:
        raise ValueError(str(error)) from None
    if not is_sound:
        raise ValueError("a value is out of place")

"""Check the values in a sampler's saved state, which may have been edited or damaged."""

from collections.abc import Iterator, Mapping
from typing import Any

COUNTS = ("seen", "asked", "spent", "since", "due", "uncovered", "ranked_at")
LEAST_CHANCE, LARGEST = 1e-30, 1e100


def _counts(*values: Any) -> bool:
    return all(type(value) is int and 0 <= value < 2**53 for value in values)


def _numbers(*values: Any, least: float = -LARGEST, most: float = LARGEST) -> bool:
    return all(isinstance(value, int | float) and least <= value <= most for value in values)


def _verdicts(pace: Any, tally: Any, classes: int) -> Iterator[bool]:
    yield _counts(*(pace[name] for name in COUNTS), pace["window"] - 1)
    yield pace["uncovered"] <= pace["since"] <= pace["seen"]
    yield _numbers(pace["balance"], 0 if pace["now"] is None else pace["now"])
    yield _numbers(pace["weights"], pace["squares"], least=0)
    yield _numbers(*(pace[name] for name in ("rate", "floor", "tied", "top")), least=0, most=1.01)
    for scores in (pace["scores"], pace["ranked"]):
        yield type(scores) is list and all(isinstance(score, int | float) for score in scores)
    if (traffic := pace["traffic"]) is not None:
        yield type(traffic["counts"]) is list and _counts(traffic["rows"], *traffic["counts"])
        yield _numbers(traffic["expected"], traffic["later"], least=0)
        yield traffic["slot"] is None or _counts(abs(traffic["slot"]))
    for answers, *weights in tally["folded"].values():
        yield _counts(answers) and _numbers(*weights, least=0.5)
    for name, (rows, uncovered, *weights), chance, *keys, _ in tally["asks"]:
        yield type(name) is str and _counts(rows, uncovered) and _numbers(*weights, least=0)
        yield uncovered < rows <= pace["seen"] and _numbers(chance, least=LEAST_CHANCE, most=1.01)
        yield all(key is None or (_counts(key) and key < classes) for key in keys)
    yield not tally["folded"] or sum(bool(ask[-1]) for ask in tally["asks"]) > 1
    yield len({mark[0] for _, mark, *_ in tally["asks"]}) == len(tally["asks"])


def check_values(state: Mapping[str, Any]) -> None:
    if not all(_verdicts(state["pace"], state["tally"], len(state["classes"]["names"]))):
        raise ValueError("a value is out of place")

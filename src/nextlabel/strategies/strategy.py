"""A strategy: a score, a batch rule and their options."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError, choices, quoted
from nextlabel.strategies import batch_rules, uncertainty  # noqa: F401 (they fill the registry)
from nextlabel.strategies.registry import BATCH_RULES, FEATURES, PROBABILITIES, SCORES, Part
from nextlabel.strategies.round import Round

AUTO = "auto"


def names() -> list[str]:
    """Every strategy that has a one-word name."""
    return [AUTO, *SCORES, *(name for name, rule in BATCH_RULES.items() if rule.stands_alone)]


@dataclass(frozen=True)
class Strategy:
    """A score and a batch rule, each a registered name or a function of your own.

    A score function takes a block of probabilities (or of features, if its argument is named
    `features`) and gives each row a number, 0 or more; higher means "ask sooner". A batch function
    takes `(scores, features, k)` and gives positions.
    """

    score: str | Callable[..., Any] | None = None
    batch: str | Callable[..., Any] = "top"

    def __post_init__(self) -> None:
        if self.score == AUTO:
            if self.batch != "top":
                raise NextlabelError("auto chooses its own batch, so it takes no batch rule.")
            return
        rule = self.rule
        if self.scorer is None and not rule.stands_alone:
            raise NextlabelError(f"{rule.name} needs a score to work on, as in margin+{rule.name}.")

    @classmethod
    def of(cls, strategy: "str | Strategy | Callable[..., Any]") -> "Strategy":
        """Read "margin", "margin+facility" or "facility"."""
        if isinstance(strategy, Strategy):
            return strategy
        if callable(strategy):
            return cls(strategy)
        score, _, batch = (
            word.strip() for word in str(strategy).lower().replace("_", "-").partition("+")
        )
        if batch:
            return cls(score, batch)
        if score not in (*names(), *BATCH_RULES):
            raise NextlabelError(
                f"There is no strategy {quoted(strategy)}. {choices(score, names(), 30)}"
            )
        return cls(None, score) if score in BATCH_RULES else cls(score)

    @property
    def name(self) -> str:
        score, batch = (getattr(part, "__name__", part) for part in (self.score, self.batch))
        return str(score if batch == "top" else batch if score is None else f"{score}+{batch}")

    @property
    def scorer(self) -> Part | None:
        if callable(self.score):
            return _own_score(self.score)
        return None if self.score is None else _find(self.score, SCORES, "score")

    @property
    def rule(self) -> Part:
        if callable(self.batch):
            return _own_rule(self.batch)
        return _find(self.batch, BATCH_RULES, "batch rule")

    @property
    def needs(self) -> frozenset[str]:
        if self.score == AUTO:
            return frozenset({PROBABILITIES, FEATURES})
        return self.rule.needs | (self.scorer.needs if self.scorer else frozenset())

    @property
    def needs_model(self) -> bool:
        return bool(self.needs - {FEATURES})


def _find(name: str, table: dict[str, Part], kind: str) -> Part:
    if name not in table:
        raise NextlabelError(f"There is no {kind} {quoted(name)}. {choices(name, table, 30)}")
    return table[name]


def _own_score(function: Callable[..., Any]) -> Part:
    reads_features = next(iter(inspect.signature(function).parameters), None) == "features"

    def checked(block: Any) -> np.ndarray:
        scores = np.asarray(function(block), float)
        if scores.shape != block.shape[:1] or not (np.isfinite(scores) & (scores >= 0)).all():
            raise NextlabelError("A score must give each row one finite number, 0 or more.")
        return scores

    def run(round_: Round, options: Strategy) -> np.ndarray:
        pool = round_.features if reads_features else round_.proba
        return pool.through(checked, threaded=False).map(np.asarray)

    return Part(
        "custom", run, frozenset({FEATURES if reads_features else PROBABILITIES}), "unknown"
    )


def _own_rule(function: Callable[..., Any]) -> Part:
    def run(round_: Round, scores: np.ndarray, k: int, options: Strategy) -> np.ndarray:
        picks = np.asarray(function(scores, round_.features.take(), k))
        if (
            picks.ndim != 1
            or picks.dtype.kind not in "iu"
            or ((picks < 0) | (picks >= len(scores))).any()
        ):
            raise NextlabelError(
                "A batch rule must give positions among the rows that it was given."
            )
        return picks

    return Part("custom", run, frozenset({FEATURES}), "unknown", stands_alone=True)

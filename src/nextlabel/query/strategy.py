"""A strategy: a score, a batch rule and their options. Either may be the user's own function."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

import numpy as np

from nextlabel.errors import (
    NextlabelError,
    choices,
    listed,
    number_within,
    one_of,
    quoted,
    whole_number,
)
from nextlabel.models.calibration import CALIBRATIONS
from nextlabel.query.committees import KINDS
from nextlabel.query.registry import BATCH_RULES, COMMITTEE, FEATURES, PROBABILITIES, SCORES, Part
from nextlabel.query.round import Context, Round, Target
from nextlabel.query.scores.error_reduction import LOSSES

# Importing a family of parts registers it, and this is the order in which they are listed.
# isort: off
from nextlabel.query import pointwise, information, model_change, lookahead, screening, batch_rules  # noqa: F401

AUTO = "auto"
NO_MODEL_YET = (
    "No model is in use yet, as it needs two different labels. These rows cover the pool."
)
StrategyLike: TypeAlias = "str | Strategy | Callable[..., Any]"


def names(target: Target | None = None) -> list[str]:
    """Every strategy that has a one-word name, perhaps only those that suit a target."""
    parts = *SCORES.values(), *(rule for rule in BATCH_RULES.values() if rule.stands_alone)
    return [AUTO, *(part.name for part in parts if target is None or target.accepts(part))]


@dataclass(frozen=True)
class Strategy:
    """How rows are chosen: a score for each row, and a rule that makes a batch from the scores.

    Each is a name from `nextlabel strategies`, or a function of your own. A score function takes
    probabilities for a block of rows, and gives each row a number of 0 or more; higher means "ask
    sooner". If its argument is named `features` or `committee`, it gets those instead. A batch
    function takes `(scores, features, k)`, and returns the positions of the rows to pick.

    Examples
    --------
    >>> Strategy.of("margin+dpp,density=0.5") == Strategy("margin", "dpp", density=0.5)
    True
    """

    score: str | Callable[..., Any] | None = None
    batch: str | Callable[..., Any] = "top"
    calibrate: str | None = None
    """"platt", "isotonic" or "temperature", fitted on held-out predictions."""
    density: float = 0.0
    """Scores are multiplied by each row's density to this power."""
    outliers: float = 0.0
    """The share of rows, the most isolated, that are picked only when no others are left."""
    explore: float = 0.0
    """The share of each batch that is drawn at random."""
    committee: str = "auto"
    members: int = 10
    standardise: bool = True
    """Whether `gradient-length` standardises the features."""
    loss: str = "0/1"
    refit: bool = False
    """Whether `error-reduction` refits even a model that has a one-step update."""
    candidates: int | None = None
    """How many rows `error-reduction` weighs."""
    power: float = 1.0
    """`sampled` draws in proportion to the score to this power."""
    find: Any = None
    """The class that `relevance` looks for. Among 0 and 1, or false and true, it is the latter."""

    def __post_init__(self) -> None:
        self._check_options()
        if self.score == AUTO:
            if self.batch != "top":
                raise NextlabelError("auto chooses its own batch, so it takes no batch rule.")
        elif self.scorer is None and not self.rule.stands_alone:
            raise NextlabelError(f"{self.rule.name} needs a score, as in margin+{self.rule.name}.")
        uses = {
            "calibrate": self.needs_model,
            **dict.fromkeys(["committee", "members"], COMMITTEE in self.needs),
            "standardise": self.score == "gradient-length",
            **dict.fromkeys(["loss", "refit", "candidates"], self.score == "error-reduction"),
            "find": self.score == "relevance",
            "power": self.batch == "sampled",
        }
        for option in self._changed():
            if not uses.get(option, True):
                raise NextlabelError(f"{option} would have no effect on {self.name.split(',')[0]}.")

    def _check_options(self) -> None:
        one_of("calibrate", self.calibrate, (None, *CALIBRATIONS))
        one_of("committee", self.committee, KINDS)
        one_of("loss", self.loss, LOSSES)
        for option, most in (("density", 100), ("power", 100), ("outliers", 1), ("explore", 1)):
            number_within(option, getattr(self, option), 0, most)
        for option in ("standardise", "refit"):
            if (value := getattr(self, option)) not in (True, False):
                raise NextlabelError(f"{option} is true or false: got {quoted(value)}.")
        whole_number("members", self.members, 2, 1000)
        whole_number("candidates", 1 if self.candidates is None else self.candidates, 1)

    @classmethod
    def of(cls, strategy: StrategyLike) -> "Strategy":
        """Read "margin", "facility", "margin+facility" or "margin+facility,explore=0.1"."""
        if isinstance(strategy, Strategy):
            return strategy
        if callable(strategy):
            return cls(strategy)
        head, *settings = (part.strip() for part in str(strategy).split(","))
        score, _, batch = "".join(head.lower().split()).replace("_", "-").partition("+")
        options = dict(map(_option, settings))
        if batch:
            return cls(score, batch, **options)
        if score not in (*names(), *BATCH_RULES):
            raise NextlabelError(
                f"There is no strategy {quoted(head)}. {choices(score, names(), 30)}"
            )
        return cls(None, score, **options) if score in BATCH_RULES else cls(score, **options)

    def _changed(self) -> dict[str, Any]:
        values = ((field, getattr(self, field.name)) for field in fields(self)[2:])
        return {field.name: value for field, value in values if value != field.default}

    @property
    def name(self) -> str:
        score, batch = (getattr(part, "__name__", part) for part in (self.score, self.batch))
        head = score if batch == "top" else batch if score is None else f"{score}+{batch}"
        options = (f"{option}={value}" for option, value in self._changed().items())
        return ",".join([str(head), *options])

    @property
    def scorer(self) -> Part | None:
        if callable(self.score):
            return custom_score(self.score)
        return None if self.score is None else _find(self.score, SCORES, "score")

    @property
    def rule(self) -> Part:
        if callable(self.batch):
            return custom_rule(self.batch)
        return _find(self.batch, BATCH_RULES, "batch rule")

    @property
    def needs(self) -> frozenset[str]:
        if self.score == AUTO:
            return frozenset({PROBABILITIES, FEATURES})
        needs = self.rule.needs | (self.scorer.needs if self.scorer else frozenset())
        return needs | {FEATURES} if self.density or self.outliers else needs

    @property
    def needs_model(self) -> bool:
        return bool(self.needs - {FEATURES})

    def can_read(self, context: Context) -> bool:
        """Whether there is a model, or hints whose probabilities will do in place of one."""
        is_plain = self.needs <= {PROBABILITIES, FEATURES} and not self.calibrate
        return context.model is not None or (is_plain and context.hinted is not None)

    def check_target(self, target: Target) -> None:
        """Refuse a model that some part cannot work with."""
        parts = [] if self.score == AUTO else [self.scorer, self.rule]
        parts += [replace(SCORES["margin"], name="calibrate")] * bool(self.calibrate)
        if unfit := [part.name for part in parts if part and not target.accepts(part)]:
            raise NextlabelError(
                f"{unfit[0].replace('custom', 'Your score')} needs {target.lacks}, which "
                f"{target.model} does not give. Choose from {listed(names(target), 30)}."
            )

    def before_any_model(self) -> "Strategy":
        """What stands in until there are labels of two classes."""
        return Strategy(AUTO, density=self.density, outliers=self.outliers, explore=self.explore)


def _find(name: str, table: dict[str, Part], kind: str) -> Part:
    if name not in table:
        raise NextlabelError(f"There is no {kind} {quoted(name)}. {choices(name, table, 30)}")
    return table[name]


def _option(setting: str) -> tuple[str, Any]:
    name, _, text = (part.strip() for part in setting.partition("="))
    known = [field.name for field in fields(Strategy)[2:]]
    if name not in known:
        raise NextlabelError(f"A strategy has no option {quoted(name)}. {choices(name, known)}")
    if name == "find":
        return name, text
    text = text.lower()
    try:
        return name, int(text) if text.isdigit() else float(text)
    except ValueError:
        return name, {"true": True, "false": False}.get(text, text)


def custom_score(function: Callable[..., Any]) -> Part:
    argument = next(iter(inspect.signature(function).parameters), None)
    reads = argument if argument in (FEATURES, COMMITTEE) else PROBABILITIES

    def checked(block: Any) -> np.ndarray:
        scores = np.asarray(function(block), float)
        if scores.shape != block.shape[:1] or not (np.isfinite(scores) & (scores >= 0)).all():
            raise NextlabelError("A score must give each row one finite number, 0 or more.")
        return scores

    def run(round_: Round, options: Any) -> np.ndarray:
        pool = pointwise.candidates_as(reads, round_, options).through(checked, threaded=False)
        return np.concatenate(pool.each_block(lambda scores, _: scores))

    return Part("custom", run, frozenset({reads}), by_row=True, any_target=reads != PROBABILITIES)


def custom_rule(function: Callable[..., Any]) -> Part:
    def run(round_: Round, scores: np.ndarray, k: int, options: Any) -> np.ndarray:
        picks = np.asarray(function(scores, round_.features.take(), k))
        are_whole = picks.ndim == 1 and picks.dtype.kind in "iu"
        if not are_whole or ((picks < 0) | (picks >= len(scores))).any():
            raise NextlabelError(
                "A batch rule must give positions among the rows that it was given."
            )
        return picks

    return Part("custom", run, frozenset({FEATURES}), stands_alone=True, any_target=True)

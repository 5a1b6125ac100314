"""What is reported of a project of any kind, and what no figure speaks for."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from nextlabel.errors import quoted
from nextlabel.evaluation.certificate import Certificate
from nextlabel.evaluation.markup import fragment, paragraph, table
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.notes import counted
from nextlabel.project import Capability, State

GO_ON, STOP = "go on", "stop"
TIME, GUIDELINES, ADDED = "time", "guidelines", "added"
RELATED, NEW_ROWS = "related rows", "new rows"
"""The findings that `evaluation/rows.py` records."""
EARLY = "was a class as it is now, and some may belong to it."
MODEL_ALONE = (
    "That is the model alone. The goal is about the whole export, which also has people's answers."
)
AHEAD, BEHIND, LEVEL, TOO_EARLY = "ahead", "behind", "not ahead", "too early"
SMALL_LEAD = 0.03


@dataclass(frozen=True)
class Advice:
    action: str
    reason: str
    gain: Interval | None = None
    """The accuracy that the next 100 training labels may add: a forecast, and a range for it."""


@dataclass(frozen=True)
class Notice:
    kind: str
    """time, guidelines, added or classes."""
    text: str
    remedies: list[str]
    """What to give `Learner.recheck`."""


@dataclass(frozen=True)
class Cost:
    answers: dict[str, int]
    """How many people gave for each purpose, and how many a judge gave."""
    money: float


@dataclass(frozen=True)
class Point:
    """Of a learning curve."""

    labels: int
    accuracy: Interval


@dataclass(frozen=True)
class Baseline:
    """Active picks against random ones, at the same number of labels and on the same rows."""

    labels: int
    """How many each side had, beside the imported ones that both had."""
    imported: int
    active: Interval
    random: Interval
    lead: Interval

    @property
    def verdict(self) -> str:
        if self.lead.low > 0 or self.lead.high < 0:
            return AHEAD if self.lead.low > 0 else BEHIND
        return LEVEL if self.lead.high < SMALL_LEAD else TOO_EARLY


@dataclass(frozen=True)
class Shift:
    kind: str
    start: int
    """Where the later part begins: an answer's turn, a guideline version or a row."""
    key: int | None
    """The class whose share moved, or None for the model's accuracy."""
    before: float
    after: float
    sizes: tuple[int, int]


@dataclass(repr=False)
class Figures:
    cost: Cost
    advice: Advice
    estimate: Any = None
    """Each kind of answer has its own."""
    no_estimate: str | None = None
    answers_needed: int | None = None
    """How many more audit answers an estimate takes, where that is all that it takes."""
    curve: list[Point] = field(default_factory=list)
    baseline: Baseline | None = None
    certificates: list[Certificate] = field(default_factory=list)
    """The success that stands, if any, and then the latest attempt if that is another."""
    shifts: list[Shift] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    doubts: int = 0
    """How many labels the model strongly doubts, which do not yet wait for a second look."""
    unchecked: list[str] = field(default_factory=list)
    """Labels that no figure speaks for, in words."""
    sentences: dict[str, list[str]] = field(default_factory=dict)
    """All of it in words, by topic, in the order in which to show them."""
    class_table: list[list[str]] = field(default_factory=list)
    slices: Any = None
    """The figures by a column, if they were asked for."""
    progress: Any = None
    """That of an estimate, which the ledger alone does not give."""

    def to_json(self) -> dict[str, Any]:
        found = asdict(replace(self, estimate=None, slices=None, progress=None))
        parts = {"estimate": self.estimate, "slices": self.slices}
        found |= {name: part.to_json() for name, part in parts.items() if part is not None}
        del found["progress"]
        found |= self.progress.to_json() if self.progress else {}
        if self.baseline:
            found["baseline"]["verdict"] = self.baseline.verdict
        return found

    def __repr__(self) -> str:
        return "\n".join([*self.lines(), *self.sentences.get("slices", ())])

    def lines(self) -> list[str]:
        """The sentences that come with no table."""
        topics = [topic for topic in self.sentences if topic not in ("classes", "slices")]
        return [line for topic in topics for line in self.sentences[topic]]

    def _repr_html_(self) -> str:
        by_class = [*map(paragraph, self.sentences.get("classes", ())), table(self.class_table)]
        slices = self.slices._repr_html_() if self.slices else ""
        return fragment(*map(paragraph, self.lines()), *by_class * bool(self.class_table), slices)


def unchecked_labels(state: State) -> list[str]:
    """Labels that an export has, or has lost, and that may be wrong for all that is known."""
    consensus, sought = state.consensus, state.sought_key
    # A screening starts from known finds. Were one wrong, no other would be missed for it.
    imported = sum(
        source == "import" and state.labels[row] != sought
        for row, source in consensus.sources.items()
    )
    found = []
    if imported and state.settings.goal is None:  # a goal checks them
        can_recheck = state.task.can(Capability.SECOND_LOOK)
        way = " `recheck` asks for those that the model doubts." * can_recheck
        found.append(f"Nothing has checked the {counted(imported, 'imported label')}.{way}")
    if (in_bulk := len(consensus.in_bulk())) and state.settings.goal is None:
        found.append(f"Nothing has checked the {counted(in_bulk, 'label')} confirmed in bulk.")
    if changed := len(consensus.changed_rows()):
        found.append(
            f"Rows that changed, and lost their label until it is given again: {changed:,}."
        )
    if changed := len(state.leases.kept_through_a_change()):
        found.append(
            f"Rows that changed after being labelled, and are waiting to be rechecked: {changed:,}."
        )
    if early := consensus.before_newest_class():
        name = quoted(state.classes.names[state.new_classes.newest_key])
        ways = {
            "`recheck --earlier` asks for them again.": early - consensus.judged,
            "`judge --again` has the judge read its rows again.": early & consensus.judged,
        }
        found.append(
            f"{counted(len(early), 'label')} came before {name} {EARLY} "
            + " ".join(way for way, rows in ways.items() if rows)
        )
    return found


def new_rows_notice(state: State) -> str | None:
    """It stands until the new rows have been asked for as much as the old, or 50 times."""
    found = state.findings.get(NEW_ROWS)
    if not found or not found["differ"] or found["end"] != state.rows:
        return None
    start, is_new = found["start"], np.fromiter(state.labels, np.int64) >= found["start"]
    if is_new.sum() >= min(50, state.rows - start) and is_new.mean() >= 1 - start / state.rows:
        return None
    return (
        f"The {counted(state.rows - start, 'row')} added from {quoted(found['origin'])} differ from "
        "earlier ones, so the model may do worse on them. Label some with `recheck --added`."
    )


def scope_of(unmeasured: int, related: dict[str, Any] | None) -> list[str]:
    """Which rows a figure does not speak for."""
    added = (
        f"Nothing is known of the {counted(unmeasured, 'added row')} until the audit has "
        "sampled them."
    )
    return [added] * bool(unmeasured) + ([of_related(related)] if related else [])


def of_related(related: dict[str, Any]) -> str:
    share, column = f"{related['share']:.0%} of the rows", related["column"]
    if column is None:
        return (
            f"{share} have a near-copy in the file. The figures describe this file's rows. The "
            "model may do worse on new rows, which have none."
        )
    return (
        f"{share} share their {quoted(column)} with another. The figures describe this file's "
        f"rows, and the model may do worse on a new {quoted(column)}. To measure that, name the "
        "column with --group (group=) when you make a project."
    )

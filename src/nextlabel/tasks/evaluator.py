"""A project's figures, and their wording. They come from the ledger alone, so `status` is quick."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from typing import Any

from nextlabel.data.labels import label_codes
from nextlabel.evaluation.audit import NoEstimate, latest_estimate
from nextlabel.evaluation.figures import GO_ON, STOP, Advice, Cost, Figures, unchecked_labels
from nextlabel.evaluation.progress import progress
from nextlabel.evaluation.quantities import Quantities
from nextlabel.evaluation.report import Section
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.evaluation.statistics.raters import krippendorff_alpha
from nextlabel.notes import counted
from nextlabel.project import Fit, Ledger, State, Status
from nextlabel.project.history import answers_by_purpose, money_spent

Systems = Mapping[str, Mapping[int, Any]]
"""For each of the user's own systems, the value that it gives each row."""
MODEL, JUDGE = "model", "judge"


def is_own(name: str) -> bool:
    """Whether a system is the model, the judge, or one of several judges."""
    return name in (MODEL, JUDGE) or name.startswith(f"{JUDGE}: ")


class Evaluator(ABC):
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    @abstractmethod
    def measure(self, state: State, fit: Fit | None) -> Any:
        """One audit's estimate, or else `NoEstimate`.

        That is a dataclass with `frozen`, `unmeasured`, `to_json()` and, for `figures`, `sentences()`.
        """

    def estimate(self, fit: Fit | None, systems: Systems) -> Any:
        """From the running audit, or else the last that ended."""
        return latest_estimate(self.ledger, fit, self.measure)[0]

    def figures(self, systems: Systems | None = None) -> Figures:
        with self.ledger.reading() as state:
            cost = Cost(answers_by_purpose(self.ledger), money_spent(self.ledger))
            found = Figures(cost, Advice(GO_ON, "Advice is given only for classes."))
            found.unchecked = unchecked_labels(state) if state.settings.goal is None else []
            self.fill(found, state, self.ledger.last_fit(), systems or {})
            now = progress(self.ledger)
        if now.goal is not None:  # it alone says when to stop
            found.advice = Advice(STOP if now.done else GO_ON, str(now))
            found.sentences["advice"] = []
        found.sentences = {"goal": [now.sentence, *now.advice] * bool(now.goal), **found.sentences}
        return found

    def fill(self, found: Figures, state: State, fit: Fit | None, systems: Systems) -> None:
        """Add the kind's own figures, and all the sentences."""
        try:
            found.estimate = self.estimate(fit, systems)
            accuracy = found.estimate.sentences()
        except NoEstimate as reason:
            found.no_estimate, found.answers_needed = str(reason), reason.needed
            accuracy = [f"How good the model is: unknown. {reason}"]
        found.sentences = {"accuracy": accuracy + found.unchecked, "systems": []}

    def quantities(self, state: State) -> Quantities:
        """For `Capability.SHARES`. Here, the share of the rows that have each class."""
        return Quantities.of_classes(state)

    def agreement(self, units: list[list[Any]]) -> Interval | None:
        """From each shared question's votes. Here any two that differ are as far apart as any."""
        codes = iter(label_codes(chain.from_iterable(units)))
        return krippendorff_alpha([list(islice(codes, len(votes))) for votes in units])

    def report_sections(self, found: Figures) -> Iterable[Section]:
        return ()

    def describe(self, now: Status, in_full: bool = True) -> str:
        """The head of `status`."""
        return self.counts(now)

    def counts(self, now: Status) -> str:
        imported = f" ({now.imported:,} imported)" * bool(now.imported)
        line = (
            f"{self.size(now)}: {now.labelled:,} labelled{imported}, {now.pending:,} pending, "
            f"{now.skipped:,} skipped, {now.unasked:,} not yet asked."
        )
        conflicts = (
            f"\nPeople disagree on {counted(now.conflicts, 'row')}: see `nextlabel ask "
            "--conflicts`."
        )
        return line + " Finished." * now.finished + conflicts * bool(now.conflicts)

    def size(self, now: Status) -> str:
        return counted(now.rows, "row")

    def describe_answers(self, now: Status) -> str:
        """A few words for a project that has just been made."""
        return f"answers are {now.task}s"

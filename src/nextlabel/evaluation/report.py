"""A project's report, as one HTML page that needs nothing else."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from nextlabel.evaluation.figures import Figures
from nextlabel.evaluation.markup import page, paragraph, table
from nextlabel.io.atomic import atomically
from nextlabel.notes import counted
from nextlabel.project import Ledger
from nextlabel.project.history import choosers

PURPOSES = {
    "train": "To train the model",
    "audit": "For the audit",
    "certify": "To check the labels",
    "recheck": "Rechecks",
    "volunteered": "Not asked for",
    "bulk": "Confirmed in bulk",
    "judge": "From a judge",
}


class Section(NamedTuple):
    heading: str
    caption: str
    html: str


def write_report(ledger: Ledger, found: Figures, sections: Iterable[Section], path: Path) -> None:
    """`sections` are those of the project's own kind of answer."""
    state, answers, money = ledger.state, found.cost.answers, found.cost.money
    labelled = counted(len(state.labels), state.task.question_noun)
    parts = [
        paragraph(f"The project has {counted(state.rows, 'row')}. Labelled so far: {labelled}.")
    ]
    parts += map(paragraph, found.lines())
    cost = Section(
        "Cost so far",
        counted(sum(answers.values()), "answer") + f", and ${money:,.2f} paid" * bool(money) + ".",
        table([["Purpose", "Answers"], *([PURPOSES[why], f"{n:,}"] for why, n in answers.items())]),
    )
    choices = [] if state.settings.only_estimates else [_choices(ledger)]
    for heading, caption, content in (*sections, cost, *choices):
        parts += paragraph(heading, "h2"), paragraph(caption) * bool(caption), content
    with atomically(path) as draft:
        title = f"Report on {ledger.path.parent.name}" if ledger.path else "Report"
        draft.write_text(page(title, parts), "utf-8")


def _choices(ledger: Ledger) -> Section:
    with ledger.reading() as state:
        chosen_by, names, classes_in = choosers(ledger), state.classes.names, state.task.classes_in
        counts = Counter(
            (key, chosen_by[row])
            for row, value in state.labels.items()
            for key in classes_in(value)
        )
        totals = dict(Counter(chosen_by[row] for row in state.labels).most_common())
    lines = [[str(name), *(f"{counts[key, by]:,}" for by in totals)] for key, name in names.items()]
    caveat = "Most were chosen by the model, so they are not a random sample of the file."
    return Section(
        "Which strategy chose which labels",
        caveat,
        table(
            [
                ["Label" if lines else "", *totals],
                *lines,
                ["All", *(f"{n:,}" for n in totals.values())],
            ]
        ),
    )

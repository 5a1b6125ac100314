"""A project's figures as one HTML file."""

from collections import Counter
from pathlib import Path

from nextlabel.evaluation import wording
from nextlabel.evaluation.advice import finds_in_order
from nextlabel.evaluation.cost import choosers
from nextlabel.evaluation.estimate import Estimate
from nextlabel.evaluation.report.charts import draw_calibration, draw_finds, draw_learning_curve
from nextlabel.evaluation.report.html import page, paragraph, picture, table
from nextlabel.evaluation.summary import Figures
from nextlabel.io.atomic import atomically
from nextlabel.notes import counted
from nextlabel.project.ledger import Ledger

MOST_COLUMNS = 30
PURPOSES = {
    "train": "To train the model",
    "audit": "For the audit",
    "certify": "To certify",
    "recheck": "Second looks",
    "volunteered": "Not asked for",
    "judge": "From a judge",
}


def write_report(ledger: Ledger, found: Figures, path: Path) -> None:
    state, estimate = ledger.state, found.estimate if isinstance(found.estimate, Estimate) else None
    parts = [
        paragraph(f"{counted(state.rows, 'row')}, of which {len(state.labels):,} have a label.")
    ]
    parts += map(paragraph, str(found).splitlines())

    def section(heading: str, caption: str, content: str) -> None:
        parts.extend([paragraph(heading, "h2"), paragraph(caption), content])

    if state.sought is not None:
        finds = picture(draw_finds(finds_in_order(state), state.rows), "Rows found by rows read")
        section("Found so far", "Among the rows that were asked for, in order.", finds)
    if found.curve:
        section(
            "Learning curve",
            "Each model is scored on the same audit rows, so steps are surer than the 95% bars suggest.",
            picture(
                draw_learning_curve(found.curve, found.baseline), "Accuracy by number of labels"
            ),
        )
    if estimate and estimate.calibration:
        section(
            "Calibration",
            "How often the model is right on audit rows of each confidence, with 95% intervals.",
            picture(draw_calibration(estimate.calibration), "Accuracy by confidence"),
        )
    if estimate and estimate.classes:
        section("Confusion matrix", *_confusion(estimate))
        section(
            "Classes",
            wording.of_classes(estimate, state.rows),
            table(wording.class_table(estimate)),
        )
    answers, money = found.cost.answers, found.cost.money
    section(
        "Cost so far",
        counted(sum(answers.values()), "answer") + f", and ${money:,.2f} paid" * bool(money) + ".",
        table([["Purpose", "Answers"], *([PURPOSES[why], f"{n:,}"] for why, n in answers.items())]),
    )
    section("Which strategy chose which labels", *_choices(ledger))
    with atomically(path) as draft:
        title = f"Report on {ledger.path.parent.name}" if ledger.path else "Report"
        draft.write_text(page(title, parts), "utf-8")


def _confusion(estimate: Estimate) -> tuple[str, str]:
    names = {one.key: str(one.name) for one in estimate.classes}
    counts = Counter({(one.key, key): n for one in estimate.classes for key, n in one.taken_for})
    seen = {key for pair in counts for key in pair}
    if len(keys := [key for key in names if key in seen]) > MOST_COLUMNS:
        lines = [
            [names[true], names.get(given, "none"), str(n)]
            for (true, given), n in counts.most_common()
            if true != given
        ]
        heading = ["People say", "The model says", "Audit rows"]
        return "The commonest mistakes, as the classes are too many for a grid.", table(
            [heading, *lines[:50]]
        )
    grid = [[counts[true, given] for given in keys] for true in keys]
    lines = [[names[key], *map(str, row)] for key, row in zip(keys, grid, strict=True)]
    shades = [[n / (sum(row) or 1) for n in row] for row in grid]
    caption = "Audit rows: a line for what people say, and a column for what the model says."
    return caption, table([["", *(names[key] for key in keys)], *lines], shades)


def _choices(ledger: Ledger) -> tuple[str, str]:
    with ledger.reading() as state:
        chosen_by, names = choosers(ledger), state.classes.names
        counts = Counter((key, chosen_by[row]) for row, key in state.labels.items())
        totals = dict(Counter(chosen_by[row] for row in state.labels).most_common())
    lines = [[str(name), *(f"{counts[key, by]:,}" for by in totals)] for key, name in names.items()]
    caption = (
        "Only the audit's and certify's rows are random, so these are not the classes' shares."
    )
    return caption, table(
        [["Class", *totals], *lines, ["All", *(f"{n:,}" for n in totals.values())]]
    )

"""Self-contained HTML pages of text, tables and plots, and a project's report as one."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from nextlabel.evaluation.figures import Figures
from nextlabel.io.atomic import atomically
from nextlabel.notes import counted
from nextlabel.project import Ledger
from nextlabel.project.history import choosers

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 58rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ text-align: left; padding: .3rem .5rem; border-bottom: 1px solid #ccc }}
div {{ overflow-x: auto }}
img {{ width: 100%; margin-top: 1.5rem }}
</style>
<h1>{title}</h1>
{body}
</html>
"""
PURPOSES = {
    "train": "To train the model",
    "audit": "For the audit",
    "certify": "To check the labels",
    "recheck": "Second looks",
    "volunteered": "Not asked for",
    "bulk": "Confirmed in bulk",
    "judge": "From a judge",
}


class Section(NamedTuple):
    heading: str
    caption: str
    html: str


def paragraph(text: str, tag: str = "p") -> str:
    marked = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
    return f"<{tag}>{marked}</{tag}>"


def table(lines: list[list[str]], shades: list[list[float]] | None = None) -> str:
    """The first line is the heading. `shades`, from 0 to 1, tint the cells after each row's first."""

    def cell(row: int, column: int) -> str:
        shade = shades[row - 1][column - 1] if shades and row and column else 0
        tag, tint = "td" if row else "th", f' style="background:rgb(31 119 180/{shade / 2:.0%})"'
        return f"<{tag}{tint * bool(shade)}>{escape(lines[row][column])}</{tag}>"

    rows = ("".join(cell(row, at) for at in range(len(line))) for row, line in enumerate(lines))
    return f"<div><table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table></div>"


def picture(figure: Any, description: str) -> str:
    figure.savefig(drawing := BytesIO(), format="svg")
    source = f"data:image/svg+xml;base64,{b64encode(drawing.getvalue()).decode()}"
    return f'<img alt="{escape(description)}" src="{source}">'


def page(title: str, parts: list[str]) -> str:
    return PAGE.format(title=escape(title), body="\n".join(parts))


def write_report(ledger: Ledger, found: Figures, sections: Iterable[Section], path: Path) -> None:
    """`sections` are those of the project's own kind of answer."""
    state, answers, money = ledger.state, found.cost.answers, found.cost.money
    labelled = counted(len(state.labels), state.task.question_noun)
    parts = [
        paragraph(f"The project has {counted(state.rows, 'row')}. Labelled so far: {labelled}.")
    ]
    parts += map(paragraph, str(found).splitlines())
    cost = Section(
        "Cost so far",
        counted(sum(answers.values()), "answer") + f", and ${money:,.2f} paid" * bool(money) + ".",
        table([["Purpose", "Answers"], *([PURPOSES[why], f"{n:,}"] for why, n in answers.items())]),
    )
    for heading, caption, content in (*sections, cost, _choices(ledger)):
        parts += paragraph(heading, "h2"), paragraph(caption), content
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

"""`nextlabel status`, which reads only the ledger."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from nextlabel.cli import options
from nextlabel.errors import listed
from nextlabel.notes import counted

if TYPE_CHECKING:
    from nextlabel.audit.estimate import Estimate
    from nextlabel.ledger.status import Status


def status(project: options.Project, as_json: options.Json = False) -> None:
    """Show what is labelled, and how accurate the model is."""
    from nextlabel.audit.estimate import NoEstimate, estimate_from_audit
    from nextlabel.ledger.ledger import Ledger
    from nextlabel.ledger.status import status
    from nextlabel.ledger.team import agreement

    ledger = Ledger(project)
    alpha = agreement(ledger)
    with ledger.reading() as state:
        now, fit, estimate, why_not = status(ledger), ledger.last_fit(), None, None
        try:
            estimate = estimate_from_audit(state, fit)
        except NoEstimate as reason:
            why_not = str(reason)
    if as_json:
        figures = {
            "agreement": alpha and asdict(alpha),
            "estimate": estimate and estimate.to_json(),
            "no_estimate": why_not,
        }
        print(json.dumps(asdict(now) | figures, indent=1))
        return
    print(_progress(now))
    if alpha:
        print(
            f"Agreement: Krippendorff's alpha is {alpha.value:.2f} (95% interval {alpha.low:.2f} to "
            f"{alpha.high:.2f}), on the {counted(alpha.n, 'row')} that several people labelled."
        )
    print(class_table(now))
    if estimate is None:
        print(f"Accuracy: unknown. {why_not}")
        return
    print(_accuracy(estimate, now))
    if fit and not estimate.frozen and fit.settings["model"] != "default":
        print(
            f"That model was fitted in Python, and is not the one that export uses: {fit.settings['model']}"
        )
    elif fit and not estimate.frozen and fit.last_answer < ledger.last_answer:
        print("Newer answers reach the model at the next ask or export.")


def _progress(now: "Status") -> str:
    imported = f" ({now.imported:,} imported)" * bool(now.imported)
    line = (
        f"{counted(now.rows, 'row')}: {now.labelled:,} labelled{imported}, {now.pending:,} pending, "
        f"{now.skipped:,} skipped, {now.unasked:,} not yet asked."
    )
    conflicts = (
        f"\nPeople differ on {counted(now.conflicts, 'row')}: see `nextlabel ask --conflicts`."
    )
    return line + " Finished." * now.finished + conflicts * bool(now.conflicts)


def class_table(now: "Status") -> str:
    if not now.classes:
        return "No classes yet."
    counts = list(zip(now.classes, now.class_counts, strict=True))
    lines = ["Labels by class (chosen rows, so not the file's shares):"]
    lines += [
        f"{number:>8,}  {str(name) if str(name).isprintable() else repr(name)}"
        for name, number in counts
    ]
    if now.labelled and (unseen := [name for name, number in counts if not number]):
        lines.append(
            f"Not seen yet: {listed(unseen)}. Look for examples with `ask --search WORDS`."
        )
    return "\n".join(lines)


def _accuracy(estimate: "Estimate", now: "Status") -> str:
    found = estimate.accuracy
    scope = f" It describes {estimate.rows:,} of the rows." * (estimate.rows < now.rows)
    frozen = " It was frozen when the audit rows were released." * estimate.frozen
    return (
        f"Accuracy: {found.value:.1%} (95% interval {found.low:.1%} to {found.high:.1%}), from "
        f"{counted(found.n, 'random audit row')}, for the model of {counted(estimate.labels, 'label')}."
        f"{scope}{frozen}"
    )

"""What no figure speaks for. While there is any of it, the advice is never to stop."""

from collections.abc import Iterator

from nextlabel.errors import quoted
from nextlabel.evaluation.certificate import Certificate
from nextlabel.evaluation.estimate import JUDGE, Estimate
from nextlabel.evaluation.sample import are_many_skipped
from nextlabel.notes import counted
from nextlabel.project.state import State
from nextlabel.tasks.kinds import CLASSES

HELD_READY = 3
EARLY = "was a class as it is now, and some may belong to it."


def unchecked_labels(state: State) -> list[str]:
    """Labels that an export has, or has lost, and that may be wrong for all that is known."""
    sought = state.classes.current(state.settings["find"]) if state.sought is not None else None
    # A screening starts from known finds. Were one wrong, no other would be missed for it.
    imported = sum(
        source == "import" and state.labels[row] != sought for row, source in state.sources.items()
    )
    found = []
    if imported:
        way = " `recheck` asks for those that the model doubts." * (state.kind == CLASSES)
        found.append(f"Nothing has checked the {counted(imported, 'imported label')}.{way}")
    if changed := len(state.changed_rows()):
        found.append(
            f"Rows that changed, and lost their label until it is given again: {changed:,}."
        )
    if changed := len(state.kept_through_a_change()):
        found.append(
            f"Rows that changed after being labelled, and await a second look: {changed:,}."
        )
    if early := state.before_newest_class():
        name = quoted(state.classes.names[state.new_classes.newest_key])
        ways = {
            "`recheck --earlier` asks for them again.": early - state.judged,
            "`judge --again` has the judge read its rows again.": early & state.judged,
        }
        found.append(
            f"{counted(len(early), 'label')} came before {name} {EARLY} "
            + " ".join(way for way, rows in ways.items() if rows)
        )
    return found


def _passed_over(state: State) -> int:
    """How many rows that were asked for lack a label, but for the few that a page holds ready."""
    reached = max((ask for row, ask in state.last_ask.items() if row in state.labels), default=0)
    blank = {row for row in state.leases if state.last_ask[row] < reached - HELD_READY}
    return len((blank | state.skipped) - state.labels.keys())


def reasons_to_go_on(
    state: State, estimate: Estimate | None, certificate: Certificate | None
) -> Iterator[str]:
    """A certificate that has been shown speaks for its rows in place of the audit."""
    if state.conflicts:
        yield f"People differ on {counted(len(state.conflicts), 'row')}: see `ask --conflicts`."
    if certificate is not None:
        return
    if state.sought is not None and (unread := _passed_over(state)):
        yield (
            f"{counted(unread, 'row')} that ranked high were skipped or left blank, and may be finds: "
            "see `ask --skipped` and `ask --pending`."
        )
    if estimate and estimate.unmeasured:
        yield f"The audit has not yet reached the {counted(estimate.unmeasured, 'added row')}."
    if estimate and are_many_skipped(estimate.skipped, estimate.accuracy.n):
        yield f"{counted(estimate.skipped, 'audit row')} were skipped: see `ask --skipped`."
    is_scored = estimate and any(name.startswith(JUDGE) for name in estimate.systems)
    if (judged := len(state.judged & state.labels.keys())) and not is_scored:
        yield f"Nothing has measured the judge, whose word is all that {counted(judged, 'row')} have."

"""All that can be said of a project from its ledger, for `status` and the page alike."""

from dataclasses import asdict
from typing import Any

from nextlabel.evaluation.figures import Figures
from nextlabel.evaluation.progress import progress
from nextlabel.evaluation.team import people
from nextlabel.notes import counted
from nextlabel.project import Ledger
from nextlabel.project.history import shared_votes
from nextlabel.stream.recorded import stream_estimate, with_stream
from nextlabel.tasks.base import evaluator_of
from nextlabel.tasks.evaluator import Systems


def overview(ledger: Ledger, systems: Systems | None = None) -> dict[str, Any]:
    """As JSON. `sentences` has it in words, by topic."""
    with ledger.reading():
        return overview_of(ledger, recorded_figures(ledger, systems))


def recorded_figures(ledger: Ledger, systems: Systems | None = None) -> Figures:
    return with_stream(evaluator_of(ledger).figures(systems), stream_estimate(ledger))


def overview_of(ledger: Ledger, figures: Figures) -> dict[str, Any]:
    with ledger.reading() as state:
        streamed, team = stream_estimate(ledger), team_overview(ledger)
        found = figures.to_json() | progress(ledger).to_json()
        waiting = len(state.leases.requests)
    ahead = [f"Rows that will be asked for first: {waiting:,}."] * bool(waiting)
    sentences = found["sentences"] | team["sentences"] | {"waiting": ahead}
    return found | team | {"stream": streamed and streamed.to_json(), "sentences": sentences}


def team_overview(ledger: Ledger) -> dict[str, Any]:
    sentences, shared = [], shared_votes(ledger)
    if alpha := evaluator_of(ledger).agreement([[*votes.values()] for votes in shared.values()]):
        sentences.append(
            f"Agreement: Krippendorff's alpha is {alpha.spelt('{:.2f}'.format)}, on the "
            f"{counted(alpha.n, 'row')} that several people labelled. "
            "1 is full agreement, and 0 is chance."
        )
    team = list(map(asdict, people(ledger, shared)))
    return {"agreement": alpha and asdict(alpha), "people": team, "sentences": {"team": sentences}}

"""All that can be said of a project without a fit, for `status` and the page alike."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextlabel.evaluation.figures import Figures
from nextlabel.evaluation.markup import picture, table
from nextlabel.evaluation.progress import progress
from nextlabel.evaluation.report import Section, write_report
from nextlabel.evaluation.team import people
from nextlabel.notes import counted
from nextlabel.project import Ledger
from nextlabel.project.history import shared_votes
from nextlabel.stream.recorded import stream_estimate, with_stream
from nextlabel.tasks.base import evaluator_of
from nextlabel.tasks.evaluator import Systems

if TYPE_CHECKING:
    from nextlabel.project.store import Store


def overview(ledger: Ledger) -> dict[str, Any]:
    """As JSON, from the ledger alone. `sentences` has it in words, by topic."""
    with ledger.reading():
        return overview_of(ledger, recorded_figures(ledger))


def figures_of(
    store: "Store", systems: Systems | None = None, by: Any = None, margin: float | None = None
) -> Figures:
    """With those that read the rows: an estimate's, and those of slices."""
    with store.ledger.reading() as state:
        if not (state.settings.only_estimates or by is not None or margin is not None):
            return recorded_figures(store.ledger, systems)
        from nextlabel.learner import shares  # it needs SciPy

        if state.settings.only_estimates or margin is not None:
            found = shares.estimate_figures(store, margin, systems)
        else:
            found = recorded_figures(store.ledger, systems)
        if by is not None:
            shares.add_slices(found, store, by)
        return found


def report_on(ledger: Ledger, found: Figures, path: Path) -> None:
    def sections() -> Iterator[Section]:
        if found.slices:
            yield Section(f"By {found.slices.by}", "", found.slices._repr_html_())
        if not ledger.state.settings.only_estimates:
            yield from evaluator_of(ledger).report_sections(found)
        elif estimate := found.estimate:
            from nextlabel.evaluation.plots import draw_shares  # Matplotlib is slow to import

            drawn = (
                picture(draw_shares(estimate.classes), "The table's shares")
                if estimate.classes
                else ""
            )
            heading = "Shares" if estimate.classes else "Mean"
            yield Section(heading, found.sentences["classes"][0], table(found.class_table) + drawn)

    write_report(ledger, found, sections(), path)


def recorded_figures(ledger: Ledger, systems: Systems | None = None) -> Figures:
    return with_stream(evaluator_of(ledger).figures(systems), stream_estimate(ledger))


def overview_of(ledger: Ledger, figures: Figures) -> dict[str, Any]:
    with ledger.reading() as state:
        streamed, team = stream_estimate(ledger), team_overview(ledger)
        found = progress(ledger).to_json() | figures.to_json()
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

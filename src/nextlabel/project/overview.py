"""All that can be said of a project from its ledger, for `status` and the page alike."""

from dataclasses import asdict
from typing import Any

from nextlabel.audit.estimate import Systems
from nextlabel.audit.figures import figures
from nextlabel.ledger.ledger import Ledger
from nextlabel.ledger.team import agreement, people
from nextlabel.notes import counted
from nextlabel.stream.recorded import stream_estimate


def overview(ledger: Ledger, systems: Systems | None = None) -> dict[str, Any]:
    """As JSON. `sentences` has it in words, by topic."""
    with ledger.reading():
        found, streamed = figures(ledger, systems).to_json(), stream_estimate(ledger)
        team = team_overview(ledger)
    sentences = found["sentences"] | team["sentences"]
    if streamed:  # its rows are a biased sample, which only their recorded chances can correct
        found["no_estimate"] = "A stream's figures are under `stream`."
        sentences |= {"accuracy": streamed.lines(), "advice": []}
    return found | team | {"stream": streamed and streamed.to_json(), "sentences": sentences}


def team_overview(ledger: Ledger) -> dict[str, Any]:
    sentences = []
    if alpha := agreement(ledger):
        sentences.append(
            f"Agreement: Krippendorff's alpha is {alpha.spelt('{:.2f}'.format)}, on the "
            f"{counted(alpha.n, 'row')} that several people labelled. "
            "1 is full agreement, and 0 is chance."
        )
    team = list(map(asdict, people(ledger)))
    return {"agreement": alpha and asdict(alpha), "people": team, "sentences": {"team": sentences}}

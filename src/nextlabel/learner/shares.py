"""An estimate's figures, and the slices of any project. Unlike other figures, they read the rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from nextlabel.errors import NextlabelError, quoted
from nextlabel.evaluation.audit import NoEstimate, enough_answers, latest_estimate
from nextlabel.evaluation.figures import GO_ON, STOP, Advice, Cost, Figures
from nextlabel.evaluation.progress import Forecast, Progress, progress
from nextlabel.evaluation.shares import (
    Shares,
    checked_margin,
    file_shares,
    most_answers_for,
    spelt_margin,
)
from nextlabel.evaluation.slices import Slices, compare_slices
from nextlabel.evaluation.survey import Survey
from nextlabel.io.cells import as_text
from nextlabel.notes import counted
from nextlabel.project import Capability, Fit, State
from nextlabel.project.groups import cells_by_row
from nextlabel.project.history import answers_by_purpose, money_spent
from nextlabel.project.store import Store
from nextlabel.tasks.base import evaluator_of
from nextlabel.tasks.evaluator import Systems

MOST_SLICES = 50
BLANK = "(blank)"
USUAL_MARGIN = 0.05
BY_CLASS = "Each with its 95% interval."


def _survey(store: Store, state: State) -> Survey:
    corpus = store.corpus if state.settings.roles.hints else None
    return Survey(state, evaluator_of(store.ledger).quantities(state), corpus)


def shares_of(store: Store, systems: Systems | None = None) -> Shares:
    with store.ledger.reading() as state:
        return file_shares(_survey(store, state), systems or {})


def slices_of(store: Store, by: Any) -> Slices:
    """`by` is a column's name, or a value for each row."""

    def measure(state: State, _: Fit | None) -> Slices:
        if not state.settings.only_estimates:
            enough_answers(state)
        return compare_slices(_survey(store, state), cells.name, names.to_list(), codes)

    with store.ledger.reading() as state:
        state.task.require(Capability.SHARES)
        cells = cells_by_row(store.corpus, by, "by", store.pool_order())
        texts = as_text(cells).str.strip_chars().replace("", None)
        order = cells if cells.dtype.is_numeric() or cells.dtype.is_temporal() else texts
        texts = texts.fill_null(BLANK)
        names = texts.gather(order.arg_sort(nulls_last=True)).unique(maintain_order=True)
        if len(names) > MOST_SLICES:
            raise NextlabelError(
                f"{quoted(cells.name)} has {len(names):,} different values, and at most "
                f"{MOST_SLICES} slices can be compared. Choose a column with fewer."
            )
        codes = texts.cast(pl.Enum(names)).to_physical().to_numpy()
        return latest_estimate(store.ledger, None, measure)[0]


def estimate_progress(
    store: Store, margin: float | None = None, systems: Systems | None = None
) -> tuple[Progress, NoEstimate | None]:
    """Also the reason why it has no estimate."""
    with store.ledger.reading() as state:
        if not state.settings.only_estimates:
            raise NextlabelError("A margin is for a project made with --estimate (audit=1).")
        now, survey = progress(store.ledger), _survey(store, state)
        is_share = survey.quantities.classes is not None
        margin = None if margin is None else checked_margin(margin, is_share=is_share)
        try:
            found = file_shares(survey, systems or {})
        except NoEstimate as reason:
            said = f"{'Shares' if is_share else 'Mean'}: unknown. {reason}"
            wanted, advice, left = margin or USUAL_MARGIN * is_share, [], None
            if wanted and (most := most_answers_for(survey, wanted)):
                lacking = int((~survey.is_answered[state.reserve[:most]]).sum())
                most = max(lacking, fewest := reason.needed or 1)
                left = Forecast(most, fewest, most) if margin else None
                spelt = spelt_margin(is_share)(wanted)
                advice = [f"A margin of {spelt} takes at most {counted(most, 'more answer')}."]
            return replace(now, done=False, sentence=said, advice=advice, answers_left=left), reason
    left = now.answers_left if margin is None else found.answers_for(margin)
    advice = list(filter(None, [found.outlook(margin), *found.caveats]))
    now = replace(now, done=left == 0, answers_left=left, estimate=found)
    return replace(now, sentence=found.headline(), advice=advice), None


def estimate_figures(
    store: Store, margin: float | None = None, systems: Systems | None = None
) -> Figures:
    with (ledger := store.ledger).reading():
        now, reason = estimate_progress(store, margin, systems)
        cost = Cost(answers_by_purpose(ledger), money_spent(ledger))
    found = Figures(cost, Advice(STOP if now.done else GO_ON, str(now)), estimate := now.estimate)
    if reason:
        found.no_estimate, found.answers_needed = str(reason), reason.needed
    found.class_table = estimate.table() if estimate else []
    found.sentences = {
        "goal": [now.sentence, *now.advice],
        "classes": [BY_CLASS] * bool(estimate),
        "systems": list(_of_systems(estimate)) if estimate else [],
    }
    found.progress = now
    return found


def add_slices(found: Figures, store: Store, by: Any) -> None:
    try:
        found.slices = slices_of(store, by)
    except NoEstimate as reason:
        found.sentences["slices"] = [f"The slices cannot be compared. {reason}"]
    else:
        said = found.sentences.get("goal", [])  # an estimate has given the same caveats
        found.sentences["slices"] = [
            one for one in repr(found.slices).splitlines() if one not in said
        ]


def _of_systems(estimate: Shares) -> Iterator[str]:
    for name, found in estimate.systems.items():
        yield f"Accuracy of {name}: {found.spelt()}, from {counted(found.n, 'random row')}."

"""Make a project's model into a folder's files, measure them, and say what was measured."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from nextlabel.data.containers import take
from nextlabel.errors import NextlabelError, number_between, one_of, quoted, whole_number
from nextlabel.evaluation.audit import FEWEST_ANSWERS, HINT_ON_SHOW, Sample, resolved_run
from nextlabel.evaluation.statistics.thresholds import answers_to_pass, risk_of
from nextlabel.notes import counted, detail, note
from nextlabel.project import Capability
from nextlabel.project.records import PROMISE, TOP_UP
from nextlabel.shipping.attempts import Frozen, begin_attempt, kept_attempt
from nextlabel.shipping.folder import README, Files, about_of, as_shipped, with_about
from nextlabel.shipping.holdout import Holdout, draw_holdout
from nextlabel.shipping.promise import Trial, request, shortfall
from nextlabel.shipping.readme import readme
from nextlabel.shipping.sizes import teachers_score
from nextlabel.shipping.teach import rows_for, teach
from nextlabel.tasks.lesson import SIZES, SMALL, Lesson, Said
from nextlabel.tasks.project import Project


@dataclass(frozen=True, repr=False)
class Shipped:
    """What was measured on a model's files."""

    precision: float | None
    coverage: float | None
    """The share of the random rows to which it gives a label."""
    answers: int
    """How many people's answers measured it."""
    sentences: tuple[str, ...]

    def __repr__(self) -> str:
        return " ".join(self.sentences)


def ship(
    project: Project,
    precision: Any = None,
    top_up: int = 0,
    retrain: bool = False,
    size: str = SMALL,
) -> tuple[Files, Shipped]:
    project.task.require(Capability.SHIPPING)
    top_up = whole_number("top_up", top_up)
    if precision is None and top_up:
        raise NextlabelError("A top-up is for a promise: give a precision too.")
    precision = None if precision is None else number_between("precision", precision, 0, 1)
    one_of("The size", size, SIZES)
    project.trainer.strengthen()
    project.trainer.prepare()
    lesson = project.task.lesson_class(project.trainer, size)
    # What can never be shipped is refused for that reason.
    lesson.text_encoder(lesson.recipe(project.store.corpus))
    if precision is None:
        files, found = _without_a_promise(project, lesson)
    else:
        files, found = _with_a_promise(project, lesson, precision, top_up, retrain)
    if loss := about_of(files).get("loss"):
        found = replace(found, sentences=(*found.sentences, loss))
    state = project.ledger.state
    files = with_about(
        files,
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        nextlabel=version("nextlabel"),
        rows=state.rows,
    )
    return files | {README: readme(about_of(files), found.sentences).encode()}, found


def _predicted(project: Project, files: Files, rows: np.ndarray) -> Said:
    corpus = project.store.corpus
    return as_shipped(files).predict(rows_for(files, corpus, take(corpus.rows, rows)))


def _without_a_promise(project: Project, lesson: Lesson) -> tuple[Files, Shipped]:
    """It has all the labels that the project's model has, and is scored on the audit."""
    project.trainer.release_if_done()
    with project.ledger.reading() as state:
        audit = resolved_run(state)
        audit = audit[audit.known if audit.known.sum() >= FEWEST_ANSWERS else np.arange(0)]
        groups = state.groups
        barred = np.flatnonzero(np.isin(groups, groups[audit.rows])) if len(groups) else audit.rows
    holdout = Holdout(audit.rows[:0], np.sort(barred), None)
    files, *_, teacher = teach(lesson, holdout, has_promise=False)
    none = "It makes no promise, and abstains only on rows unlike any in the file."
    if not len(audit):
        unmeasured = (
            "Its accuracy was not measured, as no audit is running that has enough answers."
        )
        return files, Shipped(None, None, 0, (none, unmeasured))
    said = _predicted(project, files, audit.rows)
    coverage, size, measured = _measured(
        lesson, said, audit.truth.tolist(), np.ones(len(said), bool), audit
    )
    if "loss" in about_of(files):
        measured += teachers_score(lesson, teacher, audit.rows, said, audit.truth.tolist())
    return files, Shipped(None, coverage, size, (none, *measured))


def _with_a_promise(
    project: Project, lesson: Lesson, precision: float, top_up: int, retrain: bool
) -> tuple[Files, Shipped]:
    if (state := project.ledger.state).settings.roles.shows_a_guess:
        raise NextlabelError(HINT_ON_SHOW)
    holdout = draw_holdout(state, project.store.corpus, 1 - precision)
    frozen = None if retrain else kept_attempt(project, precision, lesson.size, holdout)
    if frozen:
        labels = counted(about_of(frozen.files)["labels"], "label")
        detail(f"Going on with the model that learnt from {labels}. --retrain makes a new one.")
    frozen = frozen or _freeze(project, lesson, precision, holdout)
    said = _predicted(project, frozen.files, holdout.sample)
    trial = Trial.of(lesson, holdout.sample, said, frozen, precision)
    if (at := trial.passed()) is None:
        raise shortfall(project.ledger, trial, top_up)
    leases = project.ledger.state.leases
    if top_up:
        request(project.ledger, rows := trial.unanswered(at)[:top_up].tolist(), TOP_UP)
        note(f"Asking for {counted(len(rows), 'more answer')}. Run this again once they are in.")
    elif leases.requested_for(PROMISE):  # it passed without them
        request(project.ledger, leases.requested_for(TOP_UP), TOP_UP)
    level = {lesson.level: frozen.levels.values[at]}
    files = with_about(frozen.files, precision=precision, **level)
    said = _predicted(project, files, holdout.sample)
    coverage, size, measured = _measured(lesson, said, trial.truths, trial.counts[at])
    promise = f"With 95% confidence, on rows like the file's, at least {100 * precision:g}% {lesson.claim}."
    if holdout.shared:
        measured.append(
            f"The model learnt from rows with the same {quoted(holdout.shared)} as those, so the "
            "promise is not for new values of that column."
        )
    files = with_about(files, attempt=frozen.number, grouped_by=holdout.grouped_by)
    return files, Shipped(precision, coverage, size, (promise, *measured))


def _freeze(project: Project, lesson: Lesson, precision: float, holdout: Holdout) -> Frozen:
    risk = risk_of(len(project.ledger.state.settings.promises) + 1)
    if not answers_to_pass(0, 0, 0, 1 - precision, risk, size := len(holdout.sample)):
        raise NextlabelError(
            f"The file can spare only {counted(size, 'unrelated row')} to measure the model, too few "
            f"to show a precision of {precision:g}. Add rows, or choose a lower precision."
        )
    files, tried, guesses, _ = teach(lesson, holdout, has_promise=True)
    levels = lesson.levels(as_shipped(files).predict(tried), guesses, 1 - precision)
    return begin_attempt(project, precision, lesson.size, holdout, files, levels)


def _measured(
    lesson: Lesson, said: Said, truths: list[Any], counts: np.ndarray, audit: Sample | None = None
) -> tuple[float, int, list[str]]:
    """The coverage, the answers that count, and both in words.

    Only an audit's score has an interval, as a promise's answers also chose its threshold.
    """
    is_given = np.array([one["label"] is not None for one in said])
    answered = np.flatnonzero(is_given & counts).tolist()
    known = [at for at in answered if truths[at] is not None]
    sentences = [f"It labels {is_given.mean():.0%} of {counted(len(said), 'random row')}."]
    sentences += lesson.remarks([one for one in said if one["label"] is not None])
    if known:
        groups = None if audit is None else audit[np.array(known)].groups
        found = lesson.score([said[at] for at in known], [truths[at] for at in known], groups)
        score = lesson.in_words(found, with_interval=audit is not None)
        sentences.append(
            f"People answered {len(known):,} of the rows that it labels. Of those, {score}."
        )
    if unsettled := len(answered) - len(known):
        sentences.append(
            f"The promise counts {counted(unsettled, 'skipped or disputed row')} as wrong."
        )
    return float(is_given.mean()), len(answered), sentences

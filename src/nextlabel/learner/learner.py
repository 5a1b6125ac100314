"""The loop: ask, tell, fit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.data.containers import Rows
from nextlabel.data.ids import as_list
from nextlabel.data.labels import SKIP
from nextlabel.errors import NextlabelError, number_between, quoted, whole_number
from nextlabel.evaluation.certificate import Certificate, certificate_of, open_attempt
from nextlabel.evaluation.figures import Figures
from nextlabel.evaluation.label_issues import label_issues
from nextlabel.evaluation.report import write_report
from nextlabel.features.corpus import Corpus
from nextlabel.features.search import search
from nextlabel.io.write import check_writable
from nextlabel.learner import ask as asking
from nextlabel.learner import bulk
from nextlabel.learner import certify as certifying
from nextlabel.learner.ask import drawn_asks
from nextlabel.learner.explore import MOST_GROUPS, Group, explore
from nextlabel.learner.importing.create import project_of_pool
from nextlabel.learner.oracle import Machine, consult
from nextlabel.learner.relabel import request_rechecks
from nextlabel.learner.systems import read_systems
from nextlabel.models.training import reads_text
from nextlabel.notes import counted, note
from nextlabel.project import Answer, Capability, Status, class_changes
from nextlabel.project.answers import Told, record_answers, retract
from nextlabel.project.history import every_answer
from nextlabel.project.status import status
from nextlabel.query.strategy import AUTO, Strategy, StrategyLike
from nextlabel.stream.recorded import stream_estimate, with_stream
from nextlabel.tasks.base import evaluator_of, new_task
from nextlabel.tasks.project import Project
from nextlabel.tasks.registry import DEFAULT_TASK
from nextlabel.tasks.trainer import Trainer

LEASE_SECONDS, ORACLE_LEASE = 7 * 24 * 3600, 3600


class Learner:
    """Picks rows to label from a pool, keeps the answers, and fits a model when one is needed.

    `pool` is an array, a sparse matrix, a DataFrame or a list of texts. Without `classes`, any
    answer is a class. `model` is any scikit-learn classifier or pipeline; it is copied, not
    changed. `audit` is the share of rows and asks set aside for `estimate` (default 0). With
    `features`, models learn from those while `rows` still shows the pool. With `path`, everything
    is kept in a project folder, and the same call resumes it. `use` and `ignore` name columns.
    `classes` may map names to descriptions. `find` names a class whose every member is wanted.
    `group`, a column's name or a value for each row, keeps related rows on one side of the audit.

    With `task="number"` an answer is a number, within `scale` if that is given. With
    `task="preference"` a question is a pair of ids, and its answer "first", "second" or "tie".
    Pairs are those in `pairs`, or else any two rows of one `group`.

    >>> x = np.linspace(-1, 1, 200)[:, None]
    >>> learner = Learner(x, classes=["low", "high"])
    >>> learner.run(lambda rows: np.where(rows[:, 0] > 0.3, "high", "low"), budget=20, batch=5)
    20
    >>> learner.predict([[-0.5], [0.8]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        pool: Any,
        *,
        classes: Iterable[Any] | None = None,
        model: Any = None,
        strategy: "StrategyLike | None" = None,
        find: Any = None,
        task: str = DEFAULT_TASK,
        scale: tuple[float, float] | None = None,
        pairs: Any = None,
        features: Any = None,
        encoder: str | None = None,
        use: Sequence[Any] = (),
        ignore: Sequence[Any] = (),
        audit: float | None = None,
        group: Any = None,
        seed: int | None = None,
        path: str | PathLike[str] | None = None,
    ) -> None:
        self._strategy = None if strategy is None else Strategy.of(strategy)
        if isinstance(pool, Project):
            self.project, model = pool, pool.task.checked_model(model)
        else:
            names = _class_names(classes, find)
            kind = new_task(task, names, scale)
            if pairs is not None:
                kind.require(Capability.PAIRS)
            if find is not None and audit:
                raise NextlabelError("Screening has no audit, which would hide what it looks for.")
            model = kind.checked_model(model)
            if encoder is None and reads_text(model):
                encoder = "none"  # the pipeline reads the text itself: spare the download
            corpus = Corpus.of(pool, features, encoder=encoder, classes=names)
            corpus.choose_columns(as_list(use), as_list(ignore))
            folder = None if path is None else Path(path)
            self.project = project_of_pool(
                folder, corpus, kind.settings, names, group, pairs, audit, seed
            )
        self.project.estimator = model
        self.store, self.ledger = self.project.store, self.project.ledger
        self.questions, self.trainer = self.project.questions, self.project.trainer
        for name, description in classes.items() if isinstance(classes, Mapping) else ():
            self.describe_class(name, description or "")
        if find is not None and self.ledger.state.sought != find:
            class_changes.seek(self.ledger, as_list([find])[0])

    @property
    def strategy(self) -> Strategy:
        """The one given, or else `auto`, or `relevance` in a screening project."""
        sought = self.ledger.state.sought
        chosen = self._strategy or Strategy(AUTO if sought is None else "relevance")
        is_open = chosen.score == "relevance" and chosen.find is None
        return replace(chosen, find=sought) if is_open else chosen

    @strategy.setter
    def strategy(self, strategy: StrategyLike) -> None:
        self._strategy = Strategy.of(strategy)

    def __repr__(self) -> str:
        now = self.status()
        return f"<Learner: {now.labelled:,} of {counted(now.rows, 'row')} labelled, by {self.strategy.name}>"

    def ask(
        self, k: int = 10, *, who: str | None = None, lease: float = LEASE_SECONDS
    ) -> np.ndarray:
        """The ids of up to `k` rows to label, pending until answered or for `lease` seconds."""
        k, lease = min(whole_number("k", k), 2**53), number_between("lease", lease, 0)
        return self.questions.ids(asking.ask(self.trainer, self.strategy, k, who, lease))

    def rows(self, ids: Any) -> Rows:
        """Those rows, in the pool's own type. Of pairs, their first items and their second."""
        return self.questions.rows(ids)

    def search(self, words: str, k: int = 20) -> np.ndarray:
        """The ids of up to `k` unlabelled rows that hold all of the words."""
        found = search(self.store.corpus.rows, words)
        labelled = self.project.task.single_rows(self.ledger.state.labels)
        return self.store.corpus.ids.at(found[~np.isin(found, labelled)][: whole_number("k", k)])

    def tell(
        self,
        ids: Any,
        labels: Any = None,
        *,
        who: str | None = None,
        note: str | None = None,
        key: str | None = None,
    ) -> Told:
        """Record labels for any rows, all or none. A later label corrects the same person's earlier.

        Takes ids and labels, or one mapping of ids to labels. A blank leaves its row as it was.
        A call that repeats an earlier `key` is a resend, and changes nothing.
        """
        if labels is None and (isinstance(ids, Mapping) or hasattr(ids, "iloc")):
            ids, labels = ids.keys(), [label for _, label in ids.items()]
        ids = as_list(ids)
        labels = self.questions.in_order(labels, ids)
        if len(ids) != len(labels):
            raise NextlabelError(
                f"Got {counted(len(ids), 'id')} but {counted(len(labels), 'label')}."
            )
        like = Answer(0, "label", None, who=who, note=note, key=key)
        rows, labels = self.questions.numbers(ids).tolist(), self.questions.as_asked(ids, labels)
        told = record_answers(self.ledger, rows, labels, lambda at: f"Row {quoted(ids[at])}", like)
        return told.note_outdated()

    def skip(self, ids: Any, *, who: str | None = None, note: str | None = None) -> Told:
        """Set rows aside. They are not asked for again, and can still be labelled."""
        ids = as_list(ids)
        return self.tell(ids, [SKIP] * len(ids), who=who, note=note)

    def retract(self, ids: Any) -> None:
        """Withdraw every answer on these rows, which return to the pool."""
        retract(self.ledger, self.questions.numbers(ids).tolist())

    def give_back(self, ids: Any) -> None:
        """Return pending rows to the pool unanswered."""
        self.ledger.give_back(self.questions.numbers(ids).tolist())

    def run(
        self,
        oracle: Callable[[Any], Any] | Machine,
        *,
        budget: int,
        batch: int = 10,
        who: str | None = None,
    ) -> int:
        """Show the oracle at most `budget` rows, a batch at a time, and return how many it saw.

        The oracle takes rows and returns or yields a label for each; None skips a row. If it raises
        or the user interrupts, the answers so far are kept and the other rows return to the pool.
        It may also be a `Judge`.
        """
        budget, batch, spent = whole_number("budget", budget), whole_number("batch", batch, 1), 0
        if isinstance(oracle, Machine):
            return oracle.work_through(self.trainer, self.strategy, budget, batch, who)
        while spent < budget:
            k = min(batch, budget - spent)
            if not (rows := asking.ask(self.trainer, self.strategy, k, who, LEASE_SECONDS)):
                break
            spent += len(rows)
            consult(self.questions, rows, oracle, who)
        return spent

    def predict(self, rows: Any = None, *, return_std: bool = False) -> Any:
        """The model's answer for each of `rows`, or for the whole pool. For preferences, give pairs.

        With `return_std`, numbers come with how far from them a label is expected to lie.
        """
        if return_std:
            return self._trainer_for(Capability.DEVIATIONS).deviations(rows)
        return self.trainer.predict(rows)

    def predict_proba(self, rows: Any = None) -> np.ndarray:
        """Probabilities, with a column for each of `classes`; for pairs, that each side wins.

        The default model's are calibrated. Its `predict` need not give the likeliest class.
        """
        return self._trainer_for(Capability.PROBABILITIES).probabilities(rows)

    def ranking(self) -> dict[str, np.ndarray]:
        """Columns for the items, in the pool's order: `id`, `score` in log odds, its `deviation`,
        `rank` from 1 within any group, and a 95% interval from `best_rank` to `worst_rank`."""
        found = self._trainer_for(Capability.RANKING).ranking()
        return {"id": self.store.ids.at(range(len(found["rank"]))), **found}

    @property
    def model(self) -> Any:
        """The fitted model, as a scikit-learn estimator that takes rows like the pool's."""
        return self._trainer_for(Capability.OWN_MODEL).standalone_model()

    def estimate(self, test: tuple[Any, Any] | None = None, *, systems: Any = None) -> Any:
        """How good the model is, with 95% intervals, from the audit or a random `(X, y)`.

        The audit also scores `systems`: names of columns, or `{"name": a prediction for each row}`.
        """
        if test is not None:
            if systems is not None:
                raise NextlabelError("Other systems are scored on the audit, not on test rows.")
            return self._trainer_for(Capability.TEST_ROWS).estimate_on_test(*rows_and_labels(test))
        scored = read_systems(self.store, systems)
        fit = self.trainer.review(briefly=True).record
        return evaluator_of(self.ledger).estimate(fit, scored)

    def figures(self, *, systems: Any = None) -> Figures:
        """The estimate, the random baseline, advice and notices. It may fit a dozen models."""
        scored = read_systems(self.store, systems)
        self.trainer.review()
        return with_stream(evaluator_of(self.ledger).figures(scored), stream_estimate(self.ledger))

    def doubts(self) -> list[dict[str, Any]]:
        """Labels that a model without them disputes, least probable first."""
        self._trainer_for(Capability.SECOND_LOOK).find_label_issues()
        with self.ledger.reading() as state:
            found, name = label_issues(state), state.task.name_of
            ids = self.questions.ids([one.row for one in found]).tolist()
            return [
                {"id": i, "label": name(value), "chance": chance, "likelier": name(likelier)}
                for i, (_, value, chance, likelier, _) in zip(ids, found, strict=True)
            ]

    def recheck(self, which: str = "doubted", k: int | None = None) -> np.ndarray:
        """Put rows first in the next asks, and return their ids.

        They are the 20 most "doubted" labels; all that a shift in the answers touches, on its
        "earlier" or "later" side; or 20 of the rows last "added".
        """
        k = None if k is None else whole_number("k", k)
        return self.questions.ids(request_rechecks(self.project, which, k))

    def certify_cost(
        self,
        accuracy: float | None = None,
        *,
        recall: float | None = None,
        above: float | None = None,
    ) -> certifying.Plan:
        """What `certify` would claim and cost. It draws nothing, and is no attempt."""
        terms = certifying.terms_of(self.ledger.state, accuracy, recall, above)
        return certifying.plan(self.trainer, *terms)

    def certify(
        self,
        accuracy: float | None = None,
        *,
        recall: float | None = None,
        above: float | None = None,
        oracle: Callable[[Any], Any] | None = None,
        budget: int | None = None,
    ) -> Certificate:
        """Freeze the labels that no person gave, and test on random rows that enough are right.

        With `above`, only those of that confidence or more. `recall` is for screening. The rows come
        first in every ask until there is a verdict. Given an `oracle`, it is shown them one by one,
        `budget` at most. The same call goes on with an open attempt.
        """
        budget = None if budget is None else whole_number("budget", budget)
        terms = certifying.terms_of(self.ledger.state, accuracy, recall, above)
        with self.ledger.reading() as state:
            found = certifying.same_attempt(state, terms)
        if found is None:
            note(str(plan := certifying.plan(self.trainer, *terms)))
            found = certifying.start(self.ledger, plan)
        for _ in range(found.rows if budget is None else budget):
            if oracle is None or (row := self._lease_next()) is None:
                break
            consult(self.questions, [row], oracle, None)
        with self.ledger.reading() as state:
            return certificate_of(state, state.attempts[found.attempt - 1])

    def _lease_next(self) -> int | None:
        """The row that the verdict waits for, even if it is out on a sheet."""
        with self.ledger.writing() as state:
            if (attempt := open_attempt(state)) is None:
                return None
            ask = next(drawn_asks(state, attempt))
            self.ledger.add_asks([ask], None, ORACLE_LEASE)
            return ask.row

    @property
    def certificate(self) -> Certificate | None:
        """Where the latest attempt to certify stands."""
        with self.ledger.reading() as state:
            return certificate_of(state, state.attempts[-1]) if state.attempts else None

    def drop_certificate(self) -> None:
        """End the open attempt, or else give up the last success and its frozen labels."""
        certifying.drop(self.ledger)

    def report(self, path: str | PathLike[str], *, systems: Any = None) -> Figures:
        """Write the figures, with plots, as one HTML file that needs nothing else."""
        check_writable(path := Path(path), (".html", ".htm"))
        found = self.figures(systems=systems)
        write_report(self.ledger, found, evaluator_of(self.ledger).report_sections(found), path)
        return found

    def status(self) -> Status:
        """Counts of rows and classes. It never fits."""
        return status(self.ledger)

    @property
    def classes(self) -> list[Any]:
        return list(self.ledger.state.classes.listed)

    @property
    def labels(self) -> dict[Any, Any]:
        """The label that now stands, by id."""
        with self.ledger.reading() as state:
            names = list(map(state.task.name_of, state.labels.values()))
            return dict(zip(self.questions.keys(state.labels), names, strict=True))

    @property
    def pending(self) -> np.ndarray:
        """The ids that were asked for and await an answer."""
        return self.pending_for(None)

    def pending_for(self, who: str | None) -> np.ndarray:
        with self.ledger.reading() as state:
            return self.questions.ids(
                row for row in state.leases.pending() if who in (None, state.leases.holders[row])
            )

    @property
    def skipped(self) -> np.ndarray:
        with self.ledger.reading() as state:
            return self.questions.ids(sorted(state.audit.skips()))

    @property
    def conflicts(self) -> dict[Any, dict[str | None, Any]]:
        """For each row on which people differ, who says what."""
        with self.ledger.reading() as state:
            rows = sorted(state.consensus.conflicts)
            return dict(
                zip(self.questions.keys(rows), map(state.consensus.opinions, rows), strict=True)
            )

    @property
    def history(self) -> list[dict[str, Any]]:
        """Every answer ever given, oldest first, with who gave it, what they saw and who asked."""
        with self.ledger.reading() as state:
            answers = every_answer(self.ledger)
            ids = self.questions.keys(rows := [answer.pop("row") for answer in answers])
            values = (answer.pop("value") for answer in answers)
            labels = [None if value is None else state.task.name_of(value) for value in values]
            for answer, row in zip(answers, rows, strict=True):
                answer["row_changed"] = not state.is_current(row, answer.pop("arrival"))
                answer["guess_shown"] = bool(answer.pop("guess"))
                answer["classes"] = state.classes.as_of(answer["classes"]).listed
        return [
            {"id": i, "label": label, **rest}
            for i, label, rest in zip(ids, labels, answers, strict=True)
        ]

    def explore(
        self, groups: int | None = None, *, split: Any = None, new: bool = False
    ) -> list[Group]:
        """The rows in groups of like ones, largest first. It needs no label.

        With `split`, the groups within one class. With `new`, those of the rows last added that are
        unlike the earlier rows and the labelled ones.
        """
        k = None if groups is None else whole_number("groups", groups, 1, MOST_GROUPS)
        return explore(self.trainer, k, split, new)

    def screenfuls(self, size: int = bulk.SCREENFUL) -> list[bulk.Screenful]:
        """Unlabelled rows that share a confident guess, for `confirm`. Take them in this order."""
        found = bulk.screenfuls(self.trainer, whole_number("size", size, 1))
        name_of = self.project.task.name_of
        return [bulk.Screenful(name_of(key), self.questions.ids(rows)) for key, rows in found]

    def confirm(
        self, ids: Any, label: Any, *, unticked: Any = (), who: str | None = None
    ) -> bulk.Confirmed:
        """Give many rows one class. Those that are `unticked` are left out, and asked next.

        The labels train the model, but count as guesses wherever something is measured.
        """
        return self._confirm(ids, label, unticked, who, is_new=False)

    def make_class(
        self, name: Any, ids: Any, *, unticked: Any = (), who: str | None = None
    ) -> bulk.Confirmed:
        """Add a class, and `confirm` its first rows. Any that have a label move to it."""
        return self._confirm(ids, as_list([name])[0], unticked, who, is_new=True)

    def _confirm(
        self, ids: Any, label: Any, unticked: Any, who: str | None, *, is_new: bool
    ) -> bulk.Confirmed:
        rows, left_out = (
            self.questions.numbers(as_list(some)).tolist() for some in (ids, unticked)
        )
        like = Answer(0, "label", None, who=who)
        return bulk.confirm(self.ledger, rows, label, left_out, like, is_new=is_new)

    def unconfirm(self, key: str) -> None:
        """Undo one call of `confirm` or `make_class`, by the key that it gave."""
        bulk.unconfirm(self.ledger, key)

    def add_classes(self, *names: Any) -> None:
        class_changes.add_distinct_classes(self.ledger, _each(names))

    def rename_class(self, old: Any, new: Any) -> None:
        """Its labels stay, and the old name is still understood in answers."""
        class_changes.rename_class(self.ledger, old, as_list([new])[0])

    def describe_class(self, name: Any, description: str) -> None:
        """Say what a class means. On text, the default model reads it along with the name."""
        class_changes.describe_class(self.ledger, name, description)

    def merge_classes(self, names: Sequence[Any], into: Any) -> None:
        class_changes.merge_classes(self.ledger, as_list(names), as_list([into])[0])

    def remove_classes(self, *names: Any, unlabel: bool = False) -> None:
        """A class with labels goes only with `unlabel`, which returns its rows to the pool."""
        class_changes.remove_classes(self.ledger, _each(names), unlabel=unlabel)

    def _trainer_for(self, capability: Capability) -> Trainer:
        self.project.task.require(capability)
        return self.trainer


def rows_and_labels(test: Any) -> tuple[Any, list[Any]]:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise NextlabelError("test takes a pair: some rows, and a label for each of them.")
    return test[0], as_list(test[1])


def _each(names: Sequence[Any]) -> list[Any]:
    return [name for some in names for name in as_list(some)]


def _class_names(classes: Iterable[Any] | None, find: Any) -> list[Any]:
    if isinstance(classes, str):
        raise NextlabelError('classes takes a list, such as ["spam", "ham"].')
    if classes is None:
        return [] if find is None else class_changes.with_its_opposite(as_list([find])[0])
    return as_list(sorted(classes, key=str) if isinstance(classes, set) else classes)


def open(
    path: str | PathLike[str], *, model: Any = None, strategy: "StrategyLike | None" = None
) -> Learner:
    """Open a project. A project stores no code, so pass your own model or strategy again."""
    return Learner(Project.open(Path(path)), model=model, strategy=strategy)

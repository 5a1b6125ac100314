"""The loop: ask, tell, fit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.data.containers import Rows, take
from nextlabel.data.ids import as_list, in_order
from nextlabel.errors import NextlabelError, quoted, whole_number
from nextlabel.evaluation.report.project_report import write_report
from nextlabel.evaluation.summary import Figures
from nextlabel.features.corpus import Corpus
from nextlabel.features.search import search
from nextlabel.io.write import check_writable
from nextlabel.learner import ask as asking
from nextlabel.learner.oracle import Machine, consult
from nextlabel.learner.predicting import Predicting
from nextlabel.learner.reviewing import Reviewing
from nextlabel.models.training import reads_text
from nextlabel.notes import counted
from nextlabel.project import classes as class_changes
from nextlabel.project.answers import Told, record_answers, retract
from nextlabel.project.from_pool import store_of_pool
from nextlabel.project.groups import grouping
from nextlabel.project.records import Answer
from nextlabel.project.status import Status, status
from nextlabel.project.store import Store
from nextlabel.query.strategy import AUTO, Strategy, StrategyLike
from nextlabel.tasks.classification.classes import SKIP
from nextlabel.tasks.kinds import CLASSES, PREFERENCE, task_settings
from nextlabel.tasks.preference.answers import Outcomes
from nextlabel.tasks.preference.pairs import item_positions
from nextlabel.tasks.trainers import checked_model, trainer_for

LEASE_SECONDS = 7 * 24 * 3600


class Learner(Predicting, Reviewing):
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
        task: str = CLASSES,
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
        settings = task_settings(task, scale, has_classes=classes is not None or find is not None)
        if pairs is not None and task != PREFERENCE:
            raise NextlabelError('pairs go with task="preference".')
        self._strategy = None if strategy is None else Strategy.of(strategy)
        if isinstance(pool, Store):
            self.store = pool
        else:
            if find is not None and audit:
                raise NextlabelError("Screening has no audit, which would hide what it looks for.")
            names, model = _class_names(classes, find), checked_model(model, task)
            if encoder is None and reads_text(model):
                encoder = "none"  # the pipeline reads the text itself: spare the download
            corpus = Corpus.of(pool, features, encoder=encoder, classes=names or ())
            corpus.choose_columns(as_list(use), as_list(ignore))
            groups = grouping(corpus, group)
            pairs = None if pairs is None else item_positions(corpus.ids, pairs)
            folder = None if path is None else Path(path)
            self.store = store_of_pool(folder, corpus, names, audit, seed, groups, pairs, settings)
        self.ledger, self.trainer = self.store.ledger, trainer_for(self.store, model)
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
        if not lease > 0:
            raise NextlabelError(f"A lease is a time above 0: got {quoted(lease)}.")
        k = min(whole_number("k", k), 2**53)
        return self._ids(asking.ask(self.trainer, self.strategy, k, who, lease))

    def rows(self, ids: Any) -> Rows:
        """Those rows, in the pool's own type. Of pairs, their first items and their second."""
        if self._compares and np.ndim(ids := as_list(ids)) == 2:
            return tuple(map(self.rows, np.array(ids, object).T))
        return take(self.store.corpus.rows, self.store.corpus.ids.positions(ids))

    def search(self, words: str, k: int = 20) -> np.ndarray:
        """The ids of up to `k` unlabelled rows that hold all of the words."""
        found = search(self.store.corpus.rows, words)
        labelled = [] if self._compares else list(self.ledger.state.labels)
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
        labels = in_order(labels, ids, pool_has_index=self.store.questions.are_given)
        if len(ids) != len(labels):
            raise NextlabelError(
                f"Got {counted(len(ids), 'id')} but {counted(len(labels), 'label')}."
            )
        like = Answer(0, "label", None, who=who, note=note, key=key)
        rows = self._positions(ids)
        if isinstance(outcomes := self.ledger.state.task, Outcomes):
            labels = outcomes.as_shown(labels, self.store.pairs.are_swapped(ids))
        told = record_answers(self.ledger, rows, labels, lambda at: f"Row {quoted(ids[at])}", like)
        return told.note_outdated()

    def skip(self, ids: Any, *, who: str | None = None, note: str | None = None) -> Told:
        """Set rows aside. They are not asked for again, and can still be labelled."""
        ids = as_list(ids)
        return self.tell(ids, [SKIP] * len(ids), who=who, note=note)

    def retract(self, ids: Any) -> None:
        """Withdraw every answer on these rows, which return to the pool."""
        retract(self.ledger, self._positions(ids))

    def give_back(self, ids: Any) -> None:
        """Return pending rows to the pool unanswered."""
        self.ledger.give_back(self._positions(ids))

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
            consult(self.store, rows, oracle, who)
        return spent

    def report(self, path: str | PathLike[str], *, systems: Any = None) -> Figures:
        """Write the figures, with plots, as one HTML file that needs nothing else."""
        check_writable(path := Path(path), (".html", ".htm"))
        found = self.figures(systems=systems)
        write_report(self.ledger, found, path)
        return found

    def status(self) -> Status:
        """Counts of rows and classes. It never fits."""
        return status(self.ledger)

    @property
    def classes(self) -> list[Any]:
        return list(self.ledger.state.classes.names.values())

    @property
    def labels(self) -> dict[Any, Any]:
        """The label that now stands, by id."""
        with self.ledger.reading() as state:
            names = list(map(state.task.name_of, state.labels.values()))
            return dict(zip(self._keys(state.labels), names, strict=True))

    @property
    def pending(self) -> np.ndarray:
        """The ids that were asked for and await an answer."""
        return self.pending_for(None)

    def pending_for(self, who: str | None) -> np.ndarray:
        with self.ledger.reading() as state:
            return self._ids(row for row in state.pending() if who in (None, state.holders[row]))

    @property
    def skipped(self) -> np.ndarray:
        with self.ledger.reading() as state:
            return self._ids(sorted(state.skips()))

    @property
    def conflicts(self) -> dict[Any, dict[str | None, Any]]:
        """For each row on which people differ, who says what."""
        with self.ledger.reading() as state:
            rows = sorted(state.conflicts)
            return dict(zip(self._keys(rows), map(state.opinions, rows), strict=True))

    @property
    def history(self) -> list[dict[str, Any]]:
        """Every answer ever given, oldest first, with who gave it, what they saw and who asked."""
        with self.ledger.reading() as state:
            answers = self.ledger.history()
            ids = self._keys(rows := [answer.pop("row") for answer in answers])
            labels = [state.task.name_of(answer.pop("value")) for answer in answers]
            for answer, row in zip(answers, rows, strict=True):
                answer["row_changed"] = not state.is_current(row, answer.pop("arrival"))
                answer["guess_shown"] = bool(answer.pop("guess"))
                answer["classes"] = state.classes.as_of(answer["classes"]).listed
        return [
            {"id": i, "label": label, **rest}
            for i, label, rest in zip(ids, labels, answers, strict=True)
        ]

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

    def _ids(self, positions: Iterable[int]) -> np.ndarray:
        return self.store.questions.at(positions)

    def _keys(self, positions: Iterable[int]) -> list[Any]:
        ids = self._ids(positions).tolist()
        return list(map(tuple, ids)) if self._compares else ids

    @property
    def _compares(self) -> bool:
        return self.trainer.kind == PREFERENCE

    def _positions(self, ids: Any) -> list[int]:
        return self.store.questions.positions(ids).tolist()


def _each(names: Sequence[Any]) -> list[Any]:
    return [name for some in names for name in as_list(some)]


def _class_names(classes: Iterable[Any] | None, find: Any) -> list[Any] | None:
    if isinstance(classes, str):
        raise NextlabelError('classes takes a list, such as ["spam", "ham"].')
    if classes is None:
        return None if find is None else class_changes.with_its_opposite(as_list([find])[0])
    return as_list(sorted(classes, key=str) if isinstance(classes, set) else classes)


def open(
    path: str | PathLike[str], *, model: Any = None, strategy: "StrategyLike | None" = None
) -> Learner:
    """Open a project. A project stores no code, so pass your own model or strategy again."""
    return Learner(Store.open(Path(path)), model=model, strategy=strategy)

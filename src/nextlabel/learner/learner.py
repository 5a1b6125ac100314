"""The loop: ask, tell, fit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, replace
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nextlabel.data.containers import Rows, is_frame, is_matrix
from nextlabel.data.ids import as_list
from nextlabel.data.labels import SKIP
from nextlabel.errors import NextlabelError, number_between, number_within, whole_number
from nextlabel.evaluation.certificate import Certificate, certificate_of
from nextlabel.evaluation.figures import Figures, of_related
from nextlabel.evaluation.label_issues import label_issues
from nextlabel.evaluation.markup import fragment, paragraph, table
from nextlabel.evaluation.progress import Progress, progress
from nextlabel.features.columns import Column
from nextlabel.features.corpus import Corpus
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.database import located
from nextlabel.io.hugging_face import is_dataset
from nextlabel.io.table import ReadOptions
from nextlabel.io.write import check_writable
from nextlabel.learner import ask as asking
from nextlabel.learner import bulk
from nextlabel.learner import certify as certifying
from nextlabel.learner import export as exporting
from nextlabel.learner.goal.setting import checked_goal, set_goal
from nextlabel.learner.importing.add import Added, add_rows
from nextlabel.learner.importing.create import ProjectConfig, change_columns, create_project
from nextlabel.learner.importing.data_sets import dataset_pool
from nextlabel.learner.importing.incoming import note_newer_files
from nextlabel.learner.importing.pool import project_of_pool, with_id_column
from nextlabel.learner.oracle import Machine, consult
from nextlabel.learner.overview import figures_of, overview_of, report_on
from nextlabel.learner.relabel import request_rechecks, second_opinions
from nextlabel.learner.search import find_rows
from nextlabel.learner.sheets.read import TellOptions
from nextlabel.learner.sheets.write import write_sheet
from nextlabel.learner.systems import read_systems
from nextlabel.learner.tell import tell, tell_sheet
from nextlabel.models.validation import reads_text
from nextlabel.notes import counted, detail, note
from nextlabel.project import Answer, Capability, Status, class_changes, invitations
from nextlabel.project.answers import Told, retract
from nextlabel.project.history import every_answer
from nextlabel.project.status import status
from nextlabel.project.strong import foretell
from nextlabel.query.strategy import AUTO, Strategy, StrategyLike
from nextlabel.tasks.base import Task, evaluator_of, new_task
from nextlabel.tasks.project import Project
from nextlabel.tasks.registry import DEFAULT_TASK
from nextlabel.tasks.trainer import Trainer

if TYPE_CHECKING:
    from nextlabel.learner.explore import Group
    from nextlabel.shipping.ship import Shipped

LEASE_SECONDS = 7 * 24 * 3600
MOST_SHOWN = 12
File = str | PathLike[str]


class Learner:
    """Chooses the rows that are worth labelling, keeps every answer, and trains a model on them.

    Call `ask` for some ids, label those rows, and give the labels to `tell`. Repeat until `progress`
    says "Done" or your budget is spent. Then `export` gives every row with its label.

    Parameters
    ----------
    pool
        The rows: an array, a sparse matrix, a DataFrame, a list of texts or image paths, or rows
        that stay on disk or in Dask.
    classes
        The classes' names, or a mapping from names to descriptions. Any other answer is refused.
        If you give none, each new answer makes a class.
    model
        A scikit-learn classifier or pipeline, in place of the default. It is copied, not changed.
    strategy
        How rows are chosen, such as "margin". The default is "auto".
    goal
        The share of `export()` that must be right, such as 0.97. `ask` returns nothing once that
        is shown, with 95% confidence.
    find
        For screening: the class of which you want every row.
    task
        What an answer is. With "classes" it is one class. With "multilabel" it is a list of
        classes, and `[]` says that none applies. With "spans" it is a list such as
        `[{"start": 4, "end": 9, "label": "city"}]`. With "number" it is a number. With
        "preference", `ask` gives pairs of ids, and an answer is "first", "second" or "tie".
    scale
        For numbers: the lowest and the highest answer allowed.
    pairs
        For preferences: the pairs of ids to choose from. By default, any two rows of one `group`.
    features
        An array with a row for each row of the pool. Models learn from it in place of the pool.
    encoder
        For text. "auto" starts with a small encoder, and adds a strong one after some answers.
        "small" never adds it, "strong" has it from the start, and "none" does without both. It
        may also be a model's name or folder.
    id
        The column that holds the rows' ids. By default, the pandas index, or else row numbers.
    use, ignore
        The only columns to learn from, or columns not to learn from.
    show
        The only columns that labellers see, in the widget, the page and sheets.
    hints
        Columns of labels that may be wrong, such as a language model's. Give a list, or a mapping
        from each to the column of its confidence.
    audit
        The share of rows that is set aside at random for `estimate`. The default is 0.
        Give 1 if you want only the shares of the classes, or the mean: every answer then counts.
    group
        A column's name, or a value for each row. Rows of one group are all in the audit or all
        out of it.
    seed
        The seed of every random choice. The default is 0.
    path
        A project folder in which to keep everything. The same call resumes it later.

    Examples
    --------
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
        goal: float | None = None,
        find: Any = None,
        task: str | None = None,
        scale: tuple[float, float] | None = None,
        pairs: Any = None,
        features: Any = None,
        encoder: str | None = None,
        id: str | None = None,
        use: Sequence[Any] = (),
        ignore: Sequence[Any] = (),
        show: Sequence[Any] = (),
        hints: Any = None,
        audit: float | None = None,
        group: Any = None,
        seed: int | None = None,
        path: File | None = None,
    ) -> None:
        self._strategy = asking.checked_strategy(strategy, audit)
        if isinstance(pool, Project):
            self.project, model = pool, pool.task.checked_model(model)
        else:
            names, brought = _class_names(classes, find), None
            if is_dataset(pool):
                brought = dataset_pool(pool, task, names, find, use, ignore, hints)
                pool, task, names, use = brought.frame, brought.task, brought.classes, brought.use
                hints = hints and brought.roles.hints
            kind = new_task(task or DEFAULT_TASK, names, scale, audit)
            checked_goal(kind, goal)
            if pairs is not None:
                kind.require(Capability.PAIRS)
            if find is not None and audit:
                raise NextlabelError(
                    "Screening has no audit, because rows set aside for one could be relevant."
                )
            model = kind.checked_model(model)
            # A pipeline that reads the text itself is spared the download.
            usual = "none" if reads_text(model) else None
            corpus = Corpus.of(
                pool, features, by_index=id is None, encoder=encoder or usual, classes=names
            )
            corpus.choose_columns(use := as_list(use), ignore := as_list(ignore), hints)
            corpus.roles = replace(corpus.roles, withheld=brought.withheld if brought else [])
            folder, corpus = None if path is None else Path(path), with_id_column(corpus, id)
            self.project = project_of_pool(
                folder, corpus, kind.settings, names, group, pairs, audit, seed
            )
            if folder and not is_matrix(corpus.rows):  # it may be resumed
                roles = {"use": use or None, "ignore": ignore or None, "hints": hints}
                is_new = features is None and encoder != self.project.ledger.state.settings.encoder
                change_columns(self.project, encoder if is_new else None, roles)
            change_columns(self.project, None, {"show": as_list(show) or None})
            if brought:
                brought.record_labels(self.project)
        self.project.estimator = model
        self.store, self.ledger = self.project.store, self.project.ledger
        asking.checked_strategy(self._strategy, self.ledger.state.settings.audit)
        self.questions = self.project.questions
        self.widget_backend: Any = None
        for name, description in classes.items() if isinstance(classes, Mapping) else ():
            self.describe_class(name, description or "")
        if find is not None and self.ledger.state.sought != find:
            class_changes.seek(self.ledger, as_list([find])[0])
        if goal is not None:
            self.goal = goal

    @classmethod
    def from_file(
        cls,
        file: File,
        path: File | None = None,
        *,
        model: Any = None,
        strategy: "StrategyLike | None" = None,
        **options: Any,
    ) -> Self:
        """Make a project from a file, as `nextlabel init` does.

        It takes that command's options under the same names, with the same defaults.
        """
        config = ProjectConfig.of(file, path, **options)
        new_task(config.task).checked_model(model)
        strategy = asking.checked_strategy(strategy, config.audit)
        made = create_project(*config.suited_to(config.read()))
        if made.ledger.state.settings.only_estimates:
            return cls(made, model=model, strategy=strategy)
        made.store.prepare_features()
        if model is None and made.task.trainer_class.reads_strong:
            foretell(made.store)
        if related := made.questions.find_related():
            note(of_related(related))
        return cls(made, model=model, strategy=strategy)

    @property
    def trainer(self) -> Trainer:
        """Made on first use, since it takes a second to import the models."""
        return self.project.trainer

    @property
    def strategy(self) -> Strategy:
        """How rows are chosen: the strategy that you set, or "auto", or "relevance" in screening."""
        sought = self.ledger.state.sought
        chosen = self._strategy or Strategy(AUTO if sought is None else "relevance")
        is_open = chosen.score == "relevance" and chosen.find is None
        return replace(chosen, find=sought) if is_open else chosen

    @strategy.setter
    def strategy(self, strategy: StrategyLike) -> None:
        self._strategy = asking.checked_strategy(
            Strategy.of(strategy), self.ledger.state.settings.audit
        )

    @property
    def goal(self) -> float | None:
        """The share of `export()` that must be right, or None. You can set it at any time.

        In screening, it is the share of the relevant rows that must be found.
        """
        return self.ledger.state.settings.goal

    @goal.setter
    def goal(self, goal: float | None) -> None:
        set_goal(self.ledger, goal)

    def progress(self, *, margin: float | None = None) -> Progress:
        """Say whether the goal is met, or else about how many answers are left. It may fit a model.

        With `audit=1` it gives the shares, and how many answers a `margin` such as 0.03 takes.
        """
        if self._only_estimates or margin is not None:
            return figures_of(self.store, margin=margin).progress
        if self.goal is not None and not progress(self.ledger).done:
            from nextlabel.learner.goal.outlook import Outlook  # it needs SciPy

            Outlook(self.trainer).record_forecast()
        found = progress(self.ledger)
        return replace(found, blocked=self.questions.keys(found.blocked))

    def __repr__(self) -> str:
        now, by = self.status(), "random" if self._only_estimates else self.strategy.name
        return f"<Learner: {now.labelled:,} of {counted(now.rows, 'row')} labelled, by {by}>"

    def _repr_html_(self) -> str:
        """It fits nothing, so that showing a learner takes no time."""
        now, evaluator = self.status(), evaluator_of(self.ledger)
        counts = sorted(
            zip(now.class_counts, map(str, now.classes), strict=True), key=lambda one: -one[0]
        )
        lines = [
            ["Class", "Labels so far"],
            *([name, f"{count:,}"] for count, name in counts[:MOST_SHOWN]),
        ]
        others = [
            [f"{len(counts) - MOST_SHOWN:,} others", f"{sum(n for n, _ in counts[MOST_SHOWN:]):,}"]
        ]
        labels = table(lines + others * (len(counts) > MOST_SHOWN)) * bool(counts)
        if self._only_estimates:
            rest = self.progress()._repr_html_()
        else:
            rest = progress(self.ledger)._repr_html_() * (self.goal is not None) + labels
        return fragment(paragraph(evaluator.counts(now)), rest)

    @property
    def _only_estimates(self) -> bool:
        return self.ledger.state.settings.only_estimates

    def ask(
        self, k: int = 10, *, who: str | None = None, lease: float = LEASE_SECONDS
    ) -> np.ndarray:
        """Return the ids of up to `k` rows to label next.

        The rows are then pending: no other call gets them until they are answered, or until `lease`
        seconds have passed (7 days). `who` names the person that they are for.
        """
        k, lease = min(whole_number("k", k), 2**53), number_between("lease", lease, 0)
        return self.questions.ids(asking.ask(self.trainer, self.strategy, k, who, lease))

    def widget(
        self, *, who: str | None = None, height: int = 520, images: Sequence[File] = ()
    ) -> Any:
        """The labelling page, to show in a Jupyter notebook. It needs the extra `notebook`.

        `who` names the person at it. `height` is in pixels. `images` lists any folders, besides the
        present one, from which it may show image files.
        """
        # By name, as the page is built on this class.
        widgets = import_module("nextlabel.web.notebook.widget")
        return widgets.LabellingWidget(self, who, height, as_list(images))

    def rows(self, ids: Any) -> Rows:
        """Return those rows, in the pool's own type. For pairs, the first items and the second."""
        return self.questions.rows(ids)

    def ask_second_opinions(
        self, k: int = 10, *, who: str, lease: float = LEASE_SECONDS
    ) -> np.ndarray:
        """Like `ask`, for rows in the `overlap` that one other person has labelled so far."""
        with self.ledger.writing() as state:
            asks = list(second_opinions(state, state.people.identify(who)))[: whole_number("k", k)]
            self.ledger.add_asks(asks, who, number_between("lease", lease, 0))
        return self.questions.ids(ask.row for ask in asks)

    def search(self, words: str | None = None, k: int = 20, *, like: Any = None) -> np.ndarray:
        """Return the ids of up to `k` unlabelled rows that contain all of the words.

        With `like`, a row's id, the rows most similar to that one come first.
        """
        example = None if like is None else self.store.ids.positions([like])[0]
        return self.store.ids.at(find_rows(self.store, words, example)[: whole_number("k", k)])

    def tell(
        self,
        ids: Any,
        labels: Any = None,
        *,
        who: str | None = None,
        note: str | None = None,
        key: str | None = None,
        settle: bool = False,
        not_an_export: bool = False,
    ) -> Told:
        """Record labels for any rows. If one label is refused, none is recorded.

        A person's later label for a row corrects their earlier one.

        Parameters
        ----------
        ids, labels
            Ids and a label for each; a blank label changes nothing. You can also pass just a mapping
            from ids to labels, or just a frame, which is read as by `tell_sheet`.
        who
            The name of the person who answered.
        note
            A remark to keep with the answers.
        key
            Any text that identifies this call. Repeating the call with the same key changes nothing.
        settle
            Settle conflicts, by withdrawing other people's answers that differ from these.
        not_an_export
            Say that these are a person's labels, although they look like an export's guesses.
        """
        if labels is None and is_frame(ids):
            if note or key or settle:
                raise NextlabelError("note, key and settle go with ids and labels, not a frame.")
            return self.tell_sheet(ids, who=who, not_an_export=not_an_export)
        like = Answer(0, "label", None, who=who, note=note, key=key)
        return tell(self.project, ids, labels, like, settles=settle, are_peoples=not_an_export)

    def write_sheet(
        self,
        path: File,
        ids: Any = None,
        *,
        k: int = 50,
        who: str | None = None,
        lease: float = LEASE_SECONDS,
        conflicts: bool = False,
        exact: bool = False,
        force: bool = False,
    ) -> np.ndarray:
        """Write a spreadsheet to fill in, and return the ids of its rows.

        It holds the rows `ids`, or else the next `k` that `ask` would give. With `conflicts`, it
        holds the rows on which people differ, and an answer on it settles its row.
        """
        file = exporting.output_path(self.project, path, force, exporting.SHEET_FORMATS)
        is_new = ids is None and not conflicts
        if conflicts and ids is not None:
            raise NextlabelError("Give either ids or conflicts=True.")
        note_newer_files(self.store)
        ids = self.ask(k, who=who, lease=lease) if is_new else self.conflicts if conflicts else ids
        try:
            write_sheet(
                self.project, ids := as_list(ids), file, exact=exact, with_answers=conflicts
            )
        except BaseException:
            self.give_back(ids if is_new else [])
            raise
        return self.questions.ids(self.questions.numbers(ids))

    def tell_sheet(
        self,
        answers: Any,
        *,
        who: str | None = None,
        overrule: bool = False,
        not_an_export: bool = False,
        export: int | None = None,
        exact: bool = False,
        **reading: Any,
    ) -> Told:
        """Record the answers in a file or a frame, as `nextlabel tell` does.

        From an export, only the labels that you changed are recorded.
        """
        options = TellOptions(overrule, not_an_export, export, exact or is_frame(answers))
        return tell_sheet(self.project, answers, who, options, reading)

    def add(
        self,
        rows: Any,
        *,
        label: Any = None,
        id: str | None = None,
        features: Any = None,
        replace: bool = False,
        **reading: Any,
    ) -> Added:
        """Add new rows and update changed ones, as `nextlabel add` does.

        `rows` are like the pool's, or the path of a file. `label` imports labels, from a column's
        name or a value for each row. `replace` allows a change to most of the known rows.
        """
        added = add_rows(self.project, rows, ReadOptions(**reading), id, label, features, replace)
        if added.new and not self._only_estimates:
            from nextlabel.learner.explore import request_unfamiliar  # it needs scikit-learn

            with suppress(NextlabelError):  # the rows are in, which is what was asked for
                request_unfamiliar(self.store)
        return added

    def export(
        self,
        path: File | None = None,
        *,
        guesses: bool = True,
        labels_only: bool = False,
        ranking: bool = False,
        format: str | None = None,
        exact: bool = False,
        force: bool = False,
    ) -> Any:
        """Return every row with its label, in the pool's order.

        The result is a pandas frame if the pool is one, and otherwise a Polars frame. With a `path`,
        it writes that file as `nextlabel export` does, and returns the number of labels from each
        source. The other arguments are that command's options.
        """
        make = partial(exporting.export, self.project, guesses, labels_only, ranking)
        picks = (lambda: asking.next_picks(self.trainer, self.strategy)) if guesses else None
        return exporting.deliver(self.project, make, path, exact, force, format, picks)

    def predict_file(
        self,
        file: File,
        path: File | None = None,
        *,
        features: Any = None,
        precision: float | None = None,
        abstained: File | None = None,
        exact: bool = False,
        force: bool = False,
        **reading: Any,
    ) -> Any:
        """Like `export`, for the rows of another file. They are not added to the project.

        With a `precision`, the labels are those that the folder from `save_model` would give. The
        rows that get no label can also be written to the file `abstained`.
        """
        if precision is not None:
            from nextlabel.learner.predict_shipped import predict_shipped

            how: dict[str, Any] = {"abstained": abstained, "exact": exact, "force": force}
            return predict_shipped(self.project, precision, file, path, **how, **reading)
        if abstained is not None:
            raise NextlabelError("The model abstains only with a precision: give one.")
        make = partial(
            exporting.predict_file, self.project, *located(file, ReadOptions(**reading)), features
        )
        return exporting.deliver(self.project, make, path, exact, force)

    def save_model(
        self,
        path: File,
        *,
        precision: float | None = None,
        top_up: int = 0,
        retrain: bool = False,
        size: str = "small",
    ) -> "Shipped":
        """Write a folder whose `predict.py` labels raw rows without nextlabel.

        With a `precision`, that share of its labels are right, with 95% confidence, and it abstains
        on other rows. If that takes more answers, it raises `MoreAnswersNeeded`, and `ask` gives
        their rows. `top_up` asks for that many more, with which it may abstain less. The model that
        is being tested is kept until a tenth of its labels are new, or until you `retrain`.

        With the `size` "large", the folder reads texts with the project's strong encoder.
        """
        from nextlabel.shipping.folder import check_target, saying_what_stays, write_folder
        from nextlabel.shipping.ship import ship

        check_target(Path(path))
        with saying_what_stays(Path(path)):
            files, found = ship(self.project, precision, top_up, retrain, size)
        write_folder(Path(path), files)
        return found

    def drop_promise(self) -> int:
        """Stop asking for the rows that `save_model` wanted, and say how many were waiting.

        The model may then learn from those that were answered. Written folders keep their promises.
        """
        from nextlabel.shipping.promise import drop_promise

        return drop_promise(self.ledger)

    def skip(self, ids: Any, *, who: str | None = None, note: str | None = None) -> Told:
        """Skip these rows. They are not asked for again, but you can still label them."""
        ids = as_list(ids)
        return self.tell(ids, [SKIP] * len(ids), who=who, note=note)

    def retract(self, ids: Any) -> None:
        """Withdraw every answer on these rows, which become unlabelled again."""
        retract(self.ledger, self.questions.numbers(ids).tolist())

    def give_back(self, ids: Any) -> None:
        """Return pending rows to the pool unanswered."""
        self.ledger.give_back(self.questions.numbers(ids).tolist())

    def run(
        self,
        oracle: Callable[[Any], Any] | Machine,
        *,
        budget: int | None = None,
        batch: int = 10,
        who: str | None = None,
    ) -> int:
        """Label rows with a function of your own, and return how many rows it was shown.

        The `oracle` takes up to `batch` rows, and returns or yields a label for each; None skips a
        row. It is shown at most `budget` rows. With a goal it stops at "Done", and needs no budget.
        If it raises, or you press Ctrl-C, the answers so far are kept and the other rows return to
        the pool.

        The oracle may also be a `Judge`, which always needs a budget.
        """
        if budget is None and (self.goal is None or isinstance(oracle, Machine)):
            raise NextlabelError("Give a budget: the most rows to show the oracle.")
        budget = 2**53 if budget is None else budget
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
        """Return the model's guess for each of `rows`, or for the whole pool.

        For preferences, give pairs. For numbers, `return_std` also returns how far each guess is
        expected to be from a person's answer.
        """
        if return_std:
            found = self._trainer_for(Capability.DEVIATIONS).deviations(rows)
            return tuple(self._in_order(part, rows) for part in found)
        return self._in_order(self.trainer.predict(rows), rows)

    def predict_proba(self, rows: Any = None) -> np.ndarray:
        """Return probabilities, with a column for each of `classes`, or for each side of a pair.

        The default model's are calibrated. Its `predict` favours rare classes, and so does not always
        give the likeliest class.
        """
        return self._in_order(self._trainer_for(Capability.PROBABILITIES).probabilities(rows), rows)

    def _in_order(self, found: np.ndarray, rows: Any) -> np.ndarray:
        """What is said of the whole pool follows the order in which it was given."""
        is_of_the_pool = rows is None and self.project.task.single_rows([0])
        order = self.store.pool_order() if is_of_the_pool else None
        return found if order is None else found[order]

    def ranking(self) -> dict[str, np.ndarray]:
        """For preferences: return the items' scores and ranks, as columns in the pool's order.

        The columns are `id`, `score` in log odds, its `deviation`, `rank` from 1 within any group,
        and a 95% interval from `best_rank` to `worst_rank`.
        """
        found = self._trainer_for(Capability.RANKING).ranking()
        found = {"id": self.store.ids.at(range(len(found["rank"]))), **found}
        order = self.store.pool_order()
        return found if order is None else {name: column[order] for name, column in found.items()}

    @property
    def model(self) -> Any:
        """The fitted model, as a scikit-learn estimator that takes rows like the pool's."""
        return self._trainer_for(Capability.OWN_MODEL).standalone_model()

    def estimate(
        self, test: tuple[Any, Any] | None = None, *, systems: Any = None, by: Any = None
    ) -> Any:
        """How good the model is, with 95% intervals, from the audit or a random `(X, y)`.

        The audit also scores `systems`: names of columns, or `{"name": a prediction for each row}`.
        With `audit=1`, it gives the file's shares or mean instead. With `by`, a column's name or a
        value for each row, it gives those for each slice, and how the slices differ.
        """
        if by is not None or (self._only_estimates and test is None):
            from nextlabel.learner.shares import shares_of, slices_of  # they need SciPy

            if by is None:
                return shares_of(self.store, read_systems(self.store, systems))
            if test is not None or systems is not None:
                raise NextlabelError("Give by= by itself.")
            return slices_of(self.store, by)
        if test is not None:
            if systems is not None:
                raise NextlabelError(
                    "Other models' predictions are scored on the audit, not on test rows."
                )
            return self._trainer_for(Capability.TEST_ROWS).estimate_on_test(
                *rows_and_labels(test, self.project.task)
            )
        scored = read_systems(self.store, systems)
        fit = self.trainer.review(briefly=True).record
        return evaluator_of(self.ledger).estimate(fit, scored)

    def figures(self, *, systems: Any = None, by: Any = None) -> Figures:
        """Return all that the report shows, such as the estimate and advice. It may fit a dozen models."""
        scored = read_systems(self.store, systems)
        if not self._only_estimates:
            self.trainer.review()
        return figures_of(self.store, scored, by)

    def overview(
        self, *, systems: Any = None, by: Any = None, margin: float | None = None
    ) -> dict[str, Any]:
        """Return all that `nextlabel status --json` gives. It never fits a model."""
        with self.ledger.reading():
            found = figures_of(self.store, read_systems(self.store, systems), by, margin)
            return asdict(self.status()) | overview_of(self.ledger, found)

    def end_audit(self) -> None:
        """Let the model learn from the audit's rows too. This cannot be undone.

        Later models are not measured, so the figures go on describing today's.
        """
        self.trainer.end_audit()

    def doubts(self) -> list[dict[str, Any]]:
        """List the labels that may be wrong, least probable first.

        Each has the row's `id`, its `label`, the `chance` that a model trained without it gives that
        label, and the class that this model finds `likelier`.
        """
        self._trainer_for(Capability.SECOND_LOOK).find_label_issues()
        with self.ledger.reading() as state:
            found, name = label_issues(state), state.task.name_of
            ids = self.questions.ids([one.row for one in found]).tolist()
            return [
                {"id": i, "label": name(value), "chance": chance, "likelier": name(likelier)}
                for i, (_, value, chance, likelier, _) in zip(ids, found, strict=True)
            ]

    def recheck(self, which: str = "doubted", k: int | None = None) -> np.ndarray:
        """Put up to `k` rows first in the next asks, and return their ids.

        `which` says what to recheck:

        - "doubted": the labels most likely to be wrong, 20 by default.
        - "earlier": labels from before a new class, a drift in the answers, or new guidelines.
        - "later": labels from after a drift in the answers.
        - "added": random rows of those last added, 20 by default.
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
        """Say what `certify` would test, and about how many answers it would take. It starts nothing."""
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
        announce: Callable[[certifying.Plan], Any] = lambda plan: note(str(plan)),
    ) -> Certificate:
        """Test on random rows whether the machine's labels, as they are now, meet a target.

        The rows come first in every ask until there is a verdict. Calling it again with the same
        target goes on with the same attempt.

        Parameters
        ----------
        accuracy
            The share that must be right. Rows that people labelled are not counted.
        recall
            In screening, in place of `accuracy`: the share of the relevant rows that must be found.
        above
            Test only the guesses of this confidence or more.
        oracle, budget
            A function that labels the rows at once, one by one, and the most rows to show it.
        announce
            A function that is given the cost of a new attempt. It may raise to prevent the attempt.
        """
        budget = None if budget is None else whole_number("budget", budget)
        terms = certifying.terms_of(self.ledger.state, accuracy, recall, above)
        with self.ledger.reading() as state:
            found = certifying.same_attempt(state, terms)
        if found is None:
            announce(plan := certifying.plan(self.trainer, *terms))
            found = certifying.start(self.ledger, plan)
        for _ in range(found.rows if budget is None else budget):
            if oracle is None or (row := certifying.lease_next(self.ledger)) is None:
                break
            consult(self.questions, [row], oracle, None)
        with self.ledger.reading() as state:
            return certificate_of(state, state.attempts[found.attempt - 1])

    @property
    def certificate(self) -> Certificate | None:
        """The state of the latest attempt to certify, or None if there has been none."""
        with self.ledger.reading() as state:
            return certificate_of(state, state.attempts[-1]) if state.attempts else None

    def drop_certificate(self) -> Certificate:
        """End the open attempt to certify. If none is open, give up the last success."""
        return certifying.drop(self.ledger)

    def report(self, path: File, *, systems: Any = None, by: Any = None) -> Figures:
        """Write the figures, with plots, as one self-contained HTML file."""
        check_writable(path := Path(path), (".html", ".htm"))
        report_on(self.ledger, found := self.figures(systems=systems, by=by), path)
        return found

    def status(self) -> Status:
        """Count the rows by state, and the labels by class. It never fits a model."""
        return status(self.ledger)

    @property
    def classes(self) -> list[Any]:
        """The classes' names, in order."""
        return list(self.ledger.state.classes.listed)

    @property
    def labels(self) -> dict[Any, Any]:
        """Each labelled row's present label, by id. The model's guesses are not among them."""
        with self.ledger.reading() as state:
            names = list(map(state.task.name_of, state.labels.values()))
            return dict(zip(self.questions.keys(state.labels), names, strict=True))

    @property
    def pending(self) -> np.ndarray:
        """The ids of the rows that were handed out and have no answer yet."""
        return self.pending_for(None)

    def pending_for(self, who: str | None) -> np.ndarray:
        """Return the ids of the rows that are pending with one person."""
        with self.ledger.reading() as state:
            rows, holder = state.leases.pending(), state.people.identify(who)
            return self.questions.ids(
                row for row in rows if who is None or state.leases.holders[row] == holder
            )

    @property
    def skipped(self) -> np.ndarray:
        """The ids of the skipped rows."""
        with self.ledger.reading() as state:
            return self.questions.ids(sorted(state.audit.skips()))

    @property
    def conflicts(self) -> dict[Any, dict[str | None, Any]]:
        """For each row on which people differ, who says what."""
        with self.ledger.reading() as state:
            rows = sorted(state.consensus.conflicts)
            return dict(zip(self.questions.keys(rows), map(state.opinions, rows), strict=True))

    @property
    def history(self) -> list[dict[str, Any]]:
        """Every answer ever given, oldest first, with who gave it, what they saw and why it was asked."""
        with self.ledger.reading() as state:
            answers = every_answer(self.ledger)
            ids = self.questions.keys(rows := [answer.pop("row") for answer in answers])
            values = (answer.pop("value") for answer in answers)
            labels = [None if value is None else state.task.name_of(value) for value in values]
            for answer, row in zip(answers, rows, strict=True):
                answer["row_changed"] = not state.is_current(row, answer.pop("arrival"))
                if answer["source"] == "person":
                    answer["who"] = state.people.name_of(answer["who"])
                answer["guess_shown"] = bool(answer.pop("guess"))
                answer["classes"] = state.classes.as_of(answer["classes"]).listed
        return [
            {"id": i, "label": label, **rest}
            for i, label, rest in zip(ids, labels, answers, strict=True)
        ]

    def explore(
        self, groups: int | None = None, *, split: Any = None, new: bool = False
    ) -> list["Group"]:
        """Put similar rows in groups, largest first, to help you find classes. It needs no labels.

        `groups` is how many to make. With `split`, a class, only that class's rows are grouped. With
        `new`, only those of the rows last added that are unlike the earlier and the labelled rows.
        """
        from nextlabel.learner.explore import explore  # scikit-learn is slow to import

        return explore(self.trainer, groups, split, new)

    def screenfuls(self, size: int = bulk.SCREENFUL) -> list[bulk.Screenful]:
        """Return sets of unlabelled rows that share a confident guess, in the order to `confirm` them."""
        found = bulk.screenfuls(self.trainer, whole_number("size", size, 1))
        name_of = self.project.task.name_of
        return [bulk.Screenful(name_of(key), self.questions.ids(rows)) for key, rows in found]

    def confirm(
        self, ids: Any, label: Any, *, unticked: Any = (), who: str | None = None
    ) -> bulk.Confirmed:
        """Give many rows one class at once. Those in `unticked` are left out, and are asked next.

        These labels train the model, but count as guesses wherever something is measured.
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
        """Undo one call of `confirm` or `make_class`, by the `key` of its result."""
        bulk.unconfirm(self.ledger, key)

    @property
    def columns(self) -> list[Column]:
        """How each column is read: its `name`, `kind` and `remark`. It is empty for an array."""
        corpus = self.store.corpus
        return (
            [] if corpus.given is not None or is_matrix(corpus.rows) else self.store.column_plan()
        )

    @property
    def roles(self) -> ColumnRoles:
        """The roles that you have given to columns: `id`, `label`, `group`, `use`, `hints` and so on."""
        return deepcopy(self.ledger.state.settings.roles)

    def set_columns(
        self,
        *,
        use: Any = None,
        ignore: Any = None,
        show: Any = None,
        hints: Any = None,
        dates: str | None = None,
        encoder: str | None = None,
    ) -> None:
        """Change the columns' roles or the encoder, as `nextlabel columns` does.

        Each argument replaces the earlier choice, and an empty list clears it.
        """
        roles = {"use": use, "ignore": ignore, "show": show, "hints": hints, "dates": dates}
        change_columns(self.project, encoder, roles)

    @property
    def guidelines(self) -> dict[int, str]:
        """The instructions that labellers read, by version from 1. The last is the one in use."""
        return dict(self.ledger.state.guidelines)

    def set_guidelines(self, text: str) -> None:
        """Save a new version of the instructions that labellers read."""
        self.ledger.add_guidelines(text)

    @property
    def overlap(self) -> float:
        """The share of rows that a second person labels too. You can set it."""
        return self.ledger.state.settings.overlap

    @overlap.setter
    def overlap(self, share: float) -> None:
        if number_within("overlap", share, 0, 1) != self.overlap:
            self.ledger.set(overlap=float(share))

    @property
    def people(self) -> list[invitations.Person]:
        """Everyone who has been invited, or has labelled under a name."""
        return invitations.everyone(self.ledger)

    def invite(self, name: str, *, owner: bool = False) -> str:
        """Return a personal link to the labelling page. An `owner` can do all that you can."""
        link, remarks = invitations.invite(self.ledger, name, owner=owner)
        for remark in remarks:
            detail(remark)
        return link

    def revoke(self, name: str) -> None:
        """End a person's link at once. Their answers stay."""
        invitations.revoke(self.ledger, name)

    def rename_person(self, old: str | None, new: str) -> None:
        """Change a person's name. If `old` is None, name whoever has answered without a name."""
        invitations.rename(self.ledger, old, new)

    def add_classes(self, *names: Any) -> None:
        """Add classes. Earlier labels stay, but a goal and the audit then ask for some of them again."""
        class_changes.add_distinct_classes(self.ledger, _each(names))

    def rename_class(self, old: Any, new: Any) -> None:
        """Rename a class. Its labels follow, and the old name is still understood in answers."""
        class_changes.rename_class(self.ledger, old, as_list([new])[0])

    def describe_class(self, name: Any, description: str) -> None:
        """Say what a class means. On text, the default model reads it along with the name."""
        class_changes.describe_class(self.ledger, name, description)

    def merge_classes(self, names: Sequence[Any], into: Any) -> None:
        """Move the labels of some classes into another. This cannot be undone."""
        class_changes.merge_classes(self.ledger, as_list(names), as_list([into])[0])

    def remove_classes(self, *names: Any, unlabel: bool = False) -> None:
        """Remove classes. If one has labels, pass `unlabel=True`, and its rows lose that label."""
        class_changes.remove_classes(self.ledger, _each(names), unlabel=unlabel)

    def _trainer_for(self, capability: Capability) -> Trainer:
        self.project.task.require(capability)
        return self.trainer


def rows_and_labels(test: Any, task: Task) -> tuple[Any, list[Any]]:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise NextlabelError("test takes a pair: some rows, and a label for each of them.")
    return test[0], as_list(task.answers_in(test[1]))


def _each(names: Sequence[Any]) -> list[Any]:
    return [name for some in names for name in as_list(some)]


def _class_names(classes: Iterable[Any] | None, find: Any) -> list[Any]:
    if isinstance(classes, str):
        raise NextlabelError('classes takes a list, such as ["spam", "ham"].')
    if classes is None:
        return [] if find is None else class_changes.with_its_opposite(as_list([find])[0])
    return as_list(sorted(classes, key=str) if isinstance(classes, set) else classes)


def open(path: File, *, model: Any = None, strategy: "StrategyLike | None" = None) -> Learner:
    """Open a project folder. It stores no code, so pass your own model or strategy again."""
    return Learner(Project.open(Path(path)), model=model, strategy=strategy)

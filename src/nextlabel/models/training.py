"""Fit a model on the view of the rows that it can read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, concatenate, is_frame, is_numeric, take
from nextlabel.data.labels import places_in
from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError
from nextlabel.features.columns import NUMBER, TEXT, to_numeric
from nextlabel.features.corpus import Corpus
from nextlabel.features.features import Features
from nextlabel.features.frames import without_fields
from nextlabel.features.lots import Lots
from nextlabel.features.recipes import TableRecipe
from nextlabel.models.default.classifier import DefaultClassifier
from nextlabel.models.default.preprocessor import Preprocessor
from nextlabel.models.fitted import Fitted, fit_quietly, fresh_copy, parts
from nextlabel.models.validation import TooFewLabels, reads_text

ENOUGH_OF_A_CLASS = 20
MOST_KEPT_ROWS = 30_000
"""Up to this many, the default model's view of the rows is kept between rounds."""


@dataclass(frozen=True)
class View:
    """One way to hand rows to a model."""

    of_features: bool
    step: Callable[[Any], Any] | None = None

    def of(self, corpus: Corpus) -> Pool:
        raw = corpus.rows if corpus.given is None else corpus.given
        pool = corpus.features if self.of_features else Pool(raw)
        for step in self._hiding(corpus):
            pool = pool.through(step)
        if isinstance(self.step, Preprocessor) and 0 < len(corpus) <= MOST_KEPT_ROWS:
            if self.step not in corpus.derived:
                corpus.derived[self.step] = _kept_view(pool, self.step, corpus)
            return Pool(corpus.derived[self.step])
        width = 2048 if self.of_features else 1
        return pool if self.step is None else pool.through(self.step, width=width)

    def steps(self, corpus: Corpus) -> list[Callable[[Any], Any]]:
        """What raw rows go through."""
        first = [corpus.recipe.apply] if self.of_features else self._hiding(corpus)
        return [*first, *([self.step] if self.step else [])]

    def _hiding(self, corpus: Corpus) -> list[Callable[[Any], Any]]:
        """No model takes a hint for a column like the others."""
        roles = corpus.roles
        hidden = [*roles.hint_columns, *(name for name in roles.withheld if name not in roles.use)]
        if self.of_features or corpus.given is not None or not hidden:
            return []
        return [partial(without_fields, paths=hidden)]


def _kept_view(features: Pool, step: Preprocessor, corpus: Corpus) -> Rows:
    """All of it, unless only a part of the rows is encoded."""
    view, part, shelf = features.through(step), corpus.part, corpus.shelf

    def read(positions: np.ndarray | None) -> Rows:
        some = view if positions is None else view.subset(positions)
        return concatenate(some.each_block(lambda blocks, _: blocks, 2048))

    is_own = any(step is kept for kept in shelf.values())  # and not an earlier stage's
    if part is None:
        return shelf.kept("view", (), partial(read, None)) if is_own else read(None)
    folder = shelf.folder / "views" if is_own and shelf.folder else None
    return Lots(len(view), read, read(part[:1])[:0], MOST_KEPT_ROWS, folder)


@dataclass(frozen=True, eq=False)
class Trained:
    model: Fitted
    view: View
    names: np.ndarray
    """The values that the model was given for the classes, in the learner's order. None of
    them, if it predicts numbers."""

    @property
    def own(self) -> "Trained":
        """The model of the labels alone, which with hints is only a part."""
        return self

    @property
    def gives_probabilities(self) -> bool:
        return self.model.gives_probabilities

    @property
    def is_network(self) -> bool:
        return self.model.is_network

    def for_picking(self, corpus: Corpus) -> Pool | None:
        """Probabilities for strategies to read in place of the model's own, as hints give."""
        return None

    def proba(self, corpus: Corpus, positions: np.ndarray | None = None) -> Pool:
        """A pool that reads as probabilities, with a column for each of `names`."""
        return self._decided(corpus, positions).through(itemgetter(1))

    def decisions(self, corpus: Corpus, positions: np.ndarray | None = None) -> np.ndarray:
        """The class given to each row, as a place in `names`. It need not be the likeliest."""
        if not len(corpus if positions is None else positions):
            return np.arange(0)
        return self._through(self._decision, corpus, positions).map(np.asarray)

    def verdicts(self, corpus: Corpus, keys: np.ndarray) -> Pool:
        """A pool that reads as `(rows, 2)`: the key of the class given, and its probability or NaN."""
        step = partial(verdicts_of, keys, self.model.gives_probabilities)
        return self._decided(corpus, None).through(step)

    def held_out(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Decisions and probabilities for the training rows, if the model has them held out."""
        if not isinstance(model := self.model.estimator, DefaultClassifier):
            return None
        return self._as_named(*model.decided_held_out())

    def _decided(self, corpus: Corpus, positions: np.ndarray | None) -> Pool:
        self._calibrate()
        return self._through(self._decide, corpus, positions)

    def _decision(self, rows: Rows) -> np.ndarray:
        if isinstance(model := self.model.estimator, DefaultClassifier):
            return places_in(self.names.tolist(), model.predict(rows).tolist())
        return self._decide(rows)[0]

    def _decide(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(model := self.model.estimator, DefaultClassifier):
            return self._as_named(*model.decided(rows))
        proba = self.model.proba_of(self.names, rows)
        return proba.argmax(axis=1), proba

    def _as_named(self, columns: np.ndarray, proba: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order = self.model.columns(self.names)
        return order.argsort()[columns], proba[:, order]

    def _calibrate(self) -> None:
        """Once, before threads, workers or a pickle would each have to."""
        if isinstance(model := self.model.estimator, DefaultClassifier):
            _ = model.calibration_.coefficients

    def numbers(self, corpus: Corpus, positions: np.ndarray | None = None) -> Pool:
        """A pool that reads as `(rows, 2)`: a prediction, and the default model's deviation or NaN."""
        return self._through(partial(_with_deviation, self.model), corpus, positions)

    def _through(
        self, step: Callable[[Rows], Any], corpus: Corpus, positions: np.ndarray | None
    ) -> Pool:
        inputs = self.view.of(corpus)
        inputs = inputs if positions is None else inputs.subset(positions)
        return inputs.through(step, threaded=self.model.threaded, width=len(self.names))

    def standalone(self, corpus: Corpus) -> Any:
        """A scikit-learn estimator that takes raw rows."""
        from sklearn.pipeline import Pipeline
        from sklearn.preprocessing import FunctionTransformer

        self._calibrate()
        steps = self.view.steps(corpus)
        named = zip(("features", "features1"), map(FunctionTransformer, steps), strict=False)
        model = self.model.estimator
        return Pipeline([*named, ("model", model)]) if steps else model


def verdicts_of(
    keys: np.ndarray, is_probability: bool, decided: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    places, proba = decided
    chances = proba[np.arange(len(places)), places]
    return np.column_stack([keys[places], np.where(is_probability, chances, np.nan)])


def _with_deviation(model: Fitted, rows: Rows) -> np.ndarray:
    from nextlabel.models.default.regressor import DefaultRegressor  # it imports scikit-learn

    if isinstance(model.estimator, DefaultRegressor):
        return np.column_stack(model.estimator.predict(rows, return_std=True))
    found = model.numbers(rows)
    return np.column_stack([found, np.full(len(found), np.nan)])


def as_targets(names: Sequence[Any]) -> np.ndarray:
    """Classes as scikit-learn takes them: as they are where it can, so that class weights apply."""
    kinds = set(map(type, names))
    whole = kinds == {float} and all(name.is_integer() for name in names)
    return np.array(names if whole or kinds in ({str}, {int}, {bool}) else list(map(str, names)))


def train(
    estimator: Any,
    corpus: Corpus,
    positions: np.ndarray,
    y: np.ndarray,
    names: np.ndarray | None,
    seed: int,
    turns: np.ndarray | None = None,
) -> Trained:
    """Fit on the rows at `positions`, whose classes are `names[y]`; without names, `y` is numbers.
    A `y` of two dimensions has a 0/1 column for each of the names.

    `turns` rise in the order in which the rows were chosen.
    """
    options = {"turns": turns} if isinstance(estimator, DefaultClassifier) else {}
    errors = []
    for view in _views(estimator, corpus):
        rows = view.of(corpus).take(positions)
        try:
            copy = fresh_copy(estimator, seed)
            for part in parts(copy):
                if type(part).__module__.startswith("nextlabel.") and hasattr(part, "classes"):
                    part.classes = names  # nextlabel's own models allow for classes not yet seen
            model = fit_quietly(
                copy, rows, names[y] if names is not None and y.ndim == 1 else y, **options
            )
            predict = model.numbers if names is None else model.proba
            predict(take(rows, slice(1)))  # a nearest-neighbour model fails only here
            return Trained(model, view, np.zeros(0) if names is None else names)
        except Exception as refusal:
            if not _is_refusal(refusal):
                raise
            errors.append(refusal)
    error = errors[0] if _transforms(estimator) else errors[-1]
    has_one_class = names is not None and y.ndim == 1
    rarest = len(y) if not has_one_class else np.unique(y, return_counts=True)[1].min()
    is_setup = isinstance(error, TypeError | AttributeError | NextlabelError) or "NaN" in str(error)
    if rarest >= ENOUGH_OF_A_CLASS or is_setup:
        raise error
    detail = f", of which the rarest class has {rarest}" * has_one_class
    raise TooFewLabels(
        f"{type(estimator).__name__} could not be fitted on {len(y)} labels{detail}: {error}"
    ) from error


def _is_refusal(error: Exception) -> bool:
    """CatBoost and LightGBM refuse data with errors of their own, which are no `ValueError`."""
    is_own = type(error).__module__.partition(".")[0].lstrip("_") in ("catboost", "lightgbm")
    return is_own or isinstance(error, ValueError | TypeError | AttributeError)


def _transforms(estimator: Any) -> bool:
    return any(hasattr(part, "transform") for part in parts(estimator))


def _views(estimator: Any, corpus: Corpus) -> Iterator[View]:
    """What to offer a user's model, most direct first: it takes the first that it can fit."""
    if isinstance(getattr(estimator, "preprocessor", None), Preprocessor):  # a default model
        yield View(True, estimator.preprocessor)
        return
    if corpus.given is not None or not corpus.from_file:
        yield View(of_features=False)
        if corpus.given is not None or is_numeric(corpus.rows):
            return
    elif _transforms(estimator):
        yield View(False, partial(_parsed_columns, corpus.recipe))
    recipe = corpus.recipe if is_frame(corpus.rows) and reads_text(estimator) else None
    if isinstance(recipe, TableRecipe) and recipe.of_kind(TEXT):
        yield View(False, partial(_joined_texts, recipe))
    from sklearn.utils import get_tags

    has_tags = hasattr(estimator, "__sklearn_tags__")
    takes_counts = has_tags and get_tags(estimator).input_tags.positive_only
    yield View(True, Features.counts if takes_counts else Features.matrix)


def _parsed_columns(recipe: Any, rows: Rows) -> pl.DataFrame:
    frame = recipe.used(rows)
    return frame.with_columns(
        pl.Series(one.name, to_numeric(frame[one.name], NUMBER, one.spelling, one.unit)[:, 0])
        for one in recipe.of_kind(NUMBER)
    )


def _joined_texts(recipe: Any, rows: Rows) -> list[str]:
    return recipe.texts(recipe.used(rows))

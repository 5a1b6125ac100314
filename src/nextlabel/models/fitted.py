"""A fitted model of any make, behind the few calls that nextlabel needs."""

import warnings
from collections.abc import Iterator
from typing import Any, Protocol, runtime_checkable

import numpy as np

from nextlabel.data.containers import Matrix, Rows, as_matrix, is_frame, is_numeric, take
from nextlabel.data.labels import places_in
from nextlabel.data.pool import Pool
from nextlabel.data.softmax import softmax
from nextlabel.errors import NextlabelError, quoted
from nextlabel.models.estimator import Classifier
from nextlabel.models.linear import LinearHead


@runtime_checkable
class KernelClassifier(Protocol):
    """One that averages Gaussian processes and can show its kernel, as the default does."""

    def guide(self) -> tuple[Any, ...]:
        """The fields of a strategy's `Surrogate`, from `kernel` on."""

    def decision_proba(self, rows: Any) -> np.ndarray:
        """What its decisions go by, which `predict_proba` need not be."""

    def relevance(self, rows: Pool, column: int) -> np.ndarray | None:
        """How like one class the rows are, or None if its probabilities say that as well."""


def parts(estimator: Any) -> Iterator[Any]:
    """An estimator, and every estimator within it."""
    yield estimator
    for name, value in estimator.get_params().items() if hasattr(estimator, "get_params") else ():
        if hasattr(value, "fit"):
            yield value
        elif name == "members":
            yield from (part for member in value for part in parts(member))


def gives_numbers(estimator: Any) -> bool:
    """Whether it is a regressor, of scikit-learn's or of any other make."""
    if hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function"):
        return False
    if not hasattr(estimator, "__sklearn_tags__"):
        return hasattr(estimator, "predict")
    from sklearn.base import is_regressor

    return is_regressor(estimator)


def _is_foreign(part: Any) -> bool:
    return not type(part).__module__.startswith(("sklearn.", "nextlabel."))


class Fitted:
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.final = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
        members = (member.gives_probabilities for member in getattr(estimator, "voters_", []))
        self.gives_probabilities: bool = hasattr(estimator, "predict_proba") and all(members)
        self.gives_numbers = gives_numbers(estimator)
        self.is_network = hasattr(estimator, "last_layer")
        self._is_default = isinstance(estimator, KernelClassifier)
        self.head = LinearHead.of(estimator)
        # Other makers' models, and a network's mode, may change while they predict.
        self.threaded = not any(
            _is_foreign(part) or hasattr(part, "last_layer") for part in parts(estimator)
        )

    @property
    def classes(self) -> np.ndarray:
        return np.asarray(self.estimator.classes_)

    def columns(self, y: np.ndarray) -> np.ndarray:
        """Where each of some labels is among the model's classes."""
        known, labels = self.classes.tolist(), y.tolist()
        if unknown := set(labels) - set(known):
            raise NextlabelError(f"The model was not fitted on the class {quoted(unknown.pop())}.")
        return places_in(known, labels)

    def proba(self, rows: Rows) -> np.ndarray:
        """`(rows, classes)`, as picks and decisions go by it. From decision scores, or from the
        default model, it ranks rows but is no probability to report."""
        if self._is_default:
            return self.estimator.decision_proba(rows)
        if self.head and self.fits_head(rows) and (votes := self.head.proba(rows)) is not None:
            return votes[:, 0]
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(rows))
        scores = np.array(self.estimator.decision_function(rows), float)
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros_like(scores), scores])
        elif getattr(self.final, "decision_function_shape", None) == "ovo":
            raise NextlabelError(
                'The model must score each class: set decision_function_shape="ovr".'
            )
        return softmax(scores, axis=1)

    def numbers(self, rows: Rows) -> np.ndarray:
        """A regressor's prediction for each row."""
        found = np.asarray(self.estimator.predict(rows), float)
        if found.size != len(found):
            raise NextlabelError("The model must predict one number for each row.")
        return found.ravel()

    def proba_of(self, names: np.ndarray, rows: Rows) -> np.ndarray:
        """With a column for each of `names`, of which the model may know only some."""
        proba = self.proba(rows)
        wide = np.zeros((len(proba), len(names)))
        wide[:, places_in(names.tolist(), self.classes.tolist())] = proba
        return wide

    def fits_head(self, rows: Rows) -> bool:
        named = getattr(self.estimator, "feature_names_in_", None)
        if is_frame(rows) and named is not None and list(rows.columns) != list(named):
            return False
        return is_numeric(rows) and rows.shape[1:] == (self.estimator.coef_.shape[1],)

    def transformed(self, rows: Rows) -> Matrix:
        """The rows as a pipeline's last step sees them."""
        has_steps = len(getattr(self.estimator, "steps", ())) > 1
        return as_matrix(self.estimator[:-1].transform(rows) if has_steps else rows)

    def over(self, inputs: Pool) -> Pool:
        """A pool that reads as this model's probabilities."""
        width = len(getattr(self.estimator, "classes_", ()))
        return inputs.through(self.proba, threaded=self.threaded, width=width)


def fresh_copy(estimator: Any, seed: int, *, reseed: bool = False) -> Any:
    """An unfitted copy, seeded wherever the user left the seed open, or everywhere if `reseed`."""
    if isinstance(estimator, Classifier):
        copy = estimator.__sklearn_clone__()
    else:
        from sklearn.base import clone

        copy = clone(estimator, safe=False)
    if hasattr(copy, "get_params"):
        free = [name for name, value in copy.get_params().items() if reseed or value is None]
        seeds = [name for name in free if name.rpartition("__")[2] == "random_state"]
        copy.set_params(**dict.fromkeys(seeds, seed % 2**32))
    return copy


def fit_quietly(estimator: Any, rows: Rows, y: np.ndarray, **options: Any) -> Fitted:
    """Classes keep their names where the model takes them, so that its class weights apply."""
    with warnings.catch_warnings():
        # Early rounds often have nearly as many classes as labels.
        warnings.filterwarnings("ignore", "The number of unique classes is greater")
        if gives_numbers(estimator) or y.ndim > 1 or not any(map(_is_foreign, parts(estimator))):
            estimator.fit(rows, y, **options)
        elif not _fits_as_named(estimator, rows, y, options):
            from nextlabel.models.label_encoding import LabelEncodedClassifier

            estimator = LabelEncodedClassifier(estimator).fit(rows, y, **options)
    return Fitted(estimator)


def _fits_as_named(estimator: Any, rows: Rows, y: np.ndarray, options: dict[str, Any]) -> bool:
    """Fit it. Whether it took these labels, and has a column for each of its classes and no more."""
    try:
        estimator.fit(rows, y, **options)
    except (ValueError, TypeError):
        return False
    columns = Fitted(estimator).proba(take(rows, slice(1))).shape[1]
    return columns == len(getattr(estimator, "classes_", ()))

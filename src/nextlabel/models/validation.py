"""Take whatever a user passes as a model."""

import sys
from typing import Any

from nextlabel.data.containers import is_numeric
from nextlabel.errors import NextlabelError
from nextlabel.features.corpus import Corpus
from nextlabel.models.fitted import Fitted, gives_numbers, parts


class TooFewLabels(NextlabelError):
    """The user's model may well work once it has more labels."""


def as_estimator(model: Any, *, to_refit: bool, numbers: bool = False) -> Any:
    """An estimator as it is, a list as a committee, and a torch module in its wrapper."""
    if model is None:
        return None
    if isinstance(model, list | tuple):
        members = [as_estimator(member, to_refit=to_refit, numbers=numbers) for member in model]
        return _as_committee(members, numbers)
    if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
        from nextlabel.models.torch_model import TorchModel

        model = TorchModel(model)
    name = getattr(model, "__name__", type(model).__name__)
    if isinstance(model, type):
        raise NextlabelError(f"The model must be an instance, such as {name}(), not the class.")
    if numbers and not predicts_numbers(model):
        raise NextlabelError(f"{name} is not a regressor, so it cannot predict numbers.")
    if not (numbers or hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
        raise NextlabelError(
            f"{name} has neither predict_proba nor decision_function, so it cannot say which rows "
            "it is unsure of. Use a classifier that has one."
        )
    if to_refit and not hasattr(model, "fit"):
        raise NextlabelError(f"{name} has no fit method, so it cannot learn from labels.")
    if to_refit and hasattr(model, "last_layer") and model.train is None:
        raise NextlabelError("To refit a torch module, pass nl.TorchModel(module, train=...).")
    return model


def predicts_numbers(model: Any) -> bool:
    """Whether it is a regressor, or a list of them."""
    members = model if isinstance(model, list | tuple) else [model]
    return any(not isinstance(member, type) and gives_numbers(member) for member in members)


def predicts_lists(model: Any) -> bool:
    """Whether it is a classifier that was fitted on a 0/1 column for each class."""
    final = model.steps[-1][1] if hasattr(model, "steps") else model
    classes: Any = getattr(final, "classes_", ())
    has_several = len(classes) > 1 and getattr(classes[0], "ndim", 0) == 1
    is_network = getattr(final, "out_activation_", None) == "logistic" and final.n_outputs_ > 1
    return has_several or is_network or bool(getattr(final, "multilabel_", False))


def reads_text(estimator: Any) -> bool:
    return any(hasattr(part, "build_analyzer") for part in parts(estimator))


def _as_committee(members: list[Any], numbers: bool) -> Any:
    from nextlabel.models.committee import Committee, RegressorCommittee

    if len(members) < 2 or any(member is None for member in members):
        raise NextlabelError("A list of models is a committee, which needs at least two.")
    committee = (RegressorCommittee if numbers else Committee)(members)
    if all(map(is_fitted, members)):
        committee.adopt([Fitted(member) for member in members])
    return committee


def is_fitted(model: Any) -> bool:
    """A model from outside scikit-learn is taken to be."""
    if not hasattr(model, "__sklearn_tags__"):
        return True
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def needs_features(estimator: Any, corpus: Corpus) -> bool:
    """Whether a model is likely to be handed nextlabel's features."""
    if estimator is None or corpus.from_file:
        return True
    return not is_numeric(corpus.rows) and not reads_text(estimator)

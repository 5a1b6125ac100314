"""A PyTorch module as a classifier. PyTorch is imported only when one is used."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from nextlabel.data.containers import Rows, as_dense, as_matrix, count, is_numeric, take
from nextlabel.data.labels import places_in
from nextlabel.errors import NextlabelError


class TorchModel(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Wraps a `torch.nn.Module` so that a `Learner` or `simulate` can train it again and again.

    Parameters
    ----------
    module
        It maps a batch of rows to logits, and runs on its own device. Each fit starts from a copy.
    train
        Your function `train(module, X, y)`, which trains the module in place. `X` and `y` are
        tensors on its device, and `y` holds each label's position in the learner's classes.
    batch_size
        How many rows to predict at once.
    """

    def __init__(
        self,
        module: Any,
        train: Callable[[Any, Any, Any], object] | None = None,
        batch_size: int = 256,
        classes: Sequence[Any] | None = None,
        random_state: int | None = None,
    ) -> None:
        self.module, self.train, self.batch_size = module, train, batch_size
        self.classes, self.random_state = classes, random_state

    def __sklearn_clone__(self) -> "TorchModel":
        return TorchModel(**self.get_params(deep=False))  # fit makes the copy of the module

    def __sklearn_is_fitted__(self) -> bool:
        return self.train is None or hasattr(self, "module_")

    def fit(self, rows: Rows, y: Any) -> Self:
        if self.train is None:
            raise NextlabelError("To refit a torch module, pass nl.TorchModel(module, train=...).")
        self.module_ = copy.deepcopy(self.module)
        self.classes_ = np.unique(y) if self.classes is None else np.asarray(self.classes)
        outputs = self.predict_proba(take(rows, slice(1))).shape[1]
        are_numbered = self.classes is None and self.classes_.dtype.kind in "iu"
        if are_numbered and 0 <= min(y) <= max(y) < outputs:
            self.classes_ = np.arange(outputs)
        if outputs != len(self.classes_):
            raise NextlabelError(
                f"The module has {outputs} outputs, but there are {len(self.classes_)} classes. "
                "Declare every class with classes=."
            )
        places = places_in(self.classes_.tolist(), np.asarray(y).tolist())
        with self._seeded(self.random_state or 0):
            self.train(self.module_.train(), self._tensor(rows), self._tensor(places, as_is=True))
        return self

    def predict_proba(self, rows: Rows) -> np.ndarray:
        with self._evaluating():
            return self._in_batches(rows, self._proba)

    def predict(self, rows: Rows) -> np.ndarray:
        places = self.predict_proba(rows).argmax(axis=1)
        return self.classes_[places] if hasattr(self, "classes_") else places

    def last_layer(self, rows: Rows) -> np.ndarray:
        """What goes into the last `Linear` layer to run."""
        import torch

        layers = [layer for layer in self._module.modules() if isinstance(layer, torch.nn.Linear)]
        if not layers:
            raise NextlabelError(
                "This strategy reads the last Linear layer, and the module has none."
            )
        seen: dict[str, Any] = {}

        def features(batch: Any) -> Any:
            self._module(batch)
            return seen["last"].flatten(1)

        with self._evaluating(), ExitStack() as hooks:
            for layer in layers:
                hook = layer.register_forward_pre_hook(lambda _, given: seen.update(last=given[0]))
                hooks.enter_context(hook)
            return self._in_batches(rows, features)

    def dropout_layers(self) -> list[Any]:
        return self._layers("Dropout")

    def _layers(self, name: str) -> list[Any]:
        return [layer for layer in self._module.modules() if name in type(layer).__name__]

    def dropout_votes(self, rows: Rows, members: int, seed: int) -> np.ndarray:
        """`(rows, members, classes)`, with dropout on and all else, such as batch norm, at rest.

        A member drops the same units for every row, so that its votes are those of one network.
        """
        import torch

        def drop_alike(layer: Any, given: Any, output: Any) -> Any:
            dropped = torch.vmap(layer.train().forward, randomness="same")(output[:, None])
            layer.eval()
            return dropped[:, 0]

        def vote(batch: Any, member: int) -> Any:
            with self._seeded(seed + member):
                return self._proba(batch)

        def votes(batch: Any) -> Any:
            return torch.stack([vote(batch, member) for member in range(members)], dim=1)

        with self._evaluating(), ExitStack() as hooks:
            for layer in self.dropout_layers():
                hooks.enter_context(layer.register_forward_hook(drop_alike))
            return self._in_batches(rows, votes)

    @property
    def _module(self) -> Any:
        return getattr(self, "module_", self.module)

    def _proba(self, batch: Any) -> Any:
        import torch

        outputs = self._module(batch)
        outputs = getattr(outputs, "logits", outputs).reshape(len(batch), -1).float()
        last = [*self._module.modules()][-1]
        if isinstance(last, torch.nn.Softmax):
            return outputs
        if outputs.shape[1] > 1:
            return outputs.softmax(dim=1)
        positive = outputs if isinstance(last, torch.nn.Sigmoid) else outputs.sigmoid()
        return torch.cat([1 - positive, positive], dim=1)

    def _tensor(self, rows: Rows, *, as_is: bool = False) -> Any:
        import torch

        if not is_numeric(rows):
            raise NextlabelError("A torch module takes numbers: pass an array or a tensor.")
        array = rows if isinstance(rows, np.ndarray) else as_dense(as_matrix(rows))
        tensor = torch.tensor(np.ascontiguousarray(array))
        weight = next(self._module.parameters(), tensor)
        # Whole numbers are token ids to a module that has embeddings, and pixels to any other.
        stays_whole = (as_is or self._layers("Embedding")) and not tensor.is_floating_point()
        return tensor.to(weight.device, None if stays_whole else weight.dtype)

    def _in_batches(self, rows: Rows, work: Callable[[Any], Any]) -> np.ndarray:
        starts = range(0, count(rows), self.batch_size)
        batches = (self._tensor(take(rows, slice(at, at + self.batch_size))) for at in starts)
        return np.concatenate([work(batch).float().cpu().numpy() for batch in batches])

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        import torch

        modes = [(layer, layer.training) for layer in self._module.modules()]
        try:
            self._module.eval()
            with torch.no_grad():
                yield
        finally:
            for layer, was_training in modes:
                layer.training = was_training

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        """Seed PyTorch, and give the user's own random state back afterwards."""
        import torch

        with torch.random.fork_rng():
            torch.manual_seed(seed)
            yield

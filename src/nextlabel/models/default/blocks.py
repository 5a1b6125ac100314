"""The several forms in which the default model reads the same rows."""

from typing import Any

import numpy as np

from nextlabel.data.containers import Matrix, is_sparse, stack


class Blocks:
    """Named matrices with the same rows. Index it to take rows."""

    def __init__(self, **named: Matrix) -> None:
        self.named = named

    @property
    def shape(self) -> tuple[int, int]:
        """Rows, and dense columns."""
        dense = sum(block.shape[1] for block in self.named.values() if not is_sparse(block))
        return next(iter(self.named.values())).shape[0], dense

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, where: slice | np.ndarray) -> "Blocks":
        return Blocks(**{name: block[where] for name, block in self.named.items()})

    def __deepcopy__(self, memo: Any) -> "Blocks":
        return self  # never changed, and copied with every clone of a model

    def joined(self, *others: "Blocks") -> "Blocks":
        parts = self, *others
        return Blocks(**{name: stack([part.named[name] for part in parts]) for name in self.named})

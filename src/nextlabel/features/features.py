"""The features of some rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nextlabel.data.containers import Matrix, stack

FEWEST_EMBEDDING_COLUMNS = 32
"""Narrower vectors are read as a table, since their angles alone would say too little."""


@dataclass(frozen=True, eq=False)
class Features:
    """Blocks side by side, any of which may have no columns. Index it to take rows."""

    table: np.ndarray
    """Standardised measures and 0/1 flags."""
    vectors: np.ndarray
    """Embeddings, and vectors that the user gave."""
    sparse: Matrix
    """N-grams, or the user's own sparse matrix."""
    opening: np.ndarray
    """The encoder's state at a text's first word, which shows its form rather than its topic."""
    strong: np.ndarray
    """The strong encoder's embedding of a text, and beside it that of its first word."""
    sources: tuple[int, ...] = ()
    """For each column of `table`, the number of the raw column that it came from."""

    @classmethod
    def of(
        cls,
        rows: int,
        table: np.ndarray | None = None,
        vectors: np.ndarray | None = None,
        words: Matrix | None = None,
        sources: tuple[int, ...] = (),
        opening: np.ndarray | None = None,
        strong: np.ndarray | None = None,
    ) -> "Features":
        nothing = np.empty((rows, 0), np.float32)
        return cls(
            nothing if table is None else table,
            nothing if vectors is None else vectors,
            sparse.csr_array((rows, 0), dtype=np.float32) if words is None else words,
            nothing if opening is None else opening,
            nothing if strong is None else strong,
            sources,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """Rows, and dense columns."""
        return len(self.table), self.table.shape[1] + self.vectors.shape[1]

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, where: slice | np.ndarray) -> "Features":
        table, vectors = self.table[where], self.vectors[where]
        if not self.sparse.shape[1]:
            return Features.of(len(table), table, vectors, sources=self.sources)
        of_texts = self.sparse[where], self.opening[where], self.strong[where]
        return Features(table, vectors, *of_texts, self.sources)

    def joined(self, *others: "Features") -> "Features":
        blocks = ("table", "vectors", "sparse", "opening", "strong")
        parts = self, *others
        return replace(self, **{b: stack([getattr(part, b) for part in parts]) for b in blocks})

    def matrix(self) -> Matrix:
        """One matrix, for a user's estimator: the dense blocks, or else the sparse one."""
        if not self.shape[1]:
            return self.sparse
        return np.hstack([self.table, self.vectors]) if self.table.shape[1] else self.vectors

    def counts(self) -> Matrix:
        """For an estimator that takes nothing negative, such as naive Bayes."""
        table = sparse.csr_array(np.hstack([self.table, -self.table]).clip(0))
        return sparse.hstack([table, self.sparse], "csr")

    def identity(self) -> Matrix:
        """Equal for rows that count as copies. The same text is a copy, whenever it was written."""
        if not (self.table.shape[1] and self.sparse.shape[1]):
            return self.matrix()
        is_empty = np.diff(self.sparse.indptr) <= 1  # every text has its opening mark
        return np.hstack([self.table * is_empty[:, None], self.vectors])

    def space(self) -> Matrix:
        """Coordinates in which near rows are alike."""
        if not self.table.shape[1]:
            return self.matrix()
        table = np.arcsinh(self.table)  # so that a long tail does not decide every distance
        if not self.vectors.shape[1]:
            return table
        return np.hstack([table / (2 * len(set(self.sources))) ** 0.5, self.vectors])

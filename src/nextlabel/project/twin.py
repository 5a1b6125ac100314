"""A second store of the same rows, for another thread."""

from nextlabel.data.containers import Rows
from nextlabel.data.ids import Ids
from nextlabel.project.store import Store


class TwinStore(Store):
    """It shares the ledger and the rows, but not what is worked out from them, which has no lock."""

    def __init__(self, store: Store) -> None:
        super().__init__(store.ledger, store.folder)
        self._first, self._loaded = store, ()
        self.order, self.exports, self._positions = store.order, store.exports, store._positions

    def _load(self) -> tuple[Rows, Ids, Rows]:
        corpus = self._first.corpus
        return corpus.rows, corpus.ids, corpus.given

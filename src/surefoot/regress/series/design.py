"""The design matrix of the terms chosen so far, with its Gram matrix kept up to date."""

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.regress.series.candidates import Grid, Term


class DesignMatrix:
    """Everything here is multiplied by `root`, the root of each row's weight."""

    def __init__(self, grid: Grid, channels: Floats) -> None:
        self._grid, self._store = grid, np.empty((128, channels.shape[1]), np.float32)
        self.channels, self.root = channels, np.ones(channels.shape[1], np.float32)
        self.gram: Floats = np.empty((0, 0))

    @property
    def x(self) -> Floats:
        """(terms, rows)."""
        return self._store[: len(self.gram)]

    def columns_of(self, terms: list[Term]) -> Floats:
        columns = self._grid.values([term.product for term in terms])
        for column, term in zip(columns, terms):
            column *= self.channels[term.channel]
        return columns

    def append(self, new: Floats, across: Floats | None = None) -> None:
        """`across` is x·newᵀ, if that is at hand."""
        across = self.x @ new.T if across is None else across
        old, size = len(self.gram), len(self.gram) + len(new)
        if size > len(self._store):
            self._store, before = np.empty((size + 64, len(self.root)), np.float32), self.x
            self._store[:old] = before
        self._store[old:size] = new
        self.gram = np.block([[self.gram, across], [across.T, new @ new.T]])

    def keep(self, kept: Ints) -> None:
        for place in np.flatnonzero(kept != np.arange(len(kept))):
            self._store[place] = self._store[kept[place]]
        self.gram = self.gram[np.ix_(kept, kept)]

    def weigh(self, weights: Floats) -> None:
        root = np.sqrt(weights, dtype=np.float32)
        x, change = self.x, root / self.root
        x *= change
        self.root, self.channels, self.gram = root, self.channels * change, (x @ x.T).astype(np.float64)

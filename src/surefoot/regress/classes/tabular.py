"""Classes that average within cells: a table, the nearest prototype, and a finite set of functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from surefoot.core.arrays import Floats, Hashes, Ints, group_sum, index_of, safe_divide, splitmix64
from surefoot.core.validation import SurefootError
from surefoot.regress.interface import Features, QFunction, Regression, Targets, Transitions
from surefoot.regress.nearest import nearest

ROWS_PER_VALUE = 10
MAX_PROTOTYPES = 1024


@dataclass(frozen=True, eq=False)
class TableFunction:
    keys: Hashes
    table: Floats
    """A row for each key, and a last one for any other state."""

    def __call__(self, features: Features) -> Floats:
        return self.table[index_of(self.keys, _keys(features))]


@dataclass(frozen=True)
class Table:
    """A value of its own for every state and action. FQI is then value iteration in the plug-in model."""

    def prepare(self, data: Transitions, rng: np.random.Generator) -> Regression:
        keys, place = np.unique(_keys(data.features), return_inverse=True)
        return _CellMeans(data, "table", place, len(keys) + 1, partial(TableFunction, keys), exact=True)


class _CellMeans(Regression):
    """Least squares where each state has a `place`, and f is free for each place and action."""

    linear = True

    def __init__(
        self,
        data: Transitions,
        name: str,
        place: Ints,
        places: int,
        record: Callable[[Floats], QFunction],
        exact: bool = False,
    ) -> None:
        super().__init__(data)
        self.name, self.exact, self._place, self._record = name, exact, place, record
        self._cell = place[data.state] * data.actions + data.action
        self._counts = group_sum(self._cell, None, places * data.actions)

    def function(self, targets: Targets) -> QFunction:
        return self._record(self._table(targets))

    def values(self, targets: Targets) -> Floats:
        return self._table(targets)[self._place]

    def _table(self, targets: Targets) -> Floats:
        # Least squares leaves an unseen pair free. It gets less than any seen one.
        least = targets.y.min() - 1e-9 * (np.abs(targets.y).max() or 1.0)
        means = safe_divide(group_sum(self._cell, targets.y, len(self._counts)), self._counts, least)
        return means.reshape(-1, self.data.actions)


@dataclass(frozen=True)
class FiniteSet:
    """The lecture's finite F: each iteration takes the member with the least squared error."""

    functions: Sequence[QFunction]

    def prepare(self, data: Transitions, rng: np.random.Generator) -> Regression:
        return _FiniteRegression(self.functions, data)


class _FiniteRegression(Regression):
    name = "finite set"
    exact = True

    def __init__(self, functions: Sequence[QFunction], data: Transitions) -> None:
        super().__init__(data)
        values = [np.asarray(function(data.features), dtype=np.float64) for function in functions]
        wanted = (data.states, data.actions)
        if not values or any(value.shape != wanted or not np.isfinite(value).all() for value in values):
            raise SurefootError(f"a finite set needs functions that give finite values of shape {wanted}")
        self._functions, self._values = functions, values
        self._at_rows = np.array([value.ravel()[data.pair] for value in values])

    def function(self, targets: Targets) -> QFunction:
        return self._functions[self._best(targets)]

    def values(self, targets: Targets) -> Floats:
        return self._values[self._best(targets)]

    def _best(self, targets: Targets) -> int:
        return int(((self._at_rows - targets.y) ** 2).sum(axis=1).argmin())


def _keys(features: Features) -> Hashes:
    keys = np.zeros(len(features), dtype=np.uint64)
    for column in features.T:
        keys = splitmix64(keys ^ (column + np.float32(0)).view(np.uint32))
    return keys


@dataclass(frozen=True, eq=False)
class NearestPrototype:
    centres: Features
    table: Floats

    def __call__(self, features: Features) -> Floats:
        return self.table[nearest(self.centres, features)]


@dataclass(frozen=True)
class Prototypes:
    """k-means places the prototypes; least squares is then an average for each prototype and action."""

    count: int | None = None
    """Or None for √rows / 4, but no more than leaves ten rows for each value."""

    def prepare(self, data: Transitions, rng: np.random.Generator) -> Regression:
        from sklearn.cluster import KMeans
        from threadpoolctl import threadpool_limits

        points = data.features[np.unique(data.state)]
        usual = min(int(np.sqrt(data.rows) / 4), data.rows // (ROWS_PER_VALUE * data.actions), MAX_PROTOTYPES)
        distinct = len(np.unique(points @ rng.normal(size=points.shape[1])))
        count = min(self.count or max(usual, 4), distinct)
        with threadpool_limits(1, "openmp"):  # OpenMP's threads hang in a forked process
            clusters = KMeans(count, n_init=1, max_iter=20, random_state=int(rng.integers(2**31))).fit(points)
        centres = clusters.cluster_centers_.astype(np.float32)
        # A centre with one row would be that person's record.
        shared = group_sum(nearest(centres, data.features)[data.state], None, count) > 1
        centres = centres[shared] if shared.any() else points.mean(axis=0, keepdims=True)
        place = nearest(centres, data.features)
        return _CellMeans(data, "prototypes", place, len(centres), partial(NearestPrototype, centres))

"""Classes that average within cells: a table, the nearest prototype, and a finite set of functions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats, Hashes, Ints, group_sum, index_of, safe_divide, splitmix64
from surefoot.core.validation import SurefootError
from surefoot.regress.interface import Features, QFunction, Regression, Targets, Transitions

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
        return _TableRegression(data)


class _TableRegression(Regression):
    name = "table"
    linear = exact = True

    def __init__(self, data: Transitions) -> None:
        super().__init__(data)
        self._keys, self._place = np.unique(_keys(data.features), return_inverse=True)
        self._cell = self._place[data.state] * data.actions + data.action
        self._counts = group_sum(self._cell, None, (len(self._keys) + 1) * data.actions)

    def function(self, targets: Targets) -> TableFunction:
        # Least squares leaves an unseen pair free. It gets less than any seen one.
        least = targets.y.min() - 1e-9 * (np.abs(targets.y).max() or 1.0)
        means = safe_divide(group_sum(self._cell, targets.y, len(self._counts)), self._counts, least)
        return TableFunction(self._keys, means.reshape(-1, self.data.actions))

    def values(self, targets: Targets) -> Floats:
        return self.function(targets).table[self._place]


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
        return self.table[_nearest(self.centres, features)]


@dataclass(frozen=True)
class Prototypes:
    """k-means places the prototypes; least squares is then an average for each prototype and action."""

    count: int | None = None
    """Or None for √rows / 4, but no more than leaves ten rows for each value."""

    def prepare(self, data: Transitions, rng: np.random.Generator) -> Regression:
        from sklearn.cluster import KMeans

        points = data.features[np.unique(data.state)]
        usual = min(int(np.sqrt(data.rows) / 4), data.rows // (ROWS_PER_VALUE * data.actions), MAX_PROTOTYPES)
        distinct = len(np.unique(points @ rng.normal(size=points.shape[1])))
        count = min(self.count or max(usual, 4), distinct)
        clusters = KMeans(count, n_init=1, max_iter=20, random_state=int(rng.integers(2**31))).fit(points)
        return _Averages(data, clusters.cluster_centers_.astype(np.float32))


class _Averages(Regression):
    name = "prototypes"
    linear = True

    def __init__(self, data: Transitions, centres: Features) -> None:
        super().__init__(data)
        self._centres, self._place = centres, _nearest(centres, data.features)
        self._cell = self._place[data.state] * data.actions + data.action
        self._counts = group_sum(self._cell, None, len(centres) * data.actions)

    def function(self, targets: Targets) -> NearestPrototype:
        # Least squares leaves an unseen pair free. It gets the least target.
        means = safe_divide(
            group_sum(self._cell, targets.y, len(self._counts)), self._counts, float(targets.y.min())
        )
        return NearestPrototype(self._centres, means.reshape(-1, self.data.actions))

    def values(self, targets: Targets) -> Floats:
        return self.function(targets).table[self._place]


def _nearest(centres: Features, features: Features) -> Ints:
    return ((centres * centres).sum(axis=1) / 2 - features @ centres.T).argmin(axis=1)

"""The terms that could be added to a series, and a quick score for each, much as in MARS (Friedman 1991)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.regress.interface import at_most
from surefoot.regress.series.terms import DEGREE, Terms

LINEAR, RISING, FALLING = 0, 1, -1
HEIGHT = 1.5
"""A ramp's typical size where it is not 0. That gives a step about the spread of a linear factor, 1."""
QUANTILE_ROWS = 8192
"""Enough to place 128 bins."""
MAX_PAIRED_COLUMNS = 128
"""Scoring all pairs of columns costs their number squared."""


class Factor(NamedTuple):
    """A ramp in `column` between two of its bins."""

    column: int
    first: int
    last: int
    kind: int


Product = tuple[Factor, ...]


class Term(NamedTuple):
    product: Product
    channel: int


def times(product: Product, factor: Factor) -> Product:
    return tuple(sorted((*product, factor)))


class Grid:
    """Some `usable` columns of the rows, cut into bins of about equal counts."""

    def __init__(self, columns: Floats, usable: Sequence[int]) -> None:
        rows = columns.shape[1]
        self.size = 16 if rows < 600 else 32 if rows < 2500 else 64 if rows < 30_000 else 128
        self.columns, self.usable = columns[:0], []  # type: Floats, list[int]
        self._bins: Ints = np.empty((rows, 0), np.uint8)
        self._centres: dict[int, Floats] = {}
        self._shares: dict[int, Floats] = {}
        self._ranges: dict[int, tuple[float, float]] = {}
        self._shapes: dict[Factor, tuple[float, float, float, float]] = {}
        self.extend(columns, usable)

    def extend(self, columns: Floats, usable: Sequence[int]) -> None:
        """`columns` begins with those that it had. A column that never varies is left out."""
        self.columns, binned = columns, []
        for column in usable:
            x = columns[column]
            ordered = np.sort(at_most(x, QUANTILE_ROWS))
            edges = ordered[np.append(ordered[1:] > ordered[:-1], True)]
            if len(edges) > self.size:
                edges = np.unique(ordered[np.arange(1, self.size) * len(ordered) // self.size])
            edges = edges[edges < x.max()][: self.size - 1]
            if len(edges) and np.ptp(x) > 1e-5:
                bins = (x > edges[:, None]).sum(axis=0, dtype=np.uint8)
                counts = np.bincount(bins)
                self._centres[column], self._shares[column] = np.bincount(bins, x) / counts, counts / len(x)
                self._ranges[column] = float(x.min()), float(x.max())
                self.usable.append(column)
                binned.append(bins)
        self._bins = np.ascontiguousarray(np.column_stack([self._bins, *binned]))

    def bins_of(self, column: int) -> int:
        return len(self._centres[column])

    def coarse_bins(self, count: int) -> dict[int, Ints]:
        """Each usable column's bin of each row, with neighbours merged to leave at most `count`."""
        return {
            column: (np.arange(self.bins_of(column)) * count // self.bins_of(column))[self._bins[:, place]]
            for place, column in enumerate(self.usable)
        }

    def linear(self, column: int) -> Factor:
        return Factor(column, 0, self.bins_of(column) - 1, LINEAR)

    def terms(self, products: Sequence[Product]) -> Terms:
        column, shape = np.zeros((len(products), DEGREE), np.int64), np.zeros((len(products), DEGREE, 4))
        for p, product in enumerate(products):
            for f, factor in enumerate(product):
                if factor not in self._shapes:
                    self._shapes[factor] = self._shape(factor)
                column[p, f], shape[p, f] = factor.column, self._shapes[factor]
        return Terms(column, shape)

    def values(self, products: Sequence[Product]) -> Floats:
        return self.terms(products)(self.columns)

    def _shape(self, factor: Factor) -> tuple[float, float, float, float]:
        """Past the range of the log every factor is flat, so nothing is extrapolated."""
        centres, shares = self._centres[factor.column], self._shares[factor.column]
        low, high = float(centres[factor.first]), float(centres[factor.last])
        if factor.last > factor.first + 1:
            least, most = self._ranges[factor.column]
            # Rounded outward, so that a saved function does not hold one person's extreme value.
            low = np.floor(4 * least) / 4 if factor.first == 0 else low
            high = np.ceil(4 * most) / 4 if factor.last == len(centres) - 1 else high
        if factor.kind == LINEAR:
            origin = float(shares @ centres)
            # By its spread, a rare flag would get a wide prior, when it has the least evidence.
            slope = HEIGHT / (high - low) if len(centres) == 2 else (shares @ (centres - origin) ** 2) ** -0.5
        else:
            origin = low if factor.kind == RISING else high
            rise = np.minimum(np.maximum(centres, low), high) - origin
            slope = factor.kind * HEIGHT * np.sqrt((shares @ (rise != 0)) / (shares @ rise**2))
        return low, high, float(slope), -float(slope) * origin

    def ramps(
        self, parents: Sequence[Term], gradient: Floats, curvature: Floats, bars: Floats, most: int
    ) -> list[tuple[Term, Factor]]:
        """The parents and ramps whose products score furthest above their parent's bar, best first.

        `gradient` and `curvature` are (channels, rows), so that a score is a chi-square of one degree.
        """
        from surefoot.regress.series.kernels import best_ramps, histograms

        if not self.usable:
            return []
        products = list(dict.fromkeys(term.product for term in parents))
        parent = np.array([products.index(term.product) for term in parents])
        channel = np.array([term.channel for term in parents])
        sums = histograms(self._bins, self.values(products), parent, channel, gradient, curvature, self.size)
        sizes, centres = np.array([self.bins_of(c) for c in self.usable]), np.zeros(sums.shape[:2])
        centres[np.arange(self.size) < sizes[:, None]] = np.concatenate(list(self._centres.values()))
        scores, ends = best_ramps(sums, centres, sizes)
        found = [
            (parents[m], Factor(self.usable[c], *divmod(int(ends[variant, c, m]), 256), RISING))
            for variant, c, m in _best(scores - bars, most)
        ]
        return list(dict.fromkeys(found))

    def pairs(self, gradient: Floats, curvature: Floats, bar: float, most: int) -> list[Term]:
        """Products of two columns, which can matter where neither does alone. A channel is a row here."""
        factors = [self.linear(column) for column in self.usable[:MAX_PAIRED_COLUMNS]]
        x = self.values([(factor,) for factor in factors])
        squares = x * x
        scores = np.array(
            [
                np.triu(((x * g) @ x.T) ** 2 / ((squares * h) @ squares.T + 1e-3))
                for g, h in zip(gradient, curvature)
            ]
        )
        return [Term(times((factors[i],), factors[j]), int(k)) for k, i, j in _best(scores - bar, most)]


def _best(excess: Floats, most: int) -> list[tuple[int, ...]]:
    """The places of the largest positive entries."""
    places = np.flatnonzero(excess > 0)
    places = places[np.argsort(-excess.ravel()[places])[:most]]
    return list(zip(*(axis.tolist() for axis in np.unravel_index(places, excess.shape))))

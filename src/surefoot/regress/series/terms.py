"""The saved form of a series: g_k(s) = Σ_p weights[k, p]·term_p(s), plus an effect for each label.

A term is a product of up to three ramps, slope·clip(x, low, high) + shift, each of one column x. A ramp that
spans its column is linear, one that reaches an end is a spline's hinge, and a steep one is a tree's split.
"""

from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats, Ints

DEGREE = 3
"""The most factors in a term. Logs seldom have the rows to show a deeper interaction."""


@dataclass(frozen=True, eq=False)
class Terms:
    column: Ints
    """(terms, factors)."""
    shape: Floats
    """(terms, factors, 4): low, high, slope, shift. A factor with no slope is left out."""

    def __post_init__(self) -> None:
        if self.column.ndim != 2 or self.shape.shape != (*self.column.shape, 4) or (self.column < 0).any():
            raise ValueError("the terms are malformed")

    def __call__(self, columns: Floats) -> Floats:
        """(terms, states), in the precision of `columns`."""
        from surefoot.regress.series.kernels import products

        if self.column.max(initial=0) >= len(columns):  # the kernel checks no index
            raise ValueError("the terms read a column that is not there")
        out = np.empty((len(self.column), columns.shape[1]), columns.dtype)
        products(np.ascontiguousarray(columns), self.column, self.shape.astype(out.dtype, copy=False), out)
        return out


@dataclass(frozen=True, eq=False)
class LabelEffect:
    """What each label of a column with many adds to each channel. The last is for unknown labels."""

    column: int
    """It holds the label's rank, divided by the number of labels."""
    table: Floats
    """(channels, labels + 1)."""

    def __call__(self, columns: Floats) -> Floats:
        return self.table[:, label_codes(columns[self.column], self.table.shape[1] - 1)]


def label_codes(ranks: Floats, labels: int) -> Ints:
    return np.rint(ranks.astype(np.float64) * labels).astype(np.int64).clip(0, labels)


@dataclass(frozen=True, eq=False)
class Series:
    index: Floats
    """(indices, columns): weighted sums of the columns, which the terms see as further columns."""
    terms: Terms
    weights: Floats
    """(channels, terms)."""
    labels: tuple[LabelEffect, ...] = ()

    def __call__(self, columns: Floats) -> Floats:
        """(channels, states)."""
        total = self.weights @ self.terms(with_indices(columns, self.index))
        for effect in self.labels:
            total += effect(columns)
        return total


def with_indices(columns: Floats, index: Floats) -> Floats:
    return np.concatenate([columns, index.astype(columns.dtype) @ columns]) if len(index) else columns

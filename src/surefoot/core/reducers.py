"""Summaries that merge by addition, so that a log can be summed part by part."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints, changes, group_sum, index_of, sort_with_order

Summary = TypeVar("Summary")


def add_up(summaries: Iterable[Summary]) -> Summary:
    """Their sum. Tuples and lists are added place by place."""
    return reduce(_add, summaries)


def _add(one: Any, other: Any) -> Any:
    if not isinstance(one, tuple | list):
        return one + other
    return getattr(one, "_make", type(one))(map(_add, one, other))


@dataclass(frozen=True, eq=False)
class Sums:
    """For each non-negative key that was seen, in order: how often, and the sum of each column."""

    keys: Ints
    n: Floats
    columns: tuple[Floats, ...] = ()

    @classmethod
    def of(cls, keys: Ints, *columns: Floats | Bools, n: Floats | None = None) -> "Sums":
        top = int(keys.max(initial=-1)) + 1
        if top > len(keys):
            return cls._by_sorting(keys, n, columns)
        rows, *sums = (group_sum(keys, column, top) for column in (n, *columns))
        seen = np.flatnonzero(rows)
        return cls(seen, rows[seen], tuple(column[seen] for column in sums))

    @classmethod
    def _by_sorting(cls, keys: Ints, n: Floats | None, columns: Iterable[Floats | Bools]) -> "Sums":
        ordered, order = sort_with_order(keys)
        firsts = np.flatnonzero(changes(ordered))

        def summed(column: Floats | Bools) -> Floats:
            return np.add.reduceat(column[order], firsts, dtype=np.float64)

        rows = np.diff(firsts, append=float(len(keys))) if n is None else summed(n)
        return cls(ordered[firsts], rows, tuple(map(summed, columns)))

    def __add__(self, other: "Sums") -> "Sums":
        columns = map(np.append, self.columns, other.columns)
        return Sums.of(np.append(self.keys, other.keys), *columns, n=np.append(self.n, other.n))

    def count_of(self, keys: Ints) -> Floats:
        return np.append(self.n, 0)[index_of(self.keys, keys)]


@dataclass(frozen=True)
class Span:
    """The least and the most of some numbers."""

    least: float = math.inf
    most: float = -math.inf

    @classmethod
    def of(cls, values: Floats) -> "Span":
        return cls(float(values.min(initial=math.inf)), float(values.max(initial=-math.inf)))

    def __add__(self, other: "Span") -> "Span":
        return Span(min(self.least, other.least), max(self.most, other.most))

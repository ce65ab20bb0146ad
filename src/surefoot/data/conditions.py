"""Conditions on columns, such as `down = 4 and ydstogo <= 2`: what they mean, and where they hold."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from surefoot.core.arrays import Bools, Floats
from surefoot.data.labels import span
from surefoot.data.schema import Column, States

Sign = Literal["=", "!=", "<", "<=", ">", ">="]
BLANK = ""


class Condition(NamedTuple):
    """A column equals one of `values`, equals none of them, or is ordered against the only one.

    A blank cell equals only BLANK, and is neither less nor more than anything.
    """

    column: str
    sign: Sign
    values: tuple[str, ...]

    def holds(self, column: Column, cells: Floats) -> Bools:
        if self.sign not in ("=", "!="):
            compare = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
            return compare[self.sign](cells, self.threshold)
        equal = np.isnan(cells) & (BLANK in self.values)
        if column.labels is None:
            for low, high in self.spans:
                equal |= (low <= cells) & (cells <= high)
        else:
            equal |= np.isin(cells, self.places(column))
        return equal == (self.sign == "=")

    @property
    def spans(self) -> list[tuple[float, float]]:
        return [span(float(value)) for value in self.values if value != BLANK]

    @property
    def threshold(self) -> float:
        """The end of the value's span that keeps all of the span on one side."""
        return self.spans[0][self.sign in ("<=", ">")]

    def places(self, column: Column) -> list[int]:
        """Every label that means one of the values: a rule on penicillin is one on Penicillin."""
        return [place for value in self.values if value != BLANK for place in column.synonyms(value)]

    def on_codes(self, column: Column) -> "Condition":
        """The same condition on the numbers that stand for the column's labels."""
        if column.labels is None:
            return self
        return self._replace(values=(*map(str, self.places(column)), *[BLANK] * (BLANK in self.values)))

    def __str__(self) -> str:
        values = " or ".join(value or "blank" for value in self.values)
        return f"{self.column} {self.sign} {values}"


Conjunction = tuple[Condition, ...]
"""It holds where all of its conditions do, and so everywhere if it has none."""


def where(conditions: Iterable[Condition], states: States) -> Bools:
    found = np.ones(len(states), dtype=np.bool_)
    for condition in conditions:
        place = states.names.index(condition.column)
        found &= condition.holds(states.columns[place], states.values[:, place])
    return found


def telling_values(column: Column, conditions: Iterable[Condition]) -> Floats:
    """A few cells, among which every outcome of the conditions on this column is met."""
    own = [condition for condition in conditions if condition.column == column.name]
    if column.labels is not None:
        return np.array([np.nan, -1, *(place for condition in own for place in condition.places(column))])
    ends = np.array([0.0, *(end for condition in own for both in condition.spans for end in both)])
    return np.concatenate([[np.nan], ends, np.nextafter(ends, -np.inf), np.nextafter(ends, np.inf)])


def can_hold(conditions: Iterable[tuple[Condition, bool]], columns: Iterable[Column]) -> bool:
    """Whether any row could give each condition its outcome."""
    conditions = list(conditions)
    for column in columns:
        if own := [
            (condition, outcome) for condition, outcome in conditions if condition.column == column.name
        ]:
            cells = telling_values(column, (condition for condition, _ in own))
            if not np.all([test.holds(column, cells) == outcome for test, outcome in own], axis=0).any():
                return False
    return True

"""Where every column is discrete, each combination is a label too, with an effect of its own.

States then share what their columns explain, and still use their own counts. So a series comes close to
a table where states differ at random, and far surpasses it where they do not.
"""

import math

import numpy as np

from surefoot.core.arrays import Floats, distinct, group_sum
from surefoot.regress.encoding import MANY_LABELS
from surefoot.regress.interface import Transitions, at_most
from surefoot.regress.series.terms import Series, Terms

MAX_VALUES = 32
"""A column of numbers with more is a measurement, which ramps describe better."""
MAX_ENTRIES = 1_000_000
"""Cells times actions squared, which is what their effects cost to solve."""


def has_room(sizes: list[int], labelled: list[bool], actions: int) -> bool:
    """Whether columns with so many values each, and that hold labels or numbers, will get cells."""
    few = all(size <= (MANY_LABELS if text else MAX_VALUES) for size, text in zip(sizes, labelled))
    # A column of labels has one more digit, for an unknown one.
    return few and math.prod(size + text for size, text in zip(sizes, labelled)) * actions**2 <= MAX_ENTRIES


def cells_of(data: Transitions, columns: Floats) -> tuple[Series, int] | None:
    """A series whose value is a state's cell divided by the number of cells, and that number.

    A cell is a number with one digit for each column, and a digit counts the steep ramps that are passed.
    """
    layout, cells = data.layout, 1
    features = [c for c in range(len(columns) - bool(layout.clock)) if c not in layout.of_many_labels]
    digits = [group for group in layout.flag_groups if group[0] in features]
    digits += [(c,) for c in features if not any(c in group for group in digits)]
    ramps: list[tuple[int, float, float]] = []
    for digit in digits:
        cuts = []
        for c in digit:
            if len(distinct(at_most(columns[c], 1000))) > MAX_VALUES:
                return None
            values = distinct(columns[c]).astype(np.float64)
            cuts += [(c, cut) for cut in (values[1:] + values[:-1]) / 2]
        # Of a group of flags at most one is up, so each must count for its place.
        ramps += [
            (c, cut, cells * (place if len(digit) > 1 else 1)) for place, (c, cut) in enumerate(cuts, 1)
        ]
        cells *= len(cuts) + 1
        if cells * data.actions**2 > MAX_ENTRIES:
            return None
    if len(ramps) < 2:
        return None
    column, cut, weight = np.array(ramps).T
    # Features are single precision, so none falls inside a ramp this narrow but by a fluke.
    low, width = cut + 2.0**-31, 2.0**-32
    shape = np.column_stack([low, low + width, np.full(len(low), 1 / width), -low / width])
    terms = Terms(column.astype(np.int64)[:, None], shape[:, None])
    return Series(np.empty((0, len(columns))), terms, weight[None] / cells), cells


def common_cells(ranks: Floats, cells: int, data: Transitions) -> Floats:
    """`ranks` of the states, with a cell that one episode alone was in as unknown, to keep it private."""
    code = np.rint(ranks * cells).astype(np.int64)
    visitor = np.zeros(cells, np.int64)
    visitor[code[data.state]] = data.episode
    others = group_sum(code[data.state], data.episode != visitor[code[data.state]], cells)
    return np.where(others[code] > 0, ranks, 1.0)

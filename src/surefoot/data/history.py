"""The last states, actions and rewards as further state columns. Reading and acting both come here."""

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.data.schema import Column, States

MAX_HISTORY = 10
"""Each step adds as many columns as the state has, and two more."""


def lagged(values: Floats, depth: Ints, lag: int) -> Floats:
    """The value `lag` rows earlier, or a blank where `depth`, the count of rows before it, is less."""
    return np.where(depth >= lag, np.roll(values, lag), np.nan)


def add_history(rows: States, depth: Ints, history: int) -> States:
    """`rows` holds state, action and reward, by episode and time. A row's own last two are dropped."""
    columns, values = list(rows.columns[:-2]), list(rows.values.T[:-2])
    for lag in range(1, history + 1):
        columns += [Column(f"{column.name}[-{lag}]", column.labels) for column in rows.columns]
        values += [lagged(column, depth, lag) for column in rows.values.T]
    return States(tuple(columns), np.column_stack(values))


def remembered(columns: tuple[Column, ...], history: int) -> tuple[Column, ...]:
    """The table's own state, action and reward columns, from which `add_history` made these."""
    width = (len(columns) + 2) // (history + 1)
    outcomes = columns[2 * width - 4 : 2 * width - 2]
    return (*columns[: width - 2], *(Column(c.name.removesuffix("[-1]"), c.labels) for c in outcomes))

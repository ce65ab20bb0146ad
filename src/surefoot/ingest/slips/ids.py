"""A column with no role that shows several episodes to be one customer's, or one school's."""

import math
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, Ints, distinct, factorize, group_sum, safe_divide
from surefoot.ingest.groups import MAX_MOVERS
from surefoot.ingest.names import names_an_id
from surefoot.ingest.slips.unused import TableTop, TopColumn, codes_of, numbers_or_nan

MANY_GROUPS = 20
"""With fewer, a variance by group is itself in doubt, so grouping needs more evidence."""
MIN_GROUPS = 4
MIN_SHARING = 0.04
"""The share of episodes that must share a value with another for it to matter."""
EVIDENT = 3.0
STRONG = 0.3
"""A correlation of actions within groups that no mere covariate brings about."""
SMOOTH = 0.5
FEW_ACTIONS = 4


class _Likeness(NamedTuple):
    """How alike the members of a group are."""

    score: float
    """A standard score."""
    correlation: float


def shared_id(top: TableTop) -> TopColumn | None:
    """The column whose groups most widen the error of a gain, if any do."""
    columns = [
        column
        for column in top.columns
        if (names_an_id(column.name) or not column.in_state) and (column.is_whole or not column.is_numeric)
    ]
    found = {}
    for column in columns:
        codes, firsts = codes_of(column.cells), top.order[top.opens]
        moves = np.flatnonzero((np.diff(codes[top.order]) != 0) & ~top.opens[1:])
        if len(distinct(top.episode[top.order[moves]])) > MAX_MOVERS / 2 * len(firsts):
            continue
        known = firsts[~column.cells.blank()[firsts]]
        groups = factorize(codes[known])[1]
        if 2 * len(known) >= len(firsts) and (widening := _widening(top, column, known, groups)):
            found[column] = widening
    return max(found, key=found.__getitem__, default=None)


def _widening(top: TableTop, column: TopColumn, rows: Ints, groups: Ints) -> float:
    """About the factor by which these groups raise a variance, or 0 if they should not count as groups."""
    sizes, is_named = np.bincount(groups), names_an_id(column.name)
    if len(sizes) < (MIN_GROUPS if is_named else MANY_GROUPS) or sizes[sizes > 1].sum() < MIN_SHARING * len(
        rows
    ):
        return 0.0
    # States that many groups share explain some likeness. A state that one group has to itself does not.
    state = factorize(top.state[rows])[1]
    state *= 2 * state.max() < len(sizes)
    action = codes_of(top.cells.action)[rows]
    if action.max() >= MANY_GROUPS:
        action = action * FEW_ACTIONS // (action.max() + 1)
    commonest = np.argsort(-np.bincount(action))[:FEW_ACTIONS]
    actions = max(_likeness(_less_mean(1.0 * (action == one), state), groups) for one in commonest)
    rewards = np.nan_to_num(numbers_or_nan(top.cells.reward), posinf=0, neginf=0)
    returns = group_sum(top.episode, rewards / (np.abs(rewards).max() or 1), 0)[top.episode[rows]]
    luck = _less_mean(returns, factorize(state * (action.max() + 1) + action)[1])
    outcomes = _likeness(luck, groups)
    both = min(actions.score, outcomes.score) > EVIDENT and actions.correlation > STRONG
    if not is_named:
        counts = both and not _is_measurement(column, rows, groups, luck)
    elif len(sizes) < MANY_GROUPS or column.in_state:
        counts = both
    else:
        counts = outcomes.score > EVIDENT or (actions.score > EVIDENT and actions.correlation > STRONG)
    size = sizes @ sizes / len(rows)
    return counts * (1 + (size - 1) * max(actions.correlation, 0.01) * max(outcomes.correlation, 0.01))


def _likeness(residuals: Floats, groups: Ints) -> _Likeness:
    squares = residuals**2
    products = group_sum(groups, residuals, 0) ** 2 - group_sum(groups, squares, 0)
    variance = 2 * (group_sum(groups, squares, 0) ** 2 - group_sum(groups, squares**2, 0)).sum()
    if squares.mean() < 1e-20 or variance <= 0:
        return _Likeness(0.0, 0.0)
    sizes = np.bincount(groups)
    return _Likeness(
        products.sum() / math.sqrt(variance), products.sum() / (sizes @ (sizes - 1)) / squares.mean()
    )


def _is_measurement(column: TopColumn, rows: Ints, groups: Ints, luck: Floats) -> bool:
    """Whether neighbouring values fare alike, as ages and amounts spent do, and ids do not."""
    if not (column.is_numeric or column.is_date):
        return False
    sizes = np.bincount(groups)
    means = (group_sum(groups, luck, 0) / sizes)[
        np.argsort(group_sum(groups, column.numbers[rows], 0) / sizes)
    ]
    means -= means.mean()
    return bool(means[1:] @ means[:-1] > SMOOTH * (means @ means))


def _less_mean(values: Floats, cells: Ints) -> Floats:
    return values - safe_divide(group_sum(cells, values, 0), group_sum(cells, None, 0))[cells]

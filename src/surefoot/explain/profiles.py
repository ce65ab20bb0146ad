"""Practice against advice along one column, and how often the advice has been tried."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints, factorize, group_sum, index_of
from surefoot.data.schema import Column
from surefoot.explain.changes import Explanation
from surefoot.explain.decisions import Decisions, ids_in
from surefoot.explain.groups import groups_by_number

MAX_BANDS = 6
MAX_VALUES = 8
"""A column with no more values than this has a band for each."""
TRIED = (0.02, 0.1, 0.3, 0.6)
"""The edges of the overlap histogram. Under the first, one logged decision must speak for over fifty.

None is an arm's share in a trial of a few even arms, which chance would spread over two bars.
"""
MIN_TO_GROUP = 40


@dataclass(frozen=True, eq=False)
class Band:
    name: str
    share: float
    """Of all decisions."""
    logged: Floats
    advised: Floats
    """Each action's share within the band."""


def bands_of(decisions: Decisions, place: int, min_ids: int) -> list[Band]:
    """Bands of the column at `place`. Those with too few ids are left out."""
    column, values = decisions.columns[place], decisions.values[:, place]
    members = _members(column, values, decisions.owner, min_ids)
    if decisions.is_open_ended(place, last := values.max()) and column.show(last) in members:
        later = members.pop(column.show(last))
        members[f"{column.show(last)} or more"] = later
    actions = decisions.advice.shape[1]
    return [
        Band(
            name,
            float(inside.mean()),
            np.bincount(decisions.logged[inside], minlength=actions) / inside.sum(),
            decisions.advice[inside].mean(axis=0),
        )
        for name, inside in (members | {"(blank)": np.isnan(values)}).items()
        if decisions.ids(inside) >= max(min_ids, 1)
    ]


def _members(column: Column, values: Floats, owner: Ints, min_ids: int) -> dict[str, Bools]:
    known = ~np.isnan(values)
    distinct, place, rows = np.unique(values[known], return_inverse=True, return_counts=True)
    if column.labels is None and len(distinct) > MAX_VALUES:
        edges = _round_edges(values[known])
        shown = list(map(column.show, edges))
        names = [
            f"up to {shown[0]}",
            *(f"over {low}, to {high}" for low, high in pairwise(shown)),
            f"over {shown[-1]}",
        ]
        band = np.searchsorted(edges, values)
        return {name: known & (band == number) for number, name in enumerate(names)}
    shared = np.flatnonzero(ids_in(place, owner[known], len(distinct)) >= min_ids)
    kept = distinct[np.sort(shared[np.argsort(-rows[shared], kind="stable")[:MAX_VALUES]])]
    members = {column.show(value): values == value for value in kept}
    return members | {"(any other)": known & ~np.isin(values, kept)}


def _round_edges(values: Floats) -> Floats:
    """Quantiles, each rounded to as few digits as keeps it nearer its own place than its neighbours'."""
    marks = np.quantile(values, np.linspace(0, 1, 4 * MAX_BANDS + 1), method="lower")
    edges = []
    for low, middle, high in zip(marks[3::4], marks[4:-1:4], marks[5::4]):
        rounded = (float(f"{middle:.{digits}e}") for digits in range(17))
        edges.append(next(value for value in rounded if low <= value <= high))
    return np.unique(edges)


def overlap_histogram(explanation: Explanation) -> list[float]:
    """The share of decisions in each interval of `TRIED`, by how often practice took the advised action.

    That is counted in each state. Where states do not recur it is counted in a few groups, which are found on
    half of the decisions and measured on the other half.
    """
    decisions = explanation.decisions
    if explanation.by_state:
        stage, state, n = explanation.stage, explanation.state, explanation.n
        advised = explanation.policy_table.table.argmax(axis=1)[explanation.policy_table.row(stage, state)]
        pairs, actions = explanation.log.visits, len(explanation.log.actions)
        taken = np.append(pairs.n, 0)[index_of(pairs.keys, state * actions + advised)]
        chance, weight = taken / group_sum(state, n, 0)[state], n
    elif len(decisions) < MIN_TO_GROUP:
        return []
    else:
        advised = decisions.advice.argmax(axis=1)
        agrees = decisions.agreement
        growing = np.arange(len(decisions)) % 2 == 0
        member = groups_by_number(decisions, agrees, 1, growing).member
        cell = factorize((member * decisions.advice.shape[1] + advised)[~growing])[1]
        weight = group_sum(cell, None, 0)
        chance = group_sum(cell, agrees[~growing], 0) / weight
    return (
        group_sum(np.searchsorted(TRIED, chance, side="right"), weight, len(TRIED) + 1) / weight.sum()
    ).tolist()
